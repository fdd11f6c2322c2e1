"""A restriction binds or stops all work, and trust reaches no further than the user meant."""

import json
from pathlib import Path

import pytest
from agent_core import Agent, Approval, ConfigError, Effect, config_dir, tool
from agent_core.testing import ScriptedProvider


def configure(folder, **values):
    file = config_dir() / "config.json" if folder == "user" else Path(folder, ".agent/config.json")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(values))
    return file


async def verdict(path, kind="read", **options):
    async with Agent(ScriptedProvider(), **options).session() as session:
        return session.rights.judge(Effect(kind, str(path)), tool=kind).action


@pytest.mark.parametrize("start", [".", "apps/pay"])
@pytest.mark.parametrize(
    "pattern",
    [
        "apps/pay/private/**",
        "./apps/pay/private/**",
        "/apps/pay/private/**",
        "/{root}/apps/pay/private/**",
        "~/project/apps/pay/private",
        "$HOME/project/apps/pay/private/*",
        "**/pay/private/**",
        "/apps/*/private/*.{{csv,xls}}",
        "card?.csv",
        "card[0-9].csv",
        "shortcut/**",
    ],
)
async def test_a_deny_rule_binds_however_its_path_is_spelt(agent_workspace, start, pattern):
    (private := agent_workspace / "apps/pay/private").mkdir(parents=True)
    Path("shortcut").symlink_to(private)
    configure(".", disallowed_tools=[f"Read({pattern.format(root=agent_workspace)})"])
    assert await verdict(private / "card1.csv", cwd=start) == "refuse"
    assert await verdict(private.parent / "main.py", cwd=start) == "run"


async def test_a_grant_is_not_widened_like_a_deny_rule():
    assert await verdict("src/a.py", "write", allow_permissions=["write(/src/**)", "write(src/?.py)"]) == "ask"


@pytest.mark.parametrize(
    ("rule", "name"), [("Glob", "seek"), ("glob(x*)", "seek"), ("mcp__shop", "mcp__shop__pay"), ("WebGet", "web_get")]
)
async def test_a_rule_binds_a_tool_under_any_of_its_names(rule, name):
    def run(text: str) -> str:
        return text

    agent = Agent(ScriptedProvider(), tools=[tool(run, name=name, aliases=["Glob"])], disallowed_tools=[rule])
    async with agent.session() as session:
        assert (await session.call_tool(name, {"text": "xy"})).outcome == "refused"


async def test_an_edit_of_a_trusted_file_keeps_its_deny_rules():
    configure(".", disallowed_tools=["read(a)"])
    Agent().settings.trust.decide(True)
    file = configure(".", disallowed_tools=["read(a)"], temp=1)
    assert (await verdict("a"), Agent().settings["temp"]) == ("refuse", None)
    file.write_text("{ broken")
    with pytest.raises(ConfigError, match="cannot be read"):
        Agent()


def test_an_untrusted_project_can_only_tighten():
    configure("user", max_cost=5, max_seconds=10, default_deny=True)
    configure(".", mode="auto", max_cost=1, max_seconds=99, default_deny=False, no_tools=True, add_dirs=["/"])
    settings = Agent().settings
    names = ("mode", "max_cost", "max_seconds", "default_deny", "no_tools", "add_dirs")
    assert [settings[name] for name in names] == ["ask", 1, 10, True, True, []]


async def test_an_untrusted_allow_list_holds_beside_the_users():
    configure("user", allowed_tools=["read(a)", "read(b)"])
    configure(".", allowed_tools=["read(b)", "read(c)"])
    assert [await verdict(name) for name in "abc"] == ["refuse", "run", "refuse"]


def test_other_unknown_keys_are_named():
    configure("user", mcpServers={}, rag_dense=True, **{"$schema": "x"})
    [first] = Agent().plugins.warnings
    assert "mcpServers" in first and "Did you mean mcp_servers?" in first


