"""A run as the person at the terminal sees and steers it."""

import os
import re
import shlex
import signal
import subprocess
import time

import pytest
from agent_core import Usage
from agent_core.testing import Reply, call, require_program

from tests.core.repl.helpers import ENTER, ESC, UP, control

WAIT = "echo $$ > pid; echo started-$((1+1)); until [ -e go ]; do sleep 0.05; done"


@pytest.fixture(autouse=True)
def with_tools(agent_cli):
    agent_cli.plugins = ["builtin_tools", "shell"]


def is_alive(pid_file):
    try:
        os.kill(int(pid_file.read_text()), 0)
    except ProcessLookupError:
        return False
    return True


def test_typing_during_a_run_steers_or_queues(start, model_server, workspace):
    model_server.add(call("bash", command=WAIT), "Steered.", "Followed.")
    terminal = start("-a")
    terminal.enter("build it")
    terminal.expect("started-2")
    terminal.enter("use tabs")
    terminal.expect("next step: use tabs")
    terminal.send("then test" + ESC + ENTER)
    terminal.expect("afterwards: then test")
    terminal.enter("/cost")
    terminal.expect("Input tokens")
    (workspace / "go").touch()
    terminal.expect("Followed.")
    assert [each.body["messages"][-1]["content"] for each in model_server.requests[1:]] == ["use tabs", "then test"]
    assert re.search(r"> use tabs\s+Steered.\s+> then test\s+Followed.", terminal.text)


def test_a_line_with_a_file_steers_and_is_shown_and_given_back_as_typed(start, model_server, workspace):
    (workspace / "style.txt").write_text("TABS ONLY")
    (workspace / "blob.bin").write_bytes(b"\0")
    model_server.add(call("bash", command=WAIT), "Steered.")
    terminal = start("-a")
    terminal.enter("build it")
    terminal.expect("started-2")
    terminal.send("see @blob.bin" + ENTER)
    terminal.expect("cannot be attached")
    terminal.until(lambda: terminal.draft == "> see @blob.bin")
    terminal.send(control("u"))
    terminal.enter("follow @style.txt now")
    terminal.expect("next step: follow @style.txt now\n")
    terminal.send(ESC + UP)
    terminal.until(lambda: terminal.draft == "> follow @style.txt now")
    terminal.send(ENTER)
    terminal.expect("next step: follow")
    (workspace / "go").touch()
    terminal.expect("Steered.")
    assert "TABS ONLY" in model_server.requests[1].body["messages"][-1]["content"]
    assert "TABS ONLY" not in terminal.text


@pytest.mark.parametrize("key", [ESC, control("c")], ids=["escape", "control-c"])
def test_stopping_ends_the_command_and_gives_queued_text_back(start, model_server, workspace, key):
    model_server.add(call("bash", command=WAIT), "Still here.")
    terminal = start("-a")
    terminal.enter("build it")
    terminal.expect("started-2")
    terminal.enter("and the docs")
    terminal.expect("next step")
    terminal.send(key)
    terminal.expect("Stopped.")
    terminal.until(lambda: terminal.draft == "> and the docs")
    assert not is_alive(workspace / "pid")
    terminal.send(ENTER)
    terminal.expect("Still here.")


def test_a_hang_up_ends_the_program_and_its_command(start, model_server, workspace):
    model_server.add(call("bash", command=WAIT))
    terminal = start("-a")
    terminal.enter("build it")
    terminal.expect("started-2")
    terminal.process.kill(signal.SIGHUP)
    assert terminal.exit_code() == 130
    assert not is_alive(workspace / "pid")


def test_a_failure_shows_its_cause_and_the_pager_the_rest(start, model_server, workspace):
    failing = "seq 100; echo assert $((9+9)) == 12; seq 200 300; exit 1"
    usage = Usage(2000, 500, cache_read_tokens=1000)
    model_server.add(call("bash", command=failing), Reply("It fails.", reasoning="Let me see why.", usage=usage))
    prices = {"AGENT_INPUT_PRICE": "100", "AGENT_OUTPUT_PRICE": "100", "MODEL_CONTEXT_LENGTH": "10000"}
    terminal = start("-a", env={"PAGER": "dd status=none of=paged", **prices}, columns=120)
    terminal.enter("test it")
    terminal.expect("ctx 25%")
    terminal.expect("It fails.")
    assert re.search(r"✗ .*exit 1.*\n\s+│ assert 18 == 12\n(.*\n)+.*192 more lines: Ctrl\+O", terminal.text)
    assert "think Let me see why." in terminal.text
    assert re.search(r"auto · scripted · ctx 25% · \S+ in 510 out · cache \d+%.* · \$0\.\d\d", terminal.text)
    terminal.send(control("o"))
    terminal.until(lambda: (workspace / "paged").exists() and "Let me see" in (workspace / "paged").read_text())
    assert "\n57\n" in (workspace / "paged").read_text()


def test_a_retry_counts_down_on_one_line(start, model_server):
    model_server.add(Reply("slow down", status=429, headers={"Retry-After": "60"}))
    terminal = start()
    terminal.enter("hello there")
    terminal.until(lambda: re.search(r"Retry 1 of \d in 5\ds", terminal.text))
    assert terminal.text.count("Retry 1") == 1
    terminal.send(ESC)
    terminal.expect("Stopped.")
    assert "Retry" not in terminal.text


