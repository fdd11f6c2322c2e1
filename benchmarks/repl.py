"""The terminal: launch to echoed keystroke beside pi, and the cost of rendering a long answer.

pi is looked for in $PEERS_ROOT, by default `peers` in the temporary folder, and on the PATH.
"""

import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import pexpect
from agent_core import Message, MessageAdded, TextDelta
from agent_core.builtins.repl.paint import Painter
from agent_core.builtins.repl.transcript import Transcript

URL = "http://127.0.0.1:9/v1"  # never called: no prompt is sent
LAUNCHES = 7
WORDS_PER_FRAME = 20
SENTENCE = "The **quick** brown fox jumps over `the` lazy dog again. "
SHAPES = {
    "mixed": f"## Part\n\n{SENTENCE * 4}\n\n- {SENTENCE}\n- {SENTENCE}\n\n```python\nx = f(1, 2)\nprint(x)\n```\n\n",
    "one paragraph": SENTENCE,
    "one code block": "total = add(total, 1)  # one more\n",
}


class Sink:
    """A screen that discards its lines, so that no terminal's speed is measured."""

    width, after_blank = 80, False
    print = separate = refresh = lambda *_: None


def seconds_to_echo(argv: list[str], env: dict[str, str], folder: Path) -> float:
    """The key is sent once the program has turned the terminal's own echo off, so only the program can show it."""
    started = time.perf_counter()
    program = pexpect.spawn(argv[0], argv[1:], env=env, cwd=folder, dimensions=(30, 100), timeout=20)
    program.delaybeforesend = None
    try:
        while program.getecho():
            time.sleep(0.001)
        while True:  # a program may drop what is typed before it is ready
            program.send("§")
            if program.expect_exact(["§".encode(), pexpect.TIMEOUT], timeout=0.02) == 0:
                return time.perf_counter() - started
    finally:
        program.close(force=True)


def start_up() -> None:
    root = Path(os.environ.get("PEERS_ROOT") or Path(tempfile.gettempdir(), "peers"))
    path = os.pathsep.join([str(root / "pi/node_modules/.bin"), str(root / "rt/bin"), os.environ["PATH"]])
    programs = {"agent": [str(Path(sys.executable).with_name("agent")), "--trust", "-m", "mock", "-u", URL]}
    if pi := shutil.which("pi", path=path):
        programs["pi"] = [pi, "--model", "mock/mock"]
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        (home / "work").mkdir()
        (home / ".pi/agent").mkdir(parents=True)
        mock = {"baseUrl": URL, "api": "openai-completions", "apiKey": "x", "models": [{"id": "mock"}]}
        (home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"mock": mock}}))
        env = {"HOME": name, "PATH": path, "TERM": "xterm-256color", "LANG": "C.UTF-8", "PI_OFFLINE": "true"}
        rounds = [
            [seconds_to_echo(argv, env, home / "work") for argv in programs.values()] for _ in range(LAUNCHES + 1)
        ]
    ours, *theirs = (statistics.median(times) for times in zip(*rounds[1:], strict=True))
    beside = f"pi {theirs[0] * 1000:.0f} ms, {ours / theirs[0]:.2f}x" if theirs else "pi was not found: set PEERS_ROOT"
    print(f"launch to echoed key: {ours * 1000:.0f} ms; {beside} (target: at most 0.5x)")


def seconds_to_render(piece: str, words: int) -> float:
    """Word by word through the transcript, with the live area laid out as often as a fast model would cause."""
    text = ("```python\n" if piece.endswith("more\n") else "") + piece * round(words / len(piece.split()))
    transcript = Transcript(Sink(), Painter())
    started = time.process_time()
    for number, word in enumerate(text.split(" ")):
        transcript.show(TextDelta(word + " "))
        if number % WORDS_PER_FRAME == 0:
            transcript.activity(80)
    transcript.show(MessageAdded(Message("assistant", text)))
    return time.process_time() - started


def rendering() -> None:
    for shape, piece in SHAPES.items():
        short, long = (min(seconds_to_render(piece, n) for _ in range(3)) for n in (2000, 20_000))
        figures = f"2,000 words {short * 1000:.0f} ms, 20,000 words {long * 1000:.0f} ms, {long / short:.1f}x"
        print(f"rendering, {shape}: {figures} (target: at most 12x)")


if __name__ == "__main__":
    start_up()
    rendering()
