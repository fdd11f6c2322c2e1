import os
import shlex
import sys

import pytest

from tests.plugins.skills.helpers import add_skill, opened

PYTHON = shlex.quote(sys.executable)
ASKS = """import os, sys
name = input("Name? ")
open("out/card.txt", "w").write(f"Hello {name}, tty={sys.stdin.isatty()}")
"""


@pytest.fixture(autouse=True)
def skill(agent_home, agent_workspace):
    return add_skill(agent_home, "demo", {"scripts/ask.py": ASKS, "data.txt": "original"})


def use(session, tool, command, **arguments):
    return session.call_tool(tool, {"skill": "demo", "command": command} | arguments)


async def poll_until(session, state, done):
    while not done(state):
        state = (await session.call_tool("skill_poll_session", {"session_id": state["session_id"]})).data
    return state


async def test_a_run_is_isolated_and_returns_its_output_files(skill, agent_workspace):
    async with opened(mode="auto") as session:
        line = 'cp data.txt "$OUTPUT_DIR/a.txt"; echo changed > data.txt; echo $SKILL_NAME; echo oops >&2'
        data = (await use(session, "skill_run", line)).data
        assert (data["stdout"], data["stderr"], data["exit_code"]) == ("demo\n", "oops\n", 0)
        assert [(file["name"], file["content"]) for file in data["output_files"]] == [("out/a.txt", "original")]
        again = (await use(session, "skill_run", "cat data.txt out/a.txt")).data
        assert (again["stdout"], again["output_files"]) == ("originaloriginal", [])
    assert (skill / "data.txt").read_text() == "original"
    assert list(agent_workspace.iterdir()) == []


