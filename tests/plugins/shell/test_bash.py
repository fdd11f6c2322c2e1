import asyncio
import os
import re
import shlex
import signal
import sys
import time
from pathlib import Path

import pytest
from agent_core import Agent, ToolProgress
from agent_core.testing import ScriptedProvider, ScriptedUI, call, require_program

from tests.core.kit.helpers import alive, eventually

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
KEY = "sk-0123456789abcdefghij"


@pytest.fixture
async def session(agent_workspace):
    async with Agent(plugins=["shell", "builtin_tools"], mode="auto", ui=ScriptedUI()).session() as session:
        yield session


@pytest.fixture
def use(session):
    return lambda name, **arguments: session.call_tool(name, arguments)


async def test_output_exit_code_and_progress(session, use, agent_workspace):
    events = []
    session.events.subscribe(events.append)
    result = await use("bash", command=r"pwd; printf '10%%\r\033[1m99%%\033[0m\n' >&2; exit 3")
    assert (result.text, result.is_error) == (f"{agent_workspace}\n99%\n[exit code 3]", True)
    assert str(agent_workspace) in "".join(event.text for event in events if isinstance(event, ToolProgress))


async def test_git_and_cat_do_not_wait(use):
    require_program("git")
    git = "git -c user.name=a -c user.email=a@example.com"
    command = f"cat; git init -q; {git} commit -q --allow-empty -m first; git log; {git} commit --allow-empty"
    text = (await use("bash", command=command)).text
    assert "first" in text and "empty commit message" in text


async def test_a_background_child_lives_until_the_conversation_ends(session, use):
    child = int((await use("bash", command="sleep 300 & echo $!")).text)
    assert alive(child)
    await session.switch()
    assert not alive(child)


async def test_a_timeout_returns_partial_output(use):
    result = await use("bash", command="trap '' TERM; sleep 300 & echo $!; wait", timeout_ms=1500)
    assert result.is_error and "timed out after 1.5 s" in result.text
    await eventually(lambda: not alive(int(result.text.split()[0])))


async def test_long_output_spills_to_a_readable_file(use):
    text = (await use("bash", command="seq 100000")).text
    assert text.startswith("1\n2\n") and text.endswith("\n100000") and len(text) < 30_300
    spill = re.search(r"all of it is in (\S+)", text)[1]
    assert (await use("read", path=spill, offset=50_000, limit=1)).text.startswith("50000\t50000\n")


