import json
import subprocess
import sys
from pathlib import Path

import pytest
from agent_core import ConfigError, config_dir, data_dir
from agent_core.testing import call, require_program
from agent_plugin_interop.installer import Installer

from tests.plugins.interop.helpers import PLUGINS, SERVER, Person, agent_with, hook, page, prompt_of, put

KIT = {
    ".claude-plugin/plugin.json": {"name": "ship-kit", "version": "1.0.0"},
    "commands/ship.md": "Ship $ARGUMENTS by @${CLAUDE_PLUGIN_ROOT}/notes.txt",
    "notes.txt": "Tide tables.",
    "agents/pilot.md": page("Steer.", name="pilot", description="Steers."),
    "skills/knots/SKILL.md": page("Tie.", description="Knots."),
    "hooks/hooks.json": {"hooks": hook("PreToolUse", '"${CLAUDE_PLUGIN_ROOT}/guard.sh"', "Bash")},
    "guard.sh": "#!/bin/sh\necho aground >&2; exit 2",
    ".mcp.json": {"port": SERVER},
}


def commit(folder):
    git = [require_program("git"), "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "a"]):
        subprocess.run([*git, *words], check=True)


async def test_every_part_of_an_installed_plugin_works(agent_home, agent_workspace):
    put(agent_home / "kit", KIT)
    Installer().install("../kit")
    steps = [call("bash", command="true"), call("mcp__plugin_ship-kit_port__echo", text="ahoy")]
    steps += [call("skill_load", skill="ship-kit:knots"), call("task", prompt="Go", agent="pilot"), "Steered.", "ok"]
    agent, model = agent_with(steps, mode="auto")
    async with agent, agent.session() as session:
        await session.submit("/ship-kit:ship tea")
    said = [each.text for each in model.requests[-1].messages if each.role == "tool"]
    assert all(text in each for text, each in zip(("aground", "ahoy", "Tie.", "Steered."), said, strict=True))
    assert "Tide tables." in await prompt_of("/ship tea")


async def test_a_command_may_run_its_plugins_own_script(agent_home, agent_workspace):
    body = '```!\n"${CLAUDE_PLUGIN_ROOT}/go.sh" $ARGUMENTS\n```'
    command = page(body, allowed_tools='["Bash(${CLAUDE_PLUGIN_ROOT}/go.sh:*)"]')
    put(agent_home / "kit", {"commands/go.md": command, "go.sh": "#!/bin/sh\ntouch $1"})
    Installer().install("../kit")
    await prompt_of("/go made")
    assert Path("made").exists()


async def test_a_short_name_must_be_unambiguous(agent_home, agent_workspace):
    for name in ("one", "two"):
        put(agent_home / name, {"commands/go.md": f"Go {name}."})
        Installer().install(f"../{name}")
    assert await prompt_of("/two:go") == "Go two."
    with pytest.raises(ConfigError, match="no command /go"):
        await prompt_of("/go")


def test_install_from_a_marketplace_then_list_update_and_uninstall(agent_cli, agent_home):
    agent_cli.plugins = PLUGINS
    entries = [{"name": "ship-kit", "source": "./kit"}, {"name": "other", "source": "./other"}]
    put(market := agent_home / "market", {".claude-plugin/marketplace.json": {"plugins": entries}})
    put(market / "kit", KIT)
    commit(market)
    assert "It lists: ship-kit, other" in agent_cli("plugins", "install", market.as_uri()).stderr
    assert "1 command (ship)" in agent_cli("plugins", "install", f"ship-kit@{market.as_uri()}").stdout

    put(market / "kit", {".claude-plugin/plugin.json": {"name": "ship-kit", "version": "2.0.0"}})
    commit(market)
    assert "Updated ship-kit 2.0.0" in agent_cli("plugins", "update").stdout
    agent_cli("plugins", "disable", "ship-kit")
    row = ["ship-kit", "2.0.0", "Claude", "Code", "disabled"]
    assert row in map(str.split, agent_cli("plugins", "list").stdout.splitlines())
    assert agent_cli("plugins", "uninstall", "ship-kit").returncode == 0
    assert not list(data_dir().glob("claude-plugins/[!.]*"))


@pytest.mark.parametrize(
    "change",
    [
        {".claude-plugin/plugin.json": {"name": "../up"}},
        {".claude-plugin/plugin.json": "{"},
        {".claude-plugin/plugin.json": {"name": "ship-kit", "hooks": "../hooks.json"}},
        {"hooks/hooks.json": "{"},
    ],
)
async def test_a_broken_update_keeps_the_installed_copy(agent_home, agent_workspace, change):
    put(agent_home / "kit", {name: KIT[name] for name in (".claude-plugin/plugin.json", "commands/ship.md")})
    Installer().install("../kit")
    put(agent_home / "kit", change)
    with pytest.raises(ConfigError):
        Installer().update("ship_kit")
    assert (await prompt_of("/ship tea")).startswith("Ship tea")


def test_a_link_out_of_the_plugin_is_not_copied(agent_home, agent_workspace):
    put(agent_home, {"kit/commands/a.md": "A.", "diary.md": "Private."})
    (agent_home / "kit/commands/b.md").symlink_to(agent_home / "diary.md")
    (agent_home / "kit/commands/loop").symlink_to(agent_home / "kit")
    assert Installer().install("../kit") == "kit with 1 command (a)"


async def test_plugins_that_claude_code_installed_are_read_in_place(agent_home, agent_workspace):
    put(root := agent_home / ".claude/plugins/cache/market/ship-kit/1.0.0", KIT)
    record = {"version": 2, "plugins": {"ship-kit@market": [{"scope": "user", "installPath": str(root)}]}}
    settings = {"enabledPlugins": {"ship-kit@market": True}}
    put(agent_home / ".claude", {"plugins/installed_plugins.json": record, "settings.json": settings})
    person = Person("no")
    assert "Tide tables." in await prompt_of("/ship tea", ui=person, mcp_context7="off")
    assert "guard.sh" in person.shown[0]


PIGO = f"""#!{sys.executable} -S
import json, sys
for line in sys.stdin:
    print(line, end="", file=open("heard.jsonl", "a"))
    request = json.loads(line)
    method, params = request["method"], request["params"]
    if method == "initialize":
        schema = {{"type": "object", "properties": {{"text": {{"type": "string"}}}}}}
        result = {{"name": "loud", "tools": [{{"name": "shout", "description": "Shout.", "schema": schema}}],
                  "commands": [{{"name": "greet"}}], "events": ["tool_execution_end"]}}
    elif method == "tools/call":
        result = {{"content": params["arguments"]["text"].upper()}}
    elif method == "commands/call":
        result = {{"prompt": "Greet " + params["arguments"]}}
    else:
        continue
    print("noise", json.dumps({{"jsonrpc": "2.0", "id": request["id"], "result": result}}), sep="\\n", flush=True)
"""


@pytest.mark.parametrize("name", ["loud", "loud.py"])
async def test_an_executable_gives_tools_and_commands(agent_workspace, name):
    put(config_dir() / "plugins", {name: PIGO, "broken": "#!/bin/sh\necho no licence >&2; exit 3"})
    agent, model = agent_with([call("shout"), call("shout", text="hi"), "ok"], mode="auto")
    async with agent, agent.session() as session:
        await session.submit("/greet Ada")
        assert "no licence" in "".join(agent.plugins.warnings)
    prompt, *_ = messages = model.requests[-1].messages
    crashed, shouted = (each.text for each in messages if each.role == "tool")
    assert prompt.text == "Greet Ada" and "exit code 1" in crashed and shouted == "HI"
    *_, event, last = map(json.loads, Path("heard.jsonl").read_text().splitlines())
    assert event["params"]["data"]["toolName"] == "shout" and last["method"] == "shutdown"


def test_the_doctor_starts_nothing_and_names_a_file_that_cannot_be_used(agent_cli, agent_home):
    agent_cli.plugins = PLUGINS
    put(config_dir() / "plugins", {"loud": PIGO})
    server = {"command": "touch", "args": [str(agent_home / "started")]}
    put(agent_home, {".claude.json": {"mcpServers": {"a": server}}, ".claude/agents/empty.md": page("", name="empty")})
    agent_cli("interop", "allow")
    assert "empty.md is left out" in agent_cli("doctor").stdout
    assert not Path("heard.jsonl").exists() and not (agent_home / "started").exists()


def test_what_is_no_claude_code_plugin_is_left_to_the_package_installer(agent_workspace):
    put(agent_workspace, {"evals/agents/a.md": "A.", "lib/pyproject.toml": "", "lib/agents/a.md": "A."})
    targets = ["evals", "./lib", (agent_workspace / "lib").as_uri(), "acme>=1", "rag[dense]"]
    assert not any(map(Installer().install, targets))
