"""register_providers: `-m parrot` is a model that repeats what it is told."""

from agent_core import Message, Model, Provider, Request, Session, TextDelta, hookimpl


class Parrot(Model):
    name = "parrot"

    async def complete(self, request: Request, session: Session) -> Message:
        text = request.messages[-1].text
        request.emit(TextDelta(text))
        return Message("assistant", text)


@hookimpl
def register_providers() -> list[Provider]:
    return [Provider("parrot", lambda name, settings: Parrot() if name == "parrot" else None)]
