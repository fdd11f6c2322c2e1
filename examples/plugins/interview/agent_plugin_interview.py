"""A runner, a trusted project file and a wire protocol, from outside.

With `--interview`, each prompt starts an interview: the questions in the project's `.agent/interview.txt` are asked
one by one, and the model then writes up the answers. `-P lines` reaches a server that takes and gives plain text.
"""

from agent_core import (
    Agent,
    ConfigError,
    Endpoint,
    EntryKind,
    Flag,
    Message,
    Model,
    ProviderError,
    Request,
    Runner,
    RunResult,
    Service,
    Session,
    Setting,
    Suspend,
    TrustedFile,
    Turn,
    WireProtocol,
    hookimpl,
)

INTERVIEW = Setting("interview", bool, False, "Ask the project's questions, and write up the answers.")
QUESTIONS = TrustedFile(".agent/interview.txt")
NOTES = EntryKind("interview_notes")


class Interview:
    async def run(self, session: Session, turn: Turn) -> RunResult:
        file = session.project / QUESTIONS.path
        if not (file.is_file() and session.settings.trust.trusted):
            raise ConfigError(f"An interview needs {QUESTIONS.path} in a trusted project. Run `agent trust`.")
        # The process may have changed since the last turn, so the notes are in the log.
        notes: list[str] = [f"Subject: {turn.prompt.text}"] if turn.prompt else session.entries(NOTES)[-1].data
        notes = notes + [f"{asked.prompt} {turn.answers[asked.call_id]}" for asked in turn.asked if not turn.prompt]
        await session.append(NOTES, notes)
        questions = [line for line in file.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
        if remaining := questions[len(notes) - 1 :]:
            raise Suspend(remaining[0])
        report = await session.complete("\n".join(notes), system="Write up this interview.")
        return RunResult(report.text)


class Lines(Model):
    def __init__(self, name: str, endpoint: Endpoint) -> None:
        self.name, self._url = name, endpoint.url

    async def complete(self, request: Request, session: Session) -> Message:
        from agent_core.kit.http import Http

        lines = [request.system, *(message.text for message in request.messages)]
        async with session.shared(Http).request("POST", f"{self._url}/lines", json={"lines": lines}) as reply:
            if not reply.ok:
                raise ProviderError(f"The server answered HTTP {reply.status}.")
            return Message("assistant", await reply.text())


@hookimpl
def register_settings() -> list[Setting[bool]]:
    return [INTERVIEW]


@hookimpl
def register_cli() -> list[Flag]:
    return [Flag("--interview", INTERVIEW.name)]


@hookimpl
def register_services(agent: Agent) -> list[Service]:
    return [Service(Runner, lambda agent: Interview())] if agent.settings[INTERVIEW] else []


@hookimpl
def register_policy() -> list[TrustedFile]:
    return [QUESTIONS]


@hookimpl
def register_entry_kinds() -> list[EntryKind]:
    return [NOTES]


@hookimpl
def register_protocols() -> list[WireProtocol]:
    return [WireProtocol("lines", Lines)]
