import difflib
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from agent_core import Agent, ConfigError, LimitExceeded, tool
from agent_core.testing import ScriptedProvider, call, require_program
from agent_plugin_evals import evaluate, load_set
from agent_plugin_evals.recording import record
from agent_plugin_evals.snapshot import undo
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.plugins.evals.helpers import PLUGINS, documented

SAVING = [*PLUGINS, "sessions"]


async def recorded(script, prompts=("Fix it",), to="evals/case.yaml", case_id="", **options):
    async with Agent(ScriptedProvider(script), **{"plugins": SAVING, "mode": "auto"} | options) as agent:
        async with agent.session() as session:
            for prompt in prompts:
                try:
                    await session.run(prompt)
                except LimitExceeded:
                    continue
        return await record(agent, session.id, Path(to), case_id)


async def replayed(**options):
    agent = Agent(**{"plugins": PLUGINS, "mode": "auto"} | options)
    return (await evaluate(agent, "evals/case.yaml")).cases[-1].trials[0]


def tree(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def test_a_real_conversation_replays_with_no_model_and_shows_where_it_diverges(agent_cli, model_server, workspace):
    agent_cli.plugins = SAVING
    (workspace / "a.py").write_text("x = 1\r\ny = 2")
    (workspace / ".env").write_text("PASSWORD=hunter2")
    model_server.add(
        call("read", path=str(workspace / "a.py")),
        call("edit", path="a.py", old_string="x = 1", new_string="x = 10"),
        call("write", path="new.txt", content="new\n"),
        call("bash", command=f"cd {workspace} && pwd && cat a.py && touch ~/project/new.txt"),
        "Done",
    )
    session_id = json.loads(agent_cli("-a", "-p", "Fix a.py", "-o", "json").stdout)["session_id"]
    agent_cli.env = {}
    add, run = (
        shlex.split(line.replace("ID", session_id))[1:] for line in documented("evals.md", "sh")[2].splitlines()
    )
    assert (done := agent_cli(*add)).returncode == 0, done.stderr
    text = (file := workspace / "evals/bug.yaml").read_text()
    assert str(workspace) not in text
    assert {name: file.text for name, file in load_set(file).cases[0].files.items()} == {"a.py": "x = 1\r\ny = 2"}

    before = tree(workspace)
    assert (done := agent_cli(*run)).returncode == 0, done.stdout + done.stderr
    assert tree(workspace) == before

    unapproved = agent_cli(*run[:-1])
    assert (unapproved.returncode, "step 2: edit" in unapproved.stdout, "with -a" in unapproved.stdout) == (
        1,
        True,
        True,
    )

    turns, _, files = text.partition("files:")
    file.write_text(f"{turns}files:{files.replace('y = 2', 'y = 3')}")
    done = agent_cli(*run)
    assert "Diverged in turn 1, step 1: read" in done.stdout
    assert [line.strip()[0] + line[-1] for line in done.stdout.splitlines() if "y = " in line] == ["-2", "+3"]


async def test_checkpoints_give_back_what_a_command_changed(workspace):
    require_program("git")
    (workspace / "a.txt").write_text("old")
    script = [call("bash", command="ls; cat a.txt; echo new > a.txt; touch b.txt"), "Done"]
    made = await recorded(script, plugins=[*SAVING, "checkpoints"])
    assert (made.case["files"], made.warnings) == ({"a.txt": "old"}, [])
    assert (await replayed()).status == "passed"


async def test_a_call_that_the_user_refused_is_never_run(workspace):
    script = [call("write", path="no.txt", content="x"), call("find", pattern="*.txt"), "Left alone"]
    await recorded(script, mode="ask", approver=lambda request: False)
    assert (await replayed()).status == "passed"


async def test_paths_of_the_original_project_are_rewritten_or_denied(workspace):
    (workspace / "a.txt").write_text("mine")
    calls = [
        {"name": "bash", "arguments": {"command": f"echo 1 > {workspace}/a.txt; echo 2 > $HOME/project/a.txt"}},
        {"name": "bash", "arguments": {"command": f"echo 3 > {workspace.parent}/./project/a.txt"}},
    ]
    case = {"id": "x", "origin": "~/project", "prompt": "Go", "replay": [{"calls": calls}, {"text": "ok"}]}
    report = await evaluate(Agent(plugins=PLUGINS, mode="auto"), [case | {"expect": {"check": "grep 2 a.txt"}}])
    assert report.score == 1
    assert "never changes the project" in report.cases[0].trials[0].notices[0]
    assert (workspace / "a.txt").read_text() == "mine"


async def test_a_script_that_names_the_project_works_on_the_copy(workspace):
    (workspace / "go.sh").write_text(f"echo ran >> {workspace}/log.txt\n")
    await recorded([call("bash", command="cat go.sh; sh go.sh"), "Done"])
    assert (await replayed()).status == "passed"
    assert (workspace / "log.txt").read_text() == "ran\n"


async def test_turns_that_were_cut_off_and_volatile_output():
    timed = call("bash", command="echo took 0.$RANDOM s at $(date +%FT%T.%N)")
    await recorded([timed, timed, "Done"], ("One", "Two"), max_steps=2)
    assert (await replayed()).status == "passed"


async def test_a_sub_agent_gets_its_recorded_result_and_reaches_no_model(model_server):
    script = [call("task", description="Look", prompt="Look around"), "Nothing here", "Done"]
    made = await recorded(script, plugins=[*SAVING, "subagents"])
    assert "Nothing here" in made.case["turns"][0]["replay"][0]["calls"][0]["result"]
    trial = await replayed(plugins=[*PLUGINS, "subagents"], model="real", api_url=model_server.url)
    assert (trial.status, model_server.requests) == ("passed", [])


async def test_secrets_stay_out_of_a_recording(workspace, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", secret := "a-very-long-secret-value")
    (workspace / "notes.txt").write_text(secret)
    made = await recorded([call("read", path="notes.txt"), "Seen"], [f"My token is {secret}"])
    assert "very-long" not in made.file.read_text()
    assert (await replayed()).status == "passed"


async def test_adding_to_a_set_keeps_its_text(workspace):
    (workspace / "evals").mkdir()
    mine = "cases:\n  # mine\n  - id: a\n    prompt: x\n    trace: {text: y}\n    expect: {exact: y}"
    (file := workspace / "evals/case.yaml").write_text(mine)
    await recorded(["Two\n\nlines\n"])
    assert file.read_text().startswith(mine)
    assert (await replayed()).answer == "Two\n\nlines\n"
    with pytest.raises(ConfigError, match="already has a case"):
        await recorded(["Again"])
    file.write_text(text := mine + "\nname: last\n")
    with pytest.raises(ConfigError, match="does not end with its list"):
        await recorded(["Again"])
    assert (file.read_text(), list(file.parent.iterdir())) == (text, [file])


async def test_a_large_project_gives_only_the_files_that_were_named(workspace):
    subprocess.run([require_program("git"), "init", "-q"], check=True)
    for number in range(250):
        (workspace / f"file{number}.txt").write_text(str(number))
    (workspace / "run.bin").write_bytes(b"\xff\x00")
    made = await recorded([call("bash", command="cat file7.txt; wc -c run.bin"), "Seven"])
    assert list(made.case["files"]) == ["file7.txt", "run.bin"]
    assert "--include" in made.warnings[0]
    assert (await replayed()).status == "passed"


async def test_the_pytest_fixture(agent_replay, workspace):
    def shout(change):
        return tool(name="shout", description="Shout.")(lambda text: change(text))

    await recorded([call("shout", text="hi"), "Done"], tools=[shout(str.upper)])
    assert agent_replay(workspace / "evals/case.yaml", tools=[shout(str.upper)]).score == 1
    with pytest.raises(pytest.fail.Exception, match=r"(?s)step 1: shout.*-HI\n\+Hi"):
        agent_replay(workspace / "evals", tools=[shout(str.title)])


async def test_the_documented_test_passes_under_pytest(workspace):
    await recorded([call("write", path="a.txt", content="x"), "Done"], to="bug.yaml")
    (workspace / "test_it.py").write_text(documented("evals.md", "python")[1])
    done = subprocess.run([sys.executable, "-m", "pytest", "-q", "test_it.py"], capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout


_LINES = st.lists(st.sampled_from(["a\n", "b\n", "-c\n", "\n", "@@ d\r\n"]), max_size=20)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(_LINES, _LINES)
def test_undoing_a_diff_gives_the_old_text(old, new):
    assert undo("".join(difflib.unified_diff(old, new, n=1)), "".join(new)) == "".join(old)
