"""Running snippets: from the run_code tool, and from the fenced blocks of a reply."""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Awaitable, Callable, Iterator

from agent_core import Message, Notice, RunResult, Session, Suspend, ToolContext, ToolError, ToolResult
from agent_core.kit.output import LiveText
from agent_core.kit.process import run, shell_argv, tool_result

MOST_ROUNDS = 10
_LANGUAGES = dict.fromkeys(["python", "python3", "py"], "python") | dict.fromkeys(["sh", "bash", "shell"], "shell")
_FENCE = re.compile(r"( {0,3})(`{3,}|~{3,})\s*([^`\s]*)[^`]*")


async def run_snippet(context: ToolContext, code: str, language: str, timeout_ms: int) -> ToolResult:
    if not 0 < timeout_ms <= 600_000:
        raise ToolError("timeout_ms must be from 1 to 600000.")
    # The user's Python has the project's packages; ours is the fallback.
    python = [shutil.which("python" if sys.platform == "win32" else "python3") or sys.executable, "-X", "utf8", "-"]
    argv, program = (python, code) if language == "python" else (shell_argv(code), None)
    with LiveText(context.progress) as live:
        job = await run(
            argv,
            input=program,
            session=context.session,
            timeout=timeout_ms / 1000,
            merge_stderr=True,
            on_output=live.add,
        )
    await job.stop()  # A snippet leaves nothing running.
    return tool_result(job, timeout_advice="Raise timeout_ms.")


def fenced_blocks(text: str) -> Iterator[tuple[str, str]]:
    """The language and code of each runnable block. One that is unclosed, or quoted in a longer fence, is not."""
    opening: re.Match[str] | None = None
    body: list[str] = []
    for line in re.split(r"\r?\n", text):
        fence = _FENCE.fullmatch(line)
        if opening is None:
            opening, body = fence, []
        elif fence and fence[2].startswith(opening[2]) and not fence[3]:
            if (language := _LANGUAGES.get(opening[3].lower())) and any(map(str.strip, body)):
                yield language, "\n".join(body)
            opening = None
        else:
            body.append(line.removeprefix(opening[1]))


async def run_fenced_code(
    session: Session, result: RunResult, proceed: Callable[[Message | None], Awaitable[RunResult]]
) -> RunResult:
    """Run each answer's blocks through the gate and send back their output, until an answer has none."""
    for rounds in range(MOST_ROUNDS + 1):
        blocks = list(fenced_blocks(result.text)) if result.status == "done" and result.output is None else []
        if not blocks:
            break
        if rounds == MOST_ROUNDS:
            session.emit(Notice(f"The code in the last reply was not run: {MOST_ROUNDS} rounds is the limit."))
            break
        reports = []
        for number, (language, code) in enumerate(blocks, 1):
            try:
                ran = await session.call_tool("run_code", {"code": code, "language": language})
            except Suspend:
                ran = ToolResult.error("Not run: it needs approval. Call run_code with it instead.", "skipped")
            reports.append(f"Output of code block {number}:\n{ran.text}")
            if ran.is_error:
                reports += ["The later blocks were not run."] * (number < len(blocks))
                break
        result = await proceed(Message("user", "\n\n".join(reports), origin="sandbox"))
    return result
