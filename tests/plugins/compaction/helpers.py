from agent_core import Agent, ModelInfo, ProviderError, Usage, estimate_tokens, tool
from agent_core.testing import Reply, ScriptedProvider, ScriptedUI


@tool(read_only=True)
def fetch(label: str, size: int = 1000) -> str:
    """Return some text."""
    return f"{label} begins. " + "lorem ipsum " * (size // 12) + f"{label} ends."


def size_of(request):
    return len(request.system) // 4 + 100 * len(request.tools) + estimate_tokens(request.messages)


class Server(ScriptedProvider):
    """Plays a script for steps, summarises on request, and refuses what does not fit its real window."""

    def __init__(self, steps, window=16_000, believed=None, summarise=None, refusal="Too long.", name="scripted"):
        super().__init__(steps, name=name, info=ModelInfo(believed or window))
        self.window, self.refusal = window, refusal
        self.summarise = summarise or (lambda request: "SUMMARY")

    def next_reply(self, request):
        if size_of(request) > self.window:
            raise ProviderError(self.refusal, "overflow")
        reply = Reply(self.summarise(request)) if request.purpose == "compaction" else super().next_reply(request)
        return Reply(reply.text, reply.calls, usage=reply.usage or Usage(size_of(request), 10), delay=reply.delay)

    def asked(self, purpose):
        return [request for request in self.requests if request.purpose == purpose]


def make_agent(model, plugins=(), tools=(fetch,), **settings):
    return Agent(model, tools=tools, plugins=["compaction", *plugins], ui=ScriptedUI(), max_retries=0, **settings)


def assert_valid(messages):
    """Every call has a unique id and is followed at once by its one result."""
    seen, waiting = set(), set()
    assert messages[0].role == "user"
    for message in messages:
        if message.role == "tool":
            waiting.remove(message.call_id)
            continue
        assert not waiting
        waiting = {call.id for call in message.calls}
        assert len(waiting) == len(message.calls) and seen.isdisjoint(waiting)
        seen |= waiting
    assert not waiting
