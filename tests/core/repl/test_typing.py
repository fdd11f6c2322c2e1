"""The editor, at a real terminal."""

import sys

from agent_core import data_dir
from agent_core.testing import Reply

from tests.core.repl.helpers import ENTER, ESC, TAB, UP, control


def prompts(server):
    return [request.body["messages"][-1]["content"] for request in server.requests]


def test_a_paste_is_one_unaltered_draft(start, model_server):
    model_server.add("First.", "Second.", "Third.")
    terminal = start()
    terminal.paste("if x:\r\n\treturn 1\r\n\t\tend\r\n")
    terminal.expect("end")
    terminal.read(0.2)
    assert not model_server.requests
    terminal.enter("why?")
    terminal.expect("First.")

    long = "".join(f"row\t{n}\n" for n in range(500))
    terminal.paste(long)
    terminal.expect("[paste #1: 500 lines]")
    terminal.send(ENTER)
    terminal.expect("Second.")

    terminal.send("a\tb\rc\td\r")  # from a terminal that does not bracket its pastes
    terminal.until(lambda: "d" in terminal.draft)
    terminal.read(0.3)
    terminal.enter("right?")
    terminal.expect("Third.")
    assert prompts(model_server) == ["if x:\n\treturn 1\n\t\tend\nwhy?", long, "a\tb\nc\td\nright?"]


def test_wide_characters_take_one_redraw_and_two_cells(start):
    terminal = start()
    terminal.read(0.3)
    terminal.raw = b""
    terminal.send("你好世界")
    terminal.expect("你好世界")
    terminal.read(0.2)
    assert terminal.screen.cursor.x == len("> ") + 8
    assert terminal.raw.count("你好世界".encode()) == terminal.raw.count("你".encode()) == 1
    terminal.send("\x1b[D")
    terminal.until(lambda: terminal.screen.cursor.x == len("> ") + 6)


def test_keys_typed_before_the_prompt_is_drawn_are_kept(start, model_server):
    model_server.add("Heard.")
    terminal = start(wait=False)
    terminal.send("an early request\r")
    terminal.expect("Heard.")
    assert prompts(model_server) == ["an early request"]


def test_new_lines_the_editor_and_clearing(start, model_server, workspace):
    (editor := workspace / "editor.py").write_text("import sys\nopen(sys.argv[1], 'a').write(' edited')")
    model_server.add("Read.")
    terminal = start(env={"EDITOR": f"{sys.executable} {editor}"})
    terminal.send("discard me")
    terminal.expect("discard me")
    terminal.send(control("c"))
    terminal.until(lambda: terminal.draft == ">")
    for keys, draft in [("one", "> one"), (control("j"), "> one\n"), ("two\\", "two\\"), (ENTER, "two\n")]:
        terminal.read(0.05)
        terminal.send(keys)
        terminal.until(lambda draft=draft: terminal.draft.endswith(draft))
    terminal.send("three" + control("g"))
    terminal.expect("three edited")
    terminal.send(ENTER)
    terminal.expect("Read.")
    assert prompts(model_server) == ["one\ntwo\nthree edited"]


def test_history_is_private_searchable_and_outlives_the_run(start, model_server):
    key = "sk-0123456789abcdefghij"
    model_server.add("One.", "Two.")
    terminal = start(env={"OPENAI_API_KEY": key})
    for line, reply in [("explain the parser", "One."), (f"is {key} valid", "Two."), ("!!private", "No plugin here")]:
        terminal.enter(line)
        terminal.expect(reply)
    terminal.send(control("d"))
    assert terminal.exit_code() == 0
    (file,) = (data_dir() / "history-v1").iterdir()
    assert file.stat().st_mode & 0o077 == 0
    assert key not in file.read_text() and "private" not in file.read_text()

    terminal = start()
    terminal.send(UP)
    terminal.until(lambda: "valid" in terminal.draft)
    terminal.send(control("c") + control("r"))
    terminal.expect("Earlier prompts")
    terminal.send("parser" + ENTER)
    terminal.until(lambda: terminal.draft == "> explain the parser")


def test_commands_arguments_and_files_complete(start, model_server, workspace):
    (workspace / "src").mkdir()
    (workspace / "src/price list.py").write_text("PRICE = 3")
    (workspace / ".git").mkdir()
    (workspace / ".git/prices").touch()
    model_server.add("Seen.")
    terminal = start()
    terminal.send("/stre")
    terminal.expect("whether replies stream")
    terminal.send(TAB)
    terminal.until(lambda: terminal.draft == "> /stream")
    terminal.send(" of")
    terminal.until(lambda: "off" in map(str.strip, terminal.lines))
    terminal.send(TAB + ENTER)
    terminal.expect("Streaming disabled.")
    terminal.send("read @pri")
    terminal.expect("src/price list.py")
    assert ".git" not in terminal.text
    terminal.send(TAB)
    terminal.expect('@"src/price list.py"')
    terminal.send(ENTER + ENTER)
    terminal.expect("Seen.")
    assert "PRICE = 3" in prompts(model_server)[0]
    assert not model_server.requests[0].body.get("stream")


def test_the_model_picker_searches_and_saves_nothing(start, model_server, agent_cli):
    model_server.pages["/v1/models"] = {"data": [{"id": "tiny-one"}, {"id": "mighty-two"}]}
    model_server.add("Hello.")
    terminal = start(env={"AGENT_KEYS": '{"f2": "/model"}'})
    terminal.send("\x1bOQ")
    terminal.expect("tiny-one")
    terminal.send("mighty" + ENTER)
    terminal.expect("· mighty-two")
    terminal.enter("/modle")
    terminal.expect("Did you mean /mode")
    terminal.send("/" + ENTER)
    terminal.expect("@path attaches a file")
    terminal.enter("hi there")
    terminal.expect("Hello.")
    assert [request.body["model"] for request in model_server.requests] == ["mighty-two"]
    assert agent_cli("config", "get", "model", env={"AGENT_MODEL": ""}).stdout == "\n"


def test_a_prompt_that_could_not_be_sent_comes_back(start, model_server, workspace):
    (workspace / "blob.bin").write_bytes(b"\0\1")
    model_server.add(Reply("Incorrect API key", status=401))
    terminal = start()
    terminal.send("look at @blob.bin please" + ENTER)
    terminal.expect("cannot be attached")
    terminal.until(lambda: terminal.draft == "> look at @blob.bin please")
    terminal.send(control("c"))
    terminal.enter("hello there")
    terminal.expect("/setup")
    terminal.idle()
    terminal.send(ESC)
    terminal.read(0.25)
    terminal.send(ESC)
    terminal.until(lambda: terminal.draft == "> hello there")