def test_control_sequences_never_reach_the_terminal(start, model_server, workspace):
    odd = "a\x1b]0;title\x07b\x1b[2Jc\x9b1md\u202ee"
    (workspace / "odd.txt").write_text(odd)
    model_server.add(
        call("bash", command="cat odd.txt; exit 1"),
        call("write", path="new.txt", content=odd),
        Reply(f"{odd}\n```\n{odd}\n```\n&#x202e; The end.", reasoning=odd),
    )
    terminal = start("-a", env={"NO_COLOR": "1"})
    terminal.enter("show it")
    terminal.expect("The end.")
    assert not [each for each in ("\x1b]", "\x1b[2J", "\x9b", "\u202e", "\x07") if each.encode() in terminal.raw]
    assert not re.search(rb"\x1b\[(\d+;)*[349]\d[;m]", terminal.raw)


def test_typed_commands(start, model_server):
    model_server.add("Noted.")
    terminal = start()
    steps = [("!echo shared-$((2+2))", "shared-4"), ("!!echo private-$((3+3))", "private-6"), ("go on", "Noted.")]
    for line, shown in steps:
        terminal.enter(line)
        terminal.expect(shown)
    assert "✓ $ echo shared" in terminal.text
    (request,) = model_server.requests
    assert "shared-4" in str(request.body) and "private" not in str(request.body["messages"][1:])
    terminal.enter("/quit")
    assert terminal.exit_code() == 0


def test_the_clipboard_gives_an_image_and_takes_an_answer(start, model_server, workspace):
    for name, script in {"pngpaste": r"printf '\211PNG picture'", "pbcopy": "cat > copied"}.items():
        (workspace / name).write_text(f"#!/bin/sh\n{script}")
        (workspace / name).chmod(0o755)
    model_server.add("A **picture**.")
    terminal = start(env={"PATH": f"{workspace}:{os.environ['PATH']}"}, columns=200)
    terminal.send(control("v"))
    terminal.expect('.png"')
    terminal.enter("what is it")
    terminal.expect("A picture.")
    terminal.idle()
    terminal.enter("/copy")
    terminal.expect("Copied")
    assert "data:image/png;base64," in str(model_server.requests[0].body)
    assert (workspace / "copied").read_text() == "A **picture**."


def test_copy_outlives_a_summary_and_the_pager_follows_a_fork(start, agent_cli, model_server, workspace):
    agent_cli.plugins = ["shell", "sessions", "compaction"]
    model_server.add(call("bash", command="echo once-$((1+1))"), "A long answer. " * 400, "The summary.")
    terminal = start("-a", env={"PAGER": "dd status=none of=paged"})
    terminal.enter("run it")
    terminal.expect("A long answer.")
    terminal.idle()
    terminal.enter("/fork")
    terminal.until(lambda: terminal.text.count("> run it") == 2)
    terminal.enter("/compact")
    terminal.expect("Compacted")
    terminal.enter("/copy")
    terminal.expect(" the last answer.\n")
    terminal.send(control("o"))
    terminal.until(lambda: (workspace / "paged").exists() and "once-2" in (workspace / "paged").read_text())
    assert (workspace / "paged").read_text().count("once-2") == 1


def test_finished_output_is_never_repainted(start, model_server, workspace):
    rows = "\n\n".join(f"Paragraph {n:03}." for n in range(60))
    model_server.add(Reply(rows, calls=[call("bash", command=WAIT)]), "Finished.")
    terminal = start("-a", rows=12)
    terminal.enter("write it")
    terminal.expect("started-2")
    terminal.raw = b""
    for columns in (44, 200):
        terminal.resize(columns)
        terminal.until(lambda columns=columns: "─" * (columns - 1) in terminal.lines)
    (workspace / "go").touch()
    terminal.expect("Finished.")
    assert not re.search(rb"Paragraph|\x1b\[[23]J|\x1b\[\?1049", terminal.raw)
    assert re.findall(r"Paragraph \d+\.", terminal.text) == rows.split("\n\n")


def test_narrowing_a_terminal_that_reflows_leaves_no_debris(agent_cli, model_server, workspace):
    tmux = [require_program("tmux"), "-f", os.devnull, "-S", "tmux.socket"]
    model_server.add(Reply("Kept line.\n\n" * 20, calls=[call("bash", command=WAIT)]), "Finished.")

    def do(*args):
        return subprocess.run([*tmux, *args], env=agent_cli.environment(), capture_output=True, text=True).stdout

    def seen(text):
        deadline = time.monotonic() + 45
        while text not in (screen := do("capture-pane", "-p", "-S", "-")):
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)
        return screen

    do("new", "-d", "-x", "100", "-y", "30", shlex.join([*agent_cli.argv, "--trust", "-a"]))
    try:
        seen("project ·")
        do("send", "build it", "Enter")
        seen("started-2")
        do("resize-window", "-x", "44")
        seen("\n" + "─" * 43 + "\n")
        (workspace / "go").touch()
        screen = seen("Finished.")
    finally:
        do("kill-server")
    finished = screen.partition("Finished.")[0]
    assert finished.count("Kept line.") == 20 and "──" not in finished and finished.count("started-2") == 1


def test_the_plain_mode_has_no_colour_or_animation(start, model_server, workspace):
    model_server.add(call("bash", command="sleep 0.6; touch made"), "All **done**.")
    terminal = start("--plain", wait=False)
    terminal.send("make it\r")
    terminal.expect("yes, once")
    terminal.send("y" + ENTER)
    terminal.expect("Done in")
    assert "ok: sleep 0.6; touch made" in terminal.text and (workspace / "made").exists()
    assert terminal.raw.count(b"yes, once") == terminal.raw.count(b"All **done**.") == 1
    assert not re.search(rb"running|\xe2\x94|\x1b\]8|\x1b\[(\d+;)*[349]\d[;m]", terminal.raw)
