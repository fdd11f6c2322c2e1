import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from agent_core import Agent, ConfigError
from agent_core.testing import call, require_program
from agent_plugin_sandbox import seatbelt
from agent_plugin_sandbox.boundary import Boundary

from tests.core.kit.helpers import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")


@pytest.fixture
def confined(agent_workspace):
    require_program("bwrap")
    return lambda **options: Agent(plugins=["shell", "sandbox"], sandbox=True, **options).session()


async def bash(session, command, **options):
    return await session.call_tool("bash", {"command": command, **options})


async def python(session, code):
    return await session.call_tool("run_code", {"code": code})


async def test_writes_stay_in_the_workspace_and_nothing_asks(confined, agent_home):
    (agent_home / "keep").mkdir()
    async with confined() as session:
        result = await bash(session, "mkdir d; echo in > d/f; echo out > ../f; rm -r ../keep")
        assert result.outcome == "failed" and "No such file" in result.text
        await python(session, "open('../f', 'w')")
    assert os.listdir() == ["d"] and Path("d/f").read_text() == "in\n"
    assert (agent_home / "keep").exists() and not (agent_home / "f").exists()


async def test_the_temporary_folder_is_private_and_lasts_for_the_conversation(confined):
    async with confined() as session:
        name = (await bash(session, "f=$(mktemp); echo kept > $f; echo $f")).text
        assert (await bash(session, f"cat {name}")).text == "kept" and not Path(name).exists()
    async with confined() as session:
        assert (await bash(session, f"cat {name}")).is_error


async def test_what_runs_as_code_cannot_be_changed_or_created(confined):
    for folder in (".git/hooks", "nested/.git"):
        Path(folder).mkdir(parents=True)
    async with confined() as session:
        for command in (
            "echo x > .git/hooks/pre-commit",
            "echo x > nested/.git/config",
            "git=.git; mv $git old",
            "echo {} > .mcp.json",
            "mkdir -p .agent/plugins",
            "rmdir .agents",
        ):
            assert (await bash(session, command)).details["exit_code"] == 1, command
    assert sorted(map(str, Path().rglob("*"))) == [".git", ".git/hooks", "nested", "nested/.git"]


async def test_protection_outlasts_another_command(confined):
    async with confined() as session:
        waiting = "touch ready; until [ -f go ]; do sleep 0.05; done; echo {} > .mcp.json"
        await bash(session, waiting, run_in_background=True)
        await eventually(Path("ready").exists)
        await bash(session, "true")
        Path("go").touch()
        assert "exit code 1" in (await session.call_tool("bash_output", {"bash_id": "1", "wait_ms": 30_000})).text
    assert sorted(os.listdir()) == ["go", "ready"]


async def test_secrets_and_denied_files_cannot_be_read(confined, agent_home, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "0123456789abcdefghij")
    names = [
        ".env",
        "app/.env.local",
        "app/a.pem",
        "../.ssh/id",
        "../.netrc",
        "../.config/gh/hosts.yml",
        ".env.example",
    ]
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"content of {name}\n")
    async with confined(disallowed_tools=["read(*.pem)"]) as session:
        result = await bash(session, "grep -rh content .. 2>/dev/null; echo $DEPLOY_TOKEN; echo x > .env")
    assert result.text.startswith("content of .env.example\n\n") and result.text.count("content") == 1
    assert Path(".env").read_text() == "content of .env\n"


@pytest.mark.parametrize("granted", [False, True])
async def test_no_network_unless_granted(confined, granted):
    with socket.create_server(("127.0.0.1", 0)) as server:
        async with confined(sandbox_network=granted) as session:
            result = await python(session, f"import socket; socket.create_connection({server.getsockname()})")
    assert ("ConnectionRefusedError" in result.text, result.is_error) == (not granted, not granted)


async def test_more_folders_can_be_granted(confined, agent_home):
    for name in ("added", "cache"):
        (agent_home / name).mkdir()
    async with confined(add_dirs=["../added"], sandbox_writable=["~/cache"]) as session:
        await bash(session, "touch ../added/a ~/cache/b")
    assert os.listdir("../added") == ["a"] and os.listdir("../cache") == ["b"]


async def test_deny_rules_still_bind(confined):
    Path("lock").write_text("kept")
    async with confined(disallowed_tools=["bash(touch *)", "write(lock)"]) as session:
        assert (await bash(session, "touch x")).outcome == "refused"
        await bash(session, "echo 'w lock' > script; echo x | sed -f script")
    assert Path("lock").read_text() == "kept"


