"""register_protocols: `-P completions -u URL` talks to a server that only continues text."""

from agent_core import Endpoint, Message, Model, ProviderError, Request, Session, TextDelta, WireProtocol, hookimpl


class Completions(Model):
    def __init__(self, name: str, endpoint: Endpoint) -> None:
        self.name, self.endpoint = name, endpoint

    async def complete(self, request: Request, session: Session) -> Message:
        from agent_core.kit.http import Http

        turns = "".join(f"{message.role}: {message.text}\n" for message in request.messages)
        body = {"model": self.endpoint.wire_name or self.name, "prompt": f"{turns}assistant:"}
        headers = {"Authorization": f"Bearer {self.endpoint.key}"}
        url = f"{self.endpoint.url}/completions"
        async with session.shared(Http).request("POST", url, json=body, headers=headers) as reply:
            if not reply.ok:
                raise ProviderError(f"The server answered HTTP {reply.status}.", status=reply.status)
            text = (await reply.json())["choices"][0]["text"]
        request.emit(TextDelta(text))
        return Message("assistant", text)


@hookimpl
def register_protocols() -> list[WireProtocol]:
    return [WireProtocol("completions", Completions)]