async def test_children_get_no_keys_and_results_are_masked(agent_workspace, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    Path("notes").write_text(KEY)
    async with Agent(plugins=["shell"], mode="auto").session() as session:
        text = (await session.call_tool("bash", {"command": "env; cat notes"})).text
    assert "OPENAI_API_KEY" not in text and KEY not in text and "masked" in text


async def test_a_background_job_is_read_in_steps_and_killed(session, use):
    await use("bash", command="echo $$; touch ready; sleep 300", run_in_background=True)
    pid, status = "(no new output)", ""
    while pid == "(no new output)":
        pid, status = (await use("bash_output", bash_id="bash_1", wait_ms=100)).text.split("\n")
    assert status == "[bash_1: running]" and "running" in (await use("bash_output")).text
    assert (await use("kill_bash", bash_id="bash_1")).text == "(no new output)\n[bash_1: killed]"
    assert not alive(int(pid)) and not session.inbox._context
    assert "Jobs: bash_1" in (await use("bash_output", bash_id="nope")).text


async def test_the_end_of_a_job_reaches_the_model(agent_workspace):
    start = call("bash", command="until [ -f go ]; do sleep 0.05; done; exit 4", run_in_background=True)
    model = ScriptedProvider([start, "started", "noted"])
    async with Agent(model, plugins=["shell"], mode="auto").session() as session:
        await session.run("start it")
        Path("go").touch()
        await eventually(lambda: session.inbox._context)
        await session.run("and?")
    assert "bash_1" in model.requests[-1].messages[-2].text and "exit code 4" in model.requests[-1].messages[-2].text


async def test_bg_command(session, use):
    await use("bash", command="echo hello", run_in_background=True)
    await use("bash", command="sleep 300", run_in_background=True)
    await eventually(lambda: session.inbox._context)
    for line in ("/bg list", "/bg view 1", "/bg kill bash_2"):
        await session.submit(line)
    listing, view, killed = session.ui.lines
    assert "sleep 300" in listing and (view, killed) == ("hello\n[bash_1: exit code 0]", "bash_2: killed")
    assert (await use("bash_output", bash_id="bash_1")).text.startswith("hello")


async def test_an_interactive_program(use):
    script = "import sys; print('hi', input('name? '), sys.stdin.isatty())"
    opened = await use("open_terminal_session", command=shlex.join([sys.executable, "-c", script]), wait_ms=30_000)
    assert opened.text == "name?\n[bash_1: running]"
    reply = await use("send_terminal_input", bash_id="bash_1", input="Ada")
    rest = await use("bash_output", bash_id="bash_1", wait_ms=30_000)
    assert "hi Ada True" in reply.text + rest.text and rest.text.endswith("exit code 0]")


async def test_deny_rules_bind_what_is_typed(session, use):
    session.restrict("bash(touch *)")
    await use("open_terminal_session", command="cat", wait_ms=0)
    assert not (await use("send_terminal_input", bash_id="bash_1", input="tou", submit=False)).is_error
    assert (await use("send_terminal_input", bash_id="bash_1", input="ch x")).outcome == "refused"


async def test_cancelling_a_call_leaves_no_child(use):
    task = asyncio.create_task(use("bash", command="sleep 300 & echo $! > p; mv p pid; wait"))
    await eventually(Path("pid").exists)
    task.cancel()
    await asyncio.wait([task])
    assert not alive(int(Path("pid").read_text()))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupting_the_command_leaves_no_child(agent_cli, model_server, number):
    agent_cli.plugins = ["shell"]
    model_server.add(call("bash", command="sleep 300 & echo $! > p; mv p pid; wait"))
    with agent_cli.start("-a", "-p", "go") as process:
        while not Path("pid").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(number)
        process.communicate()
    assert not alive(int(Path("pid").read_text()))


async def test_the_spill_files_of_old_conversations_are_cleared(use, agent_home):
    spill = agent_home / ".cache/agent/spill"
    for name in ("old", "recent"):
        (spill / name).mkdir(parents=True)
        (spill / name / "output").touch()
    for path in ("old/output", "old", "recent"):
        os.utime(spill / path, (0, 0))
    await use("bash", command="seq 50000")
    assert not (spill / "old").exists() and (spill / "recent/output").exists()


async def test_the_folder_carries_over_while_it_is_in_the_workspace(use, agent_workspace):
    Path("src/deep").mkdir(parents=True)
    assert (await use("bash", command="cd src")).text == "(no output)\n[now in src]"
    assert (await use("bash", command="cd deep; exit 3")).text == "[exit code 3]\n[now in src/deep]"
    assert (await use("bash", command="(cd ..; ls)")).text == "deep"
    assert "outside the workspace" in (await use("bash", command="cd /")).text
    assert (await use("bash", command="pwd")).text == f"{agent_workspace}/src/deep"
    Path("src/deep").rmdir()
    assert (await use("bash", command="pwd")).text == str(agent_workspace)


async def test_paths_are_judged_from_the_kept_folder_also_after_a_resume(agent_workspace):
    Path("src").mkdir()
    Path("src/private").write_text("text")
    model = ScriptedProvider([call("bash", command="cd src"), "moved"])
    agent = Agent(model, plugins=["shell"], disallowed_tools=["read(src/private)"])
    await agent.run("go", id="one")
    async with agent.session("one") as session:
        assert (await session.call_tool("bash", {"command": "cat private"})).outcome == "refused"


async def test_ripgrep_is_on_the_path_without_our_other_programs(use, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    text = (await use("bash", command="rg --version; command -v agent")).text
    assert text.startswith("ripgrep") and "bin/agent" not in text


@pytest.mark.parametrize("encoding", ["gbk", "utf-8"])
async def test_output_in_the_locales_encoding(use, monkeypatch, encoding):
    monkeypatch.setenv("LC_ALL", "zh_CN.GBK")
    Path("log").write_bytes("找不到文件".encode(encoding))
    assert (await use("bash", command="cat log")).text.endswith("找不到文件")


async def test_jobs_end_when_the_program_is_killed(agent_cli, model_server):
    agent_cli.plugins = ["shell"]
    waiting = "sleep 300 & echo $! > {0}.tmp; mv {0}.tmp {0}; wait"
    model_server.add(call("bash", command=waiting.format("a"), run_in_background=True))
    model_server.add(call("bash", command=waiting.format("b")))
    with agent_cli.start("-a", "-p", "go") as process:
        await eventually(lambda: Path("a").exists() and Path("b").exists())
        process.kill()
    await eventually(lambda: not any(alive(int(Path(name).read_text())) for name in "ab"))


async def test_a_question_shows_the_folder_that_the_command_starts_in(agent_workspace):
    Path("src").mkdir()
    asked = []
    async with Agent(plugins=["shell"], approver=asked.append).session() as session:
        for line in ("cd src", "rm -r build"):
            await session.call_tool("bash", {"command": line})
    assert [request.preview for request in asked] == ["cd src\nrm -r build"]