async def test_terminals_and_timeouts_work_inside(confined):
    async with confined() as session:
        assert "timed out" in (await bash(session, "sleep 300", timeout_ms=300)).text
        script = "import time\ntry: print('ready'); time.sleep(300)\nexcept KeyboardInterrupt: print('caught'); input()"
        opening = {"command": shlex.join([sys.executable, "-c", script]), "wait_ms": 30_000}
        assert "ready" in (await session.call_tool("open_terminal_session", opening)).text
        reply = await session.call_tool("send_terminal_input", {"bash_id": "bash_1", "input": "\x03"})
        reply = reply.text + (await session.call_tool("bash_output", {"bash_id": "bash_1", "wait_ms": 500})).text
        assert "caught" in reply and reply.endswith("running]")
    assert os.listdir() == []


async def test_a_home_folder_is_no_workspace(confined, agent_home):
    with pytest.raises(ConfigError, match="whole home folder"):
        async with confined(cwd=agent_home):
            pass


def test_the_flag(confined, agent_cli, model_server):
    agent_cli.plugins = ["shell", "sandbox"]
    model_server.add(call("bash", command="touch made ../escaped"), "done")
    assert agent_cli("--sandbox", "-p", "go").returncode == 0
    assert Path("made").exists() and not Path("../escaped").exists()


@pytest.mark.parametrize("script", [None, "#!/bin/sh\necho no namespaces >&2; exit 1"])
def test_it_refuses_to_run_where_it_cannot_be_enforced(agent_cli, model_server, tmp_path, script):
    if script:
        (tmp_path / "bwrap").write_text(script)
        (tmp_path / "bwrap").chmod(0o755)
    agent_cli.plugins = ["shell", "sandbox"]
    result = agent_cli("--sandbox", "-a", "-p", "go", env={"PATH": str(tmp_path)})
    assert result.returncode == 2 and ("no namespaces" if script else "bubblewrap") in result.stderr
    assert not model_server.requests


def test_a_file_name_never_enters_the_seatbelt_profile():
    root = Path('/w") (allow default')
    _, profile, *parameters = seatbelt.arguments(
        Boundary(Path("/t"), False, [root], [root], [], hidden={root / ".env"})
    )
    assert "allow default" not in profile and "network" not in profile
    assert parameters[-2].endswith(f"={root}/.env") and profile.splitlines()[-1].startswith("(deny file-read-data")


async def test_git_can_commit_but_not_change_its_settings(confined):
    require_program("git")
    subprocess.run("git init -q && git config user.name a && git config user.email a@b.c", shell=True, check=True)
    settings = Path(".git/config").read_text()
    async with confined() as session:
        line = (
            "touch a; git add -A && git commit -qm one && git switch -qc b && echo 1 > a && git stash -q && git gc -q"
        )
        assert (await bash(session, line)).text == "(no output)"
        for name in ("config", "hooks/pre-commit", "commondir", "config.worktree", "modules/x"):
            assert "Error" in (await python(session, f"open('.git/{name}', 'w')")).text, name
        assert "busy" in (await python(session, "import os; os.rename('.git', 'old')")).text
        assert (await bash(session, "git config core.pager less")).is_error
        assert (await bash(session, "rm -rf .git")).outcome == "refused"
    assert subprocess.check_output(["git", "log", "--format=%s", "--name-only"], text=True).split() == ["one", "a"]
    assert Path(".git/config").read_text() == settings
    assert not {"commondir", "config.worktree", "modules", "worktrees"} & set(os.listdir(".git"))


@pytest.mark.parametrize("rule", ["write(.git)", "write(.git/refs)", "read(private)"])
async def test_a_deny_rule_or_a_hidden_folder_makes_the_repository_read_only(confined, rule):
    Path("private").mkdir()
    subprocess.run([require_program("git"), "init", "-q"], check=True)
    async with confined(disallowed_tools=[rule]) as session:
        assert "Read-only" in (await bash(session, "touch a; git add a")).text


async def test_a_tracked_secrets_file_is_never_committed_as_empty_and_can_be_left_out(confined):
    require_program("git")
    Path(".env").write_text("A=1")
    setup = "git init -q && git config user.name a && git config user.email a@b.c && git add -A && git commit -qm one"
    subprocess.run(setup, shell=True, check=True)
    async with confined() as session:
        assert (await bash(session, "touch a; git add -A")).is_error
        assert (await bash(session, "git add -A -- ':!.env' && git commit -qm two")).text == "(no output)"
    assert subprocess.check_output(["git", "show", "--format=%s", "--name-status"], text=True).split() == [
        "two",
        "A",
        "a",
    ]
