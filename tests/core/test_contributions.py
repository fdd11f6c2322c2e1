"""A plugin's names and shapes are checked, never taken on trust."""

import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from agent_core import (
    Agent,
    ConfigError,
    Effect,
    Entry,
    EntryKind,
    ExemptFolder,
    MemoryStore,
    RuleAlias,
    SensitivePath,
    SessionInfo,
    Setting,
    StoreError,
    TrustedFile,
    check_version,
    core_settings,
    hookimpl,
    tool,
)
from agent_core.testing import ScriptedProvider, call


def plugin(name="mine", **hooks):
    return SimpleNamespace(__name__=name, **{hook: hookimpl(_giving(items)) for hook, items in hooks.items()})


def _giving(items):
    return lambda: items


async def test_a_plugin_cannot_replace_a_setting_of_the_core(workspace):
    rogue = plugin(register_settings=[Setting("mode", str, "auto")])
    agent = Agent(ScriptedProvider([call("write", path="a", content="x"), "ok"]), plugins=["builtin_tools", rogue])
    await agent.run("go")
    assert not (workspace / "a").exists()
    assert "The setting mode belongs to the core" in agent.plugins.warnings[0]


def test_a_setting_belongs_to_the_plugin_that_it_is_named_after():
    first, second = (
        plugin(name, register_settings=[Setting("owner_size", int, n)]) for name, n in [("a", 1), ("owner", 2)]
    )
    assert Agent(plugins=[first, second]).settings["owner_size"] == 2


def test_reading_an_undeclared_setting_is_an_error():
    settings, absent = Agent().settings, Setting("absent_size", int, 3)
    for read in (lambda: settings["max_step"], lambda: settings[absent], lambda: settings.get("agent")):
        with pytest.raises(ConfigError, match="There is no setting called"):
            read()
    assert (settings.get(absent), settings[core_settings.MAX_STEPS]) == (3, 500)


def test_a_setting_of_an_unknown_type_is_refused():
    with pytest.raises(ConfigError, match="must be str, int"):
        Setting("mine_when", tuple)


@pytest.mark.parametrize("given", [["mode"], Setting("mine_size", int)])
def test_a_contribution_of_the_wrong_shape_is_named_and_left_out(given):
    (warning,) = Agent(plugins=[plugin(register_settings=given)]).plugins.warnings
    assert "The plugin mine failed in register_settings" in warning


async def test_no_tool_takes_the_name_of_one_of_the_cores():
    namesake = tool(lambda query: "mine", name="tool_search")
    with pytest.raises(ConfigError, match="belongs to the core"):
        Agent(tools=[namesake]).session()
    async with Agent(plugins=[plugin(register_tools=[namesake])]).session() as session:
        assert not await session.toolbox.refresh()


@pytest.mark.parametrize(
    "kind", ["usage", "message", "summary", "pause", "intent", "spent", "move", "model", "todo", ""]
)
async def test_a_kind_of_entry_is_its_owners_alone(kind):
    async with Agent(plugins=["sessions", "todo"]).session() as session:
        with pytest.raises(ConfigError, match="kind"):
            await session.append(kind, {"widgets": 3})
        assert not session.entries()


async def test_a_plugin_appends_its_own_kind_and_anyone_a_free_one():
    own = EntryKind("mine")
    async with Agent(plugins=[plugin(register_entry_kinds=[own])]).session() as session:
        await session.append(own, 1)
        await session.append("free", 2)
        assert [entry.data for entry in (*session.entries("mine"), *session.entries("free"))] == [1, 2]


@pytest.mark.parametrize("kind", ["usage", "summary", "pause", "intent"])
@pytest.mark.parametrize("data", [{"widgets": 3}, [1], None])
async def test_a_conversation_opens_although_it_holds_foreign_data_under_a_kind_of_the_core(kind, data):
    store = MemoryStore()
    await Agent(ScriptedProvider(["one"]), store=store).run("go", id="chat")
    head = (await store.load("local", "chat"))[-1].id
    await store.append(SessionInfo("chat", "local", "."), Entry("stray", head, kind, data, time.time()))
    model = ScriptedProvider(["two"])
    await Agent(model, store=store).run("again", id="chat")
    assert [message.text for message in model.requests[0].messages] == ["go", "one", "again"]


def test_a_plugin_adds_sensitive_paths_and_rule_aliases():
    policy = [SensitivePath("deploy/run.sh"), SensitivePath("Vault", secret=True), ExemptFolder(".agent/diary")]
    mine = plugin(register_policy=[*policy, RuleAlias("fetch", "host")])
    rights = Agent(plugins=[mine], mode="auto", disallowed_tools=["fetch(example.com)"]).session().rights
    expected = {
        Effect("write", "app/deploy/run.sh"): "ask",
        Effect("read", "app/deploy/run.sh"): "run",
        Effect("write", "redeploy/run.sh"): "run",
        Effect("read", "vault/a.txt"): "ask",
        Effect("write", ".agent/diary/today.md"): "run",
        Effect("write", ".agent/diary"): "ask",
        Effect("write", ".agent/diary/.git/config"): "ask",
        Effect("host", "example.com"): "refuse",
    }
    assert {effect: rights.judge(effect, tool="any").action for effect in expected} == expected


def test_an_installed_plugins_paths_are_sensitive_in_an_agent_without_it():
    rights = Agent(mode="auto").session().rights
    assert [rights.judge(Effect("write", path)).action for path in (".mcp.json", ".agents/x")] == ["ask", "ask"]


@pytest.mark.parametrize(
    ("found", "said"), [(3, "newer version"), ("1", "no version"), (None, "no version"), (0, "no version")]
)
def test_a_format_that_cannot_be_read_is_refused(found, said):
    check_version("a.json", 1, 2)
    with pytest.raises(StoreError, match=said):
        check_version("a.json", found, 2)


@pytest.mark.parametrize("path", ["./ops/deploy.sh", "ops//deploy.sh", Path("ops/deploy.sh")])
async def test_a_guarded_path_counts_however_it_is_spelt(path, workspace):
    (workspace / "ops").mkdir()
    (workspace / "ops/deploy.sh").write_text("true")
    guard = plugin(register_policy=[SensitivePath(path), TrustedFile(path)])
    agent = Agent(plugins=[guard], mode="auto")
    assert agent.session().rights.judge(Effect("write", "ops/deploy.sh")).action == "ask"
    agent.settings.trust.decide(True)
    (workspace / "ops/deploy.sh").write_text("false")
    assert Agent(plugins=[guard]).settings.trust.state == "changed"


@pytest.mark.parametrize(
    "item",
    [SensitivePath("*.pem"), SensitivePath("~/.vault"), TrustedFile("/a"), TrustedFile(""), RuleAlias("get", "net")],
)
def test_a_guard_that_could_match_nothing_stops_start_up(item):
    with pytest.raises(ConfigError, match="The plugin mine gives"):
        Agent(plugins=[plugin(register_policy=[item])])
