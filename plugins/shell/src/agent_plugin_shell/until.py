"""`--until COMMAND`: when the model stops, a check runs, and its failure goes back to the model."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from agent_core import LimitExceeded, Message, Notice, RunResult, Session, user_message
from agent_core.kit.output import readable
from agent_core.kit.process import outcome, run, shell_argv

from .checking import ORIGIN, UNTIL, UNTIL_ATTEMPTS, UNTIL_SECONDS

_OUTPUT_BYTES = 8_000
_LINES_AT_THE_LIMIT = 10


async def until_it_passes(
    session: Session, result: RunResult, proceed: Callable[[Message | None], Awaitable[RunResult]]
) -> RunResult:
    """Raises `LimitExceeded` if it never does, so that no caller takes the model's word for it."""
    while result.status == "done" and (check := session.settings[UNTIL].strip()):
        if any(restriction.read_only for restriction in session.rights.restrictions):
            session.emit(Notice("The check is not run, because nothing may be changed.", "info"))
            break
        shown, most = session.mask(check), session.settings[UNTIL_ATTEMPTS]
        ending, output = await _run_check(session, check)
        if not ending:
            session.emit(Notice(f"The check passes: {shown}", "info"))
            break
        attempt = session.state.get(ORIGIN, 0) + 1
        if attempt >= most:
            last_lines = "\n".join(output.splitlines()[-_LINES_AT_THE_LIMIT:])
            raise LimitExceeded(
                f"Stopped: `{shown}` still fails ({ending}) at the limit of {most} attempts (until_attempts). "
                f"Raise it with --until-attempts, or continue.\n{last_lines}".rstrip()
            )
        session.emit(Notice(f"The check fails ({ending}), attempt {attempt} of {most}: {shown}", "info"))
        session.state[ORIGIN] = attempt
        report = f"The user's check `{shown}` fails ({ending}). Fix the cause, not the check."
        result = await proceed(user_message(session, f"{report}\n\n{output}".rstrip(), origin=ORIGIN))
    return result


async def _run_check(session: Session, check: str) -> tuple[str, str]:
    """How it failed, if it did, and its output. The user gave this command, so it needs no approval."""
    seconds = session.settings[UNTIL_SECONDS]
    session.ui.status(ORIGIN, "running the check")
    try:
        job = await run(shell_argv(check), session=session, timeout=seconds, merge_stderr=True, limit=_OUTPUT_BYTES)
        await job.stop()  # whatever it left running would be in the next attempt's way
    finally:
        session.ui.status(ORIGIN, "")
    passed = job.exit_code == 0 and not job.timed_out
    return "" if passed else outcome(job), session.mask(readable(job.stdout.text())).strip()
