"""What the transcript and the status line show of the work."""

from agent_core import ToolResult
from agent_core.builtins.repl import calls
from agent_core.builtins.repl.diffs import diff_rows
from agent_core.builtins.repl.markdown import render_markdown
from agent_core.builtins.repl.paint import Painter
from agent_core.testing import call

from tests.core.repl.helpers import ENTER, control

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def test_a_command_shows_its_tail_and_more_of_a_failure_that_a_pipe_hid():
    def shown(*rows):
        result = ToolResult("\n".join(rows), details={"exit_code": 0})
        return "\n".join(calls.ended(Painter(plain=True), calls.Running("tests | tail"), result, 80))

    noise = [f"row {number}" for number in range(30)]
    assert "row 29" in shown(*noise) and "row 26" not in shown(*noise)
    hidden = shown("E  assert 18 == 12", *noise, "2 failed in 0.1s")
    assert hidden.startswith("warn") and "assert 18 == 12" in hidden


def test_only_the_changed_words_of_a_diff_stand_out():
    diff = "@@ -1,2 +1,2 @@\n-return price + tax\n-gone\n+return price - tax\n+something else\n"
    marked = [text.plain[s.start : s.end] for _, text in diff_rows(diff) for s in text.spans if s.style == "reverse"]
    assert marked == ["+", "-"]


def test_code_loses_its_fences_and_files_are_links_unless_plain(tmp_path):
    (tmp_path / "a b.py").touch()
    source = "See `a b.py:3` and `gone.py`.\n```py\nx = 1\n```"
    drawn = "\n".join(render_markdown(Painter(folder=tmp_path), source, 80))
    assert "```" not in drawn and drawn.count("\x1b]8;;file://") == 1 and "a%20b.py\x1b" in drawn
    assert "\n".join(render_markdown(Painter(plain=True, folder=tmp_path), source, 80)) == source


def test_attachments_jobs_and_argument_errors(start, agent_cli, model_server, workspace):
    agent_cli.plugins = ["builtin_tools", "shell"]
    (workspace / "a.py").write_text("one\ntwo\nthree\n")
    (image := workspace.parent / "my shot.png").write_bytes(PNG)
    model_server.add([call("read"), call("bash", command="sleep 60", run_in_background=True)], "Seen.")
    terminal = start("-a", columns=200)
    terminal.send("See @a.py:2-3\x1b[13;2uand")
    terminal.paste(str(image).replace(" ", "\\ "))
    terminal.expect("shot.png")
    terminal.send(ENTER)
    terminal.expect("Seen.")
    terminal.expect("1 job (/bg)")
    assert "attached a.py:2-3" in terminal.text and "attached my shot.png (image/png)" in terminal.text
    assert "Invalid arguments for read" in terminal.text and "It takes" not in terminal.text
    assert model_server.requests[0].body["messages"][-1]["content"][0]["text"].startswith("See @a.py:2-3\nand @")
    terminal.enter("/status")
    terminal.expect("Job bash_1")
    terminal.enter("/bg kill bash_1")
    terminal.until(lambda: "1 job" not in terminal.text)


def test_the_shell_is_real(start, agent_cli, model_server):
    agent_cli.plugins = ["shell"]
    model_server.add("Back.")
    terminal = start(env={"SHELL": "sh"})
    terminal.enter("/shell")
    terminal.expect("Entered shell mode")
    terminal.send("export KEPT=4; read word\rtyped\recho $word-$KEPT; echo slept-$((1+1)); sleep 600\r")
    terminal.expect("typed-4")
    terminal.expect("slept-2")
    terminal.read(0.3)
    terminal.send(control("c"))
    terminal.read(0.2)
    terminal.resize(70)
    terminal.read(0.3)
    terminal.send("stty size; exit\r")
    terminal.expect("30 70")
    terminal.expect("Left shell mode")
    terminal.enter("go on")
    terminal.expect("Back.")
    assert "KEPT" not in str(model_server.requests[0].body)


def test_model_names_complete_from_the_server(start, model_server):
    model_server.pages["/v1/models"] = {"data": [{"id": "served-here"}]}
    terminal = start()
    terminal.send("/model served")
    terminal.expect("served-here")
