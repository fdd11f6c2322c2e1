"""Edits as models from other agents send them, and what their results say."""

from pathlib import Path

import pytest
from agent_core import Agent, MemoryStore
from agent_core.testing import ScriptedProvider, call

F = Path("f")


def pairs(*texts, old="old_string", new="new_string"):
    return [{old: before, new: after} for before, after in texts]


@pytest.mark.parametrize(
    ("edits", "after"),
    [
        (pairs(("a", "x"), ("x b", "y")), "y c"),
        (pairs(("a", "b"), ("b", "a"), old="oldText", new="newText"), "b a c"),
        ('[{"old_string": " ", "new_string": "", "replace_all": true}]', "abc"),
    ],
)
async def test_several_edits_at_once(use, edits, after):
    F.write_text("a b c")
    assert not (await use("MultiEdit", file_path="f", edits=edits)).is_error
    assert F.read_text() == after


async def test_several_edits_are_all_or_nothing(use):
    F.write_text("a b c")
    assert "No edit was made. Edit 2 of 2" in (await use("edit", path="f", edits=pairs(("a", "x"), ("q", "y")))).text
    assert "Give both" in (await use("edit", path="f", old_string="a")).text
    assert "dry_run" in (await use("edit", path="f", old_string="a", new_string="b", dry_run=True)).text
    assert F.read_text() == "a b c"


async def test_an_edit_whose_text_still_matches_keeps_other_changes(use):
    F.write_text("x = 1\ny = 1\nz = 1\n")
    await use("read", path="f")
    F.write_text("x = 1\ny = 10\nz = 5\n")
    assert "they were kept" in (await use("edit", path="f", old_string="x = 1", new_string="x = 2")).text
    for old in ("y = 1", "z = 1"):
        assert "has changed since" in (await use("edit", path="f", old_string=old, new_string="")).text
    assert "has changed since" in (await use("write", path="f", content="")).text
    assert F.read_text() == "x = 2\ny = 10\nz = 5\n"


@pytest.mark.parametrize(
    ("name", "text", "broken"),
    [
        ("a.py", "import os\nx = (1)\n", "(1"),
        ("a.json", '{"a":\n[1]}', "[1,]"),
        ("tsconfig.json", '{// note\n"a": [1],}', "[1 2]"),
        ("a.yaml", "a: !Ref b\nc: [1]\n", "d: e"),
        ("a.toml", "a = 1\nb = [1]\n", "1 2"),
        ("run", "#!/bin/sh\nif true; then (1); fi\n", "1)"),
        ("a.jsx", "const a = <b />;\nf(1);\n", "(1"),
        ("a.ts", "let a: import('m').B<number>[];\nf<string>(1);\n", "(1"),
    ],
)
async def test_a_new_syntax_error_is_reported_and_the_edit_stays(use, name, text, broken):
    assert (await use("write", path=name, content=text)).text == f"Created {name}."
    result = await use("edit", path=name, old_string="(1)" if "(1)" in text else "[1]", new_string=broken)
    assert "Syntax error at line 2" in result.text and broken in Path(name).read_text()
    assert (await use("edit", path=name, old_string=broken, new_string=f" {broken}")).text == f"Edited {name}."


async def test_the_store_is_read_once_after_a_summary(agent_workspace):
    class Counting(MemoryStore):
        loads = 0

        async def load(self, *arguments):
            self.loads += 1
            return await super().load(*arguments)

    F.write_text("one")
    writes = [call("write", path=name, content="x") for name in "abcf"]
    model, store = ScriptedProvider([call("read", path="f"), "ok", *writes, "ok"]), Counting()
    async with Agent(model, plugins=["builtin_tools"], mode="edits", store=store).session() as session:
        await session.run("read")
        await session.log.summarise("It was read.")
        F.write_text("mine")
        store.loads = 0
        await session.run("write")
    assert store.loads == 1 and F.read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("Read", {"file_path": "f", "start_line": 2, "end_line": 2}, "2\ttwo"),
        ("write_file", {"filePath": "g", "contents": "x"}, "Created g."),
        ("Edit", {"file_path": "g", "old_string": "", "new_string": "x"}, "Created g."),
        ("Bash", {"command": "echo hi", "description": "Greet", "timeout": 30_000}, "hi"),
        ("bash", {"command": "sleep 0.1; echo hi", "timeout": 30}, "hi"),
        ("update_plan", {"plan": [{"step": "Look", "status": "pending"}], "explanation": "x"}, "Look"),
        ("TodoWrite", {"todos": [{"content": "Look", "status": "pending", "activeForm": "Looking"}]}, "Look"),
    ],
)
async def test_calls_in_other_agents_words(agent_workspace, name, arguments, words):
    F.write_text("one\ntwo\nthree\n")
    async with Agent(plugins=["builtin_tools", "shell", "todo"], mode="auto").session() as session:
        result = await session.call_tool(name, arguments)
    assert not result.is_error and words in result.text
