"""review_messages: a single character typed during a run is a slip, so it does not steer the model."""

from agent_core import Message, hookimpl


@hookimpl
def review_messages(messages: list[Message]) -> None:
    messages[:] = [message for message in messages if len(message.text) > 1]
