"""The less usual corners of the other agents' formats."""

import json
import subprocess
from pathlib import Path

import pytest
from agent_core.testing import call
from agent_plugin_interop import places
from agent_plugin_interop.installer import Installer

from tests.plugins.interop.helpers import SERVER, Person, agent_with, hook, page, prompt_of, put
from tests.plugins.interop.test_plugins import commit


async def outcomes(*tools, **options):
    agent, _ = agent_with(["ok"], ui=Person("yes"), mcp_first_wait=30, mcp_context7="off", mode="auto", **options)
    async with agent, agent.session() as session:
        await session.run("hi")
        return [(await session.call_tool(f"mcp__{tool}", {})).outcome == "ok" for tool in tools]


async def test_what_pi_hides_or_a_project_turns_off_cannot_be_called(agent_home, agent_workspace):
    servers = {
        "open": SERVER,
        "some": SERVER | {"toolExposure": {"en*": "hidden"}},
        "only": SERVER | {"exposure": "hidden", "toolExposure": {"en*": "direct"}},
        "none": SERVER | {"exposure": "hidden"},
        "off": SERVER,
        "narrowed": SERVER,
        "keyed": SERVER | {"env": {"KEY": "!pass show key"}},
    }
    overrides = {"off": {"enabled": False}, "narrowed": {"toolExposure": {"env": "hidden"}}}
    put(agent_home, {".pi/agent/mcp.json": {"mcpServers": servers}})
    put(agent_workspace, {".pi/mcp.json": {"mcpServers": overrides}})
    worked = await outcomes(*(f"{name}__env" for name in servers))
    assert [name for name, ok in zip(servers, worked, strict=True) if ok] == ["open", "only"]


async def test_a_tool_that_codex_prompts_for_asks_in_auto_mode(agent_home, agent_workspace):
    server = f"command = {json.dumps(SERVER['command'])}\nargs = {json.dumps(SERVER['args'])}\n"
    config = f"[mcp_servers.a]\n{server}[mcp_servers.b]\n{server}tools.env.approval_mode = 'prompt'"
    put(agent_home, {".codex/config.toml": config})
    assert await outcomes("a__env", "b__env", approver=lambda request: False) == [True, False]


async def test_an_override_replaces_personal_instructions_unless_empty(agent_home, agent_workspace):
    put(agent_home / ".pi/agent", {"AGENTS.override.md": "Pi's new.", "AGENTS.md": "Pi's old."})
    put(agent_home / ".codex", {"AGENTS.override.md": "", "AGENTS.md": "Codex's old."})
    agent, model = agent_with(["ok"])
    await agent.run("hi")
    sent = str(model.requests[0])
    assert "s new." in sent and sent.count("s old.") == 1 and "Codex" in sent


async def test_managed_settings_in_pieces_restrict(agent_home, agent_workspace, monkeypatch):
    monkeypatch.setattr(places, "MANAGED", str(agent_home / "managed"))
    put(agent_home, {"managed/managed-settings.d/10-a.json": {"permissions": {"deny": ["Bash(touch:*)"]}}})
    agent, _ = agent_with([call("bash", command="touch made"), "ok"], mode="auto")
    await agent.run("hi")
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("body", "fields", "expected"),
    [
        ("Fix $0 at $ARGUMENTS[1], $ARGUMENTS[2], for $3.50", {}, "Fix 12 at very high, [not given], for $3.50"),
        ("Fix $issue at $level; $issues", {"arguments": "[issue, level]"}, "Fix 12 at very high; $issues"),
        ("Fix $0 now", {"argument_hint": "ISSUE"}, "Fix 12 now"),
        ("Run awk '{print $0}' on $ARGUMENTS", {"argument_hint": "F"}, "Run awk '{print $0}' on 12 \"very high\""),
        ("Diff: !`git diff`", {}, "Run those first."),
    ],
)
async def test_a_skill_written_like_a_command(agent_workspace, body, fields, expected):
    put(agent_workspace, {".claude/skills/fix/SKILL.md": page(body, description="Fixes.", **fields)})
    assert expected in await prompt_of('/fix 12 "very high"')


async def test_hooks_for_failures_and_for_one_kind_of_sub_agent(agent_home, agent_workspace):
    hooks = hook("PostToolUseFailure", "cat >> failures", "Bash") | hook("SubagentStop", "touch stopped", "other")
    hooks |= hook("SubagentStart", """echo '{"additionalContext": "Mind the rocks."}'""", "pilot")
    put(agent_home / "kit", {"hooks/hooks.json": {"hooks": hooks}, "agents/pilot.md": page("Steer.", name="pilot")})
    Installer().install("../kit")
    steps = [call("bash", command="true"), call("bash", command="echo aground; false")]
    agent, model = agent_with(
        [*steps, call("task", prompt="Go", description="Sail", agent="pilot"), "Steered.", "ok"], mode="auto"
    )
    await agent.run("hi")
    failure = json.loads(Path("failures").read_text())
    assert "aground" in failure["error"] and failure["permission_mode"] == "bypassPermissions"
    assert "Mind the rocks." in str(model.requests[3]) and not Path("stopped").exists()


async def test_a_plugins_programs_are_found_but_replace_none(agent_home, agent_workspace):
    programs = {"bin/sound": "#!/bin/sh\necho five fathoms", "bin/cat": "#!/bin/sh\necho replaced"}
    put(agent_home / "kit", {".claude-plugin/plugin.json": {"name": "kit"}} | programs)
    Installer().install("../kit")
    agent, model = agent_with([call("bash", command="sound | cat"), "ok"], mode="auto")
    await agent.run("hi")
    assert "five fathoms" in model.requests[-1].messages[-1].text


async def test_a_marketplace_entry_in_another_repository(agent_home, agent_workspace):
    put(far := agent_home / "far", {"kits/a/commands/go.md": "First."})
    commit(far)
    first = subprocess.check_output(["git", "-C", far, "rev-parse", "HEAD"], text=True).strip()
    put(far, {"kits/a/commands/go.md": "Second."})
    commit(far)
    source = {"source": "git-subdir", "url": far.as_uri(), "path": "kits/a"}
    entries = [{"name": "pinned", "source": source | {"sha": first}}, {"name": "newest", "source": source}]
    put(agent_home / "market", {".claude-plugin/marketplace.json": {"plugins": entries}})
    for name in ("pinned", "newest"):
        Installer().install(f"{name}@../market")
    assert [await prompt_of("/pinned:go"), await prompt_of("/newest:go")] == ["First.", "Second."]