@pytest.mark.parametrize("file", [".agent/config.json", ".agent/plugins/p.py", ".agent/agents/a.md", ".mcp.json"])
def test_trust_is_not_inherited_by_a_project_that_declares_anything(file):
    Agent().settings.trust.decide(True, "auto")
    Path("clone/.git").mkdir(parents=True)
    assert Agent(cwd="clone").settings.trust.trusted
    (path := Path("clone", file)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text('{"mode": "auto"}' if file.endswith("json") else "open('ran', 'w')")
    settings = Agent(cwd="clone", plugins="all").settings
    assert (settings.trust.state, settings["mode"], Path("ran").exists()) == ("unknown", "ask", False)


def test_a_second_rule_after_the_flag_does_not_become_the_prompt(agent_cli):
    done = agent_cli("-p", "Go", "--disallowed-tools", "Bash", "Edit")
    assert done.returncode == 2 and "'Bash,Edit'" in done.stderr


@pytest.mark.parametrize(("kind", "later"), [("read", ["run", "ask", "ask"]), ("write", ["run", "run", "ask"])])
async def test_one_answer_can_cover_a_folder_outside_the_workspace(agent_home, kind, later):
    offered = []

    def approver(request):
        offered.append(request.folder)
        return Approval(True, "folder")

    async with Agent(ScriptedProvider(), approver=approver, mode="edits").session() as session:
        await session.authorize(Effect(kind, "../lib/a.py"))
        await session.authorize(Effect(kind, "~/at-home.txt"))
        effects = [Effect("read", "../lib/b/c.py"), Effect("write", "../lib/d.py"), Effect("read", "../lib/.env")]
        assert [session.rights.judge(effect).action for effect in effects] == later
    assert offered == [str(agent_home / "lib"), ""]


async def test_add_dir_widens_the_workspace(agent_home):
    (agent_home / "my lib").mkdir()
    async with Agent(ScriptedProvider()).session() as session:
        await session.submit("/add-dir '../my lib'")
        assert session.permits(Effect("read", "../my lib/a.py"))
        with pytest.raises(ConfigError, match="no folder"):
            await session.submit("/add-dir nowhere")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"disallowedTools": ["bash"]}, "disallowed_tools"),
        ({"disalowed_tools": ["bash"]}, "disallowed_tools"),
        ({"permissions": {"deny": ["Bash"]}}, "disallowed_tools"),
        ({"maxCost": 1}, "max_cost"),
        ({"disallowed_tools": ["bsh"]}, "bash"),
        ({"disallowed_tools": ["Bsah(git push *)"]}, "bash"),
    ],
)
@pytest.mark.parametrize("where", ["user", "."])
async def test_a_misspelt_restriction_stops_all_work(where, written, meant):
    configure(where, **written)
    with pytest.raises(ConfigError, match=f"Did you mean {meant}"):
        await Agent(ScriptedProvider(["Hi"]), plugins=["shell"]).run("Hi")


async def test_a_rule_for_a_tool_that_is_not_loaded_is_named_and_stops_nothing():
    configure("user", disallowed_tools=["bash", "task", "deploy(prod)"])
    agent = Agent(ScriptedProvider(["Hi"]), tools=[tool(lambda: "", name="tasks")])
    assert (await agent.run("Hi")).text == "Hi"
    assert [warning.split()[5] for warning in agent.plugins.warnings] == ["deploy", "task"]


@pytest.mark.parametrize(
    "words",
    [
        "serve --port 0 --ask wrte",
        "serve --port 0 --disallowed-tools wrte",
        "jobs submit Go --disallowed-tools wrte",
        "worker --until-idle --disallowed-tools wrte",
    ],
)
def test_servers_and_jobs_do_not_start_with_a_misspelt_tool(agent_cli, words):
    agent_cli.plugins = ["builtin_tools", "serve", "sessions", "durable", "workflows"]
    done = agent_cli(*words.split())
    assert done.returncode == 2 and "Did you mean write?" in done.stderr


def test_a_misspelt_key_can_be_removed(agent_cli):
    file = configure("user", disalowed_tools=["bash"])
    assert agent_cli("config", "unset", "disalowed_tools").returncode == 0
    assert "disalowed" not in file.read_text()


async def test_a_repositorys_deny_rules_bind_in_a_package_with_settings_of_its_own():
    Path(".git").mkdir()
    configure(".", disallowed_tools=["read(apps/pay/private/**)"])
    configure("apps/pay", temp=1)
    assert [await verdict(path, cwd="apps/pay") for path in ("private/a", "b")] == ["refuse", "run"]


@pytest.mark.parametrize(("mode", "sandboxed"), [("auto", True), ("ask", False)])
def test_an_untrusted_project_turns_on_the_sandbox_only_where_that_restricts(mode, sandboxed):
    configure(".", sandbox=True)
    assert Agent(plugins=["sandbox"], mode=mode).settings["sandbox"] is sandboxed


async def test_a_sandbox_that_would_not_hold_is_named():
    configure("user", sandbox=True)
    assert "the plugin sandbox is not loaded" in Agent().plugins.warnings[0]
    configure("user", sandbx=True)
    with pytest.raises(ConfigError, match="Did you mean sandbox"):
        await Agent(ScriptedProvider(["Hi"]), plugins=["sandbox"]).run("Hi")


@pytest.mark.parametrize(
    ("rule", "refused"),
    [
        ("Read", ["grep"]),
        ("Edit", ["write", "apply_patch"]),
        ("MultiEdit", ["write", "apply_patch"]),
        ("Grep", ["grep"]),
        ("apply_patch", ["apply_patch"]),
    ],
)
async def test_denying_read_or_edit_binds_the_tools_like_them(rule, refused):
    calls = {
        "grep": {"pattern": "x"},
        "write": {"path": "a", "content": "x"},
        "apply_patch": {"input": "*** Begin Patch\n*** Add File: b\n+x\n*** End Patch"},
    }
    agent = Agent(ScriptedProvider(), plugins=["builtin_tools"], mode="auto", disallowed_tools=[rule])
    async with agent.session() as session:
        results = {name: await session.call_tool(name, arguments) for name, arguments in calls.items()}
    assert [name for name, result in results.items() if result.is_error] == refused