async def test_inputs_variables_stdin_editor_and_globs(agent_workspace, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-children")
    (agent_workspace / "rows.csv").write_text("a,b\n")
    line = 'cat $WORK_DIR/inputs/rows.csv - > r.txt; echo "$WORD$OPENAI_API_KEY" >> r.txt; $EDITOR e.txt'
    arguments = {"inputs": ["rows.csv"], "env": {"WORD": "it's"}, "stdin": "typed\n", "editor_text": "edited"}
    async with opened(mode="auto") as session:
        data = (await use(session, "skill_run", line, cwd="scripts", output_files=["scripts/*.txt"], **arguments)).data
    assert [file["content"] for file in data["output_files"]] == ["edited", "a,b\ntyped\nit's\n"]


async def test_running_passes_the_gate(agent_workspace):
    (agent_workspace / ".env").write_text("KEY=1")
    async with opened() as session:
        assert "Refused" in (await use(session, "skill_run", "ls")).text
        assert "Refused" in (await use(session, "skill_exec", "ls")).text
    async with opened(plugins=["skills", "shell"], mode="auto", disallowed_tools=["bash(touch *)"]) as session:
        assert "deny rule" in (await use(session, "skill_run", "true && touch x")).text
        assert "secrets file" in (await use(session, "skill_run", "true", inputs=[".env"])).text
        shell = (await use(session, "skill_exec", "cat", yield_ms=0)).data["session_id"]
        typed = await session.call_tool("skill_write_stdin", {"session_id": shell, "chars": "touch x", "submit": True})
        assert "deny rule" in typed.text
    async with opened(plugins=["skills", "shell"], allow_permissions=["bash(ls *)"]) as session:
        assert not (await use(session, "skill_run", "ls")).is_error
        assert "Refused" in (await use(session, "skill_run", "ls", env={"PATH": "scripts"})).text


async def test_nothing_outside_the_workspace_is_returned_or_written(agent_home):
    (outside := agent_home / "outside").mkdir()
    (outside / "diary.txt").write_text("private")
    async with opened(mode="auto") as session:
        assert "outside the skill's workspace" in (await use(session, "skill_run", "ls", cwd=str(outside))).text
        line = f"ln -s {outside}/diary.txt out/link; rm -r scripts; ln -s {outside} scripts"
        data = (await use(session, "skill_run", line, output_files=["out/*", f"{outside}/*"])).data
        assert data["output_files"] == []
        await use(session, "skill_run", "true")
    assert os.listdir(outside) == ["diary.txt"]


async def test_failure_timeout_and_long_output():
    async with opened(mode="auto") as session:
        failed = await use(session, "skill_run", "yes | head -c 200000; exit 3")
        assert failed.is_error and failed.data["exit_code"] == 3 and len(failed.data["stdout"]) < 17_000
        assert (await use(session, "skill_run", "sleep 60", timeout=0.2)).data["timed_out"]


@pytest.mark.parametrize(
    "options",
    [
        {"save_as_artifacts": True, "artifact_prefix": "r/", "omit_inline_content": True},
        {"outputs": {"globs": ["$OUTPUT_DIR/*.txt"], "save": True, "name_template": "r/", "inline": False}},
    ],
)
async def test_outputs_are_saved_as_artifacts(options):
    async with opened(plugins=["skills", "artifacts"], mode="auto") as session:
        data = (await use(session, "skill_run", f"printf hi > out/a.txt; touch out/{'x' * 250}.txt", **options)).data
        assert data["artifact_files"] == [{"name": "r/out/a.txt", "version": 0}]
        assert "content" not in data["output_files"][0] and "was not saved" in data["warnings"][0]
        assert "hi" in (await session.call_tool("artifact_load", {"name": "r/out/a.txt"})).text
        back = await use(session, "skill_run", "cat inputs/a.txt", inputs=["artifact://r/out/a.txt"])
        assert back.data["stdout"] == "hi"


async def test_outputs_has_limits_and_is_checked_before_anything_runs():
    async with opened(mode="auto") as session:
        line = "printf 1 > out/a; printf 123 > out/b; printf 1 > out/c"
        assert "outputs takes globs" in (await use(session, "skill_run", line, outputs={"glob": "*"})).text
        assert (await use(session, "skill_run", "ls out/")).data["stdout"] == ""
        data = (await use(session, "skill_run", line, outputs={"max_files": 2, "max_file_bytes": 2})).data
        assert [file.get("content") for file in data["output_files"]] == ["1", None]
        assert "artifacts plugin" in (await use(session, "skill_run", "true", inputs=["artifact://a"])).text


async def test_denying_bash_stops_a_skills_commands():
    async with opened(mode="auto") as session:
        session.restrict("bash")
        async with session.child("helper") as child:
            assert "deny rule bash" in (await use(child, "skill_run", "true")).text
        assert "deny rule bash" in (await use(session, "skill_exec", "true")).text
    async with opened(mode="auto", allowed_tools=["skill_run"]) as session:
        assert not (await use(session, "skill_run", "true")).is_error


@pytest.mark.parametrize("tty", [False, True])
async def test_an_interactive_skill_completes(tty):
    async with opened(mode="auto") as session:
        state = (await use(session, "skill_exec", f"{PYTHON} scripts/ask.py", tty=tty)).data
        state = await poll_until(session, state, lambda state: state["output"])
        assert (state["status"], state["interaction"]["hint"]) == ("running", "Name? ")
        answer = {"session_id": state["session_id"], "chars": "world", "submit": True}
        state = (await session.call_tool("skill_write_stdin", answer)).data
        state = await poll_until(session, state, lambda state: state["status"] == "exited")
        assert state["result"]["output_files"][0]["content"] == f"Hello world, tty={tty}"
        assert "has ended" in (await session.call_tool("skill_write_stdin", answer)).text


async def test_polling_pages_through_output_and_programs_end_with_the_session():
    async with opened(mode="auto") as session:
        state = (await use(session, "skill_exec", "seq 100; exec sleep 60", yield_ms=30_000)).data
        assert (state["next_offset"], state["unread_lines"]) == (40, 60)
        killed = (await session.call_tool("skill_kill_session", {"session_id": state["session_id"]})).data
        assert killed["status"] == "killed" and killed["output"].split() == [str(n) for n in range(41, 101)]
        pid = int((await use(session, "skill_exec", "echo $$; exec sleep 60", yield_ms=30_000)).data["output"])
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
