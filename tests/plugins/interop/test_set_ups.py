import json
import shutil
from pathlib import Path

import pytest
from agent_core import Effect
from agent_core.testing import call

from tests.plugins.interop.helpers import PLUGINS, SERVER, Person, agent_with, hook, page, prompt_of, put


def snapshot(*roots):
    return {path: path.read_bytes() for root in roots for path in root.rglob("*") if path.is_file()}


def test_a_home_and_repository_set_up_only_for_claude_code(agent_cli, model_server, agent_home, agent_workspace):
    put(
        agent_home,
        {
            ".claude/CLAUDE.md": "Sign as Ada.",
            ".claude/skills/haiku/SKILL.md": page("Count in ${CLAUDE_SKILL_DIR}.", name="haiku", description="Poems."),
            ".claude/settings.json": {"hooks": hook("PostToolUse", "cat >> seen.jsonl", "Skill"), "model": "opus"},
            ".claude.json": {"mcpServers": {"shop": SERVER}},
        },
    )
    put(
        agent_workspace,
        {
            "README.md": "A shop.",
            "plan.txt": "Hidden plan.",
            ".claude/rules/tone.md": "Be kind.",
            ".claude/commands/git/push.md": page(
                "Push $ARGUMENTS: !`echo clean` @README.md", allowed_tools="Bash(echo:*)"
            ),
            ".claude/agents/critic.md": page("Find fault.", name="critic", description="Harsh.", tools="Read, Glob"),
            ".claude/settings.json": '{"permissions": {"deny": ["Read(./plan.txt)", "PowerShell"], // ours\n'
            '"allow": ["mcp__shop", "Skill"],}}',
        },
    )
    theirs = snapshot(agent_home / ".claude", agent_workspace / ".claude")
    agent_cli.plugins = PLUGINS
    assert "PostToolUse hook: cat >> seen.jsonl" in agent_cli("interop", "allow").stdout
    agent_cli("trust")
    model_server.add(
        call("skill_load", skill="haiku"),
        call("read", path="plan.txt"),
        call("mcp__shop__echo", text="hat"),
        call("task", prompt="Look", agent="critic"),
        "Faulty.",
        "Done.",
    )
    result = agent_cli("-p", "/git:push main")

    assert result.stdout == "Done.\n" and "Using the text and restrictions in .claude, ~/.claude" in result.stderr
    system, prompt, *rest = model_server.requests[-1].body["messages"]
    assert all(text in system["content"] for text in ("Sign as Ada.", "Be kind.", "haiku", "critic: Harsh."))
    assert prompt["content"].startswith("Push main: clean") and "A shop." in prompt["content"]
    skill, denied, echoed, report = (each["content"] for each in rest if each["role"] == "tool")
    assert f"Count in {agent_home}/.claude/skills/haiku." in skill
    assert "deny rule" in denied and "hat" in echoed and "Faulty." in report
    assert "Find fault." in model_server.requests[-2].body["messages"][0]["content"]
    assert json.loads(Path("seen.jsonl").read_text())["tool_name"] == "Skill"
    assert snapshot(agent_home / ".claude", agent_workspace / ".claude") == theirs

    doctor = agent_cli("doctor")
    assert "1 command (git:push)" in doctor.stdout and "not taken: the settings model" in doctor.stdout
    assert "PowerShell: there is no such tool here" in doctor.stdout
    assert "Using the text" not in doctor.stderr


SETTINGS = {
    "permissions": {"deny": ["Bash(git push:*)"], "allow": ["Write"]},
    "hooks": hook("UserPromptSubmit", "touch hooked"),
}


async def what_holds(**options):
    """Whether the deny rule, the grant and the hook do."""
    Path("hooked").unlink(missing_ok=True)
    agent, _ = agent_with(["ok"], **options)
    async with agent, agent.session() as session:
        await session.run("hi")
        denied = session.rights.judge(Effect("command", "git push x"), tool="bash").action == "refuse"
        granted = session.rights.judge(Effect("write", "a.txt"), tool="write").action == "run"
    return denied, granted, Path("hooked").exists()


async def test_the_users_code_and_grants_need_one_yes(agent_home, agent_workspace):
    put(agent_home, {".claude/settings.json": SETTINGS})
    assert await what_holds(trust=True) == (True, False, False)
    person = Person("yes")
    assert await what_holds(ui=person) == await what_holds(ui=person) == (True, True, True)
    assert person.asked == 1 and "touch hooked" in person.shown[0]
    assert await what_holds(terminal=False) == (True, False, True)
    assert await what_holds(interop=False) == (False, False, False)

    put(agent_home, {".claude/settings.json": SETTINGS | {"hooks": hook("UserPromptSubmit", "touch hooked other")}})
    person = Person("no")
    assert await what_holds(ui=person) == await what_holds(ui=person) == (True, True, False)
    assert person.asked == 1


async def test_a_projects_code_and_grants_need_trust_in_them_as_they_are(agent_workspace):
    put(agent_workspace, {".claude/settings.local.json": SETTINGS})
    assert await what_holds(ui=Person("yes")) == (True, False, False)
    agent_with()[0].settings.trust.decide(True)
    assert await what_holds() == (True, True, True)
    put(agent_workspace, {".claude/settings.local.json": SETTINGS | {"env": {"A": "1"}}})
    assert await what_holds() == (True, False, False)


def test_only_a_command_that_grants_concerns_trust(agent_workspace):
    agent_with()[0].settings.trust.decide(True)
    put(agent_workspace, {".claude/commands/a.md": "Plain."})
    assert agent_with()[0].settings.trust.state == "trusted"
    put(agent_workspace, {".claude/commands/b.md": page("Run.", allowed_tools="Bash")})
    assert agent_with()[0].settings.trust.state == "changed"


async def test_an_untrusted_project_cannot_switch_off_the_users_hooks(agent_home, agent_workspace):
    put(agent_home, {".claude/settings.json": SETTINGS, "project/.claude/settings.json": {"disableAllHooks": True}})
    assert (await what_holds(ui=Person("yes")))[2]
    assert not (await what_holds(trust=True))[2]


@pytest.mark.parametrize(
    ("kind", "rule", "tool", "arguments"),
    [
        ("deny", "Edit", "write", {"path": "docs/a.md", "content": "a"}),
        ("deny", "Edit(/docs/**)", "write", {"path": "docs/a.md", "content": "a"}),
        ("deny", "MultiEdit(*.md)", "write", {"path": "docs/a.md", "content": "a"}),
        ("deny", "Agent(critic)", "task", {"prompt": "Look", "agent": "Critic"}),
        ("deny", "Skill(deploy *)", "skill_load", {"skill": "deploy"}),
        ("ask", "Bash(touch:*)", "bash", {"command": "true && touch a"}),
        ("ask", "Write", "write", {"path": "a.md", "content": "a"}),
    ],
)
async def test_restrictions_hold_at_once_and_in_auto_mode(agent_workspace, kind, rule, tool, arguments):
    put(agent_workspace, {".claude/settings.json": {"permissions": {kind: [rule]}}})
    agent, _ = agent_with(mode="auto")
    async with agent, agent.session() as session:
        assert (await session.call_tool(tool, arguments)).outcome == "refused"
        assert (await session.call_tool("bash", {"command": "true"})).outcome == "ok"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{"permissions": ', "settings.json cannot be read"),
        ({"permissions": {"deny": ["Bash(rm"]}}, "does not hold"),
        ({"permissions": {"deny": [7]}}, "must be text"),
        ({"permissions": ["Bash"]}, "must be an object"),
        ({"permissions": {"defaultMode": "plan"}}, "plan_mode"),
        ({"sandbox": {"enabled": True}}, "sandbox is not used"),
        ({"hooks": hook("PermissionRequest", "true")}, "never run"),
        ({"hooks": hook("PreToolUse", "true", "(")}, "never runs"),
    ],
)
async def test_what_cannot_be_honoured_is_said_and_stops_nothing(agent_workspace, content, said):
    put(agent_workspace, {".claude/settings.json": content})
    agent, _ = agent_with(["ok"], trust=True)
    assert (await agent.run("hi")).text == "ok"
    assert said in "\n".join(agent.plugins.warnings)


async def test_a_rule_with_paths_waits_for_them(agent_workspace):
    rule = '---\npaths:\n  - "src/**/*.{ts,tsx}"\n---\nNo any.'
    put(agent_workspace, {".claude/rules/web/types.md": rule, "a.ts": "", "src/a.tsx": ""})
    agent, model = agent_with([call("read", path="a.ts"), call("read", path="src/a.tsx"), "ok"])
    await agent.run("hi")
    assert ["No any." in str(each) for each in model.requests] == [False, False, True]


async def test_our_own_files_win_a_clash(agent_home, agent_workspace):
    put(agent_home, {".config/agent/prompts/fix.md": "Ours.", "project/.claude/commands/fix.md": "Theirs."})
    assert await prompt_of("/fix") == "Ours."


@pytest.mark.parametrize(
    ("file", "body", "line", "expected"),
    [
        (".claude/commands/a.md", "$1 then $2", "/a x y", "x then y"),
        (".claude/commands/a.md", "$0 then $1, $ARGUMENTS[1]", "/a x y", "x then y, y"),
        (".claude/commands/a.md", "Say $ARGUMENTS", '/a "x y" !`touch b`', 'Say "x y" !`touch b`'),
        (".claude/commands/a.md", page("$issue, $HOME", arguments="[issue]"), "/a 7", "7, $HOME"),
        (".claude/commands/web/a.md", "Deep.", "/a", "Deep."),
        (".codex/prompts/a.md", "$FILE costs $$ five", '/prompts:a FILE="a b"', "a b costs $ five"),
        (".pi/agent/prompts/a.md", "${@:2}", "/a x y z", "y z"),
    ],
)
async def test_each_agents_placeholders(agent_home, agent_workspace, file, body, line, expected):
    put(agent_home, {file: body})
    assert await prompt_of(line, mode="auto") == expected


async def test_a_commands_shell_lines_and_files_pass_the_gate(agent_home, agent_workspace):
    command = page("!`touch made` @.env", allowed_tools="Bash(touch:*)")
    put(agent_workspace, {".claude/commands/a.md": command, ".env": "A=swordfish"})
    prompt = await prompt_of("/a")
    assert "was not run" in prompt and "swordfish" not in prompt and not Path("made").exists()
    await prompt_of("/a", trust=True)
    assert Path("made").exists()


async def test_a_projects_links_lead_nowhere_outside(agent_home, agent_workspace):
    put(agent_home, {"private/a.md": "Diary.", "private/s/SKILL.md": page("Diary.", description="Diary.")})
    (agent_workspace / ".claude").mkdir()
    for name in ("commands", "agents", "rules", "skills"):
        (agent_workspace / ".claude" / name).symlink_to(agent_home / "private")
    agent, model = agent_with(["ok"])
    async with agent, agent.session() as session:
        await session.run("hi")
        assert "a" not in await session.commands()
    assert "Diary" not in str(model.requests[0])


async def test_codex_and_pi(agent_home, agent_workspace):
    server = f"[mcp_servers.shop]\ncommand = {json.dumps(SERVER['command'])}\nargs = {json.dumps(SERVER['args'])}\n"
    put(
        agent_home,
        {
            ".codex/AGENTS.md": "From codex.",
            ".codex/config.toml": server + 'enabled_tools = ["echo", "env"]\ndisabled_tools = ["env"]',
            ".codex/rules/default.rules": 'prefix_rule(pattern=["git", ["push", "gc"]], decision="forbidden")',
            ".codex/skills/sums/SKILL.md": page("Add.", description="Adds up."),
            ".pi/agent/AGENTS.md": "From pi.",
            ".pi/agent/mcp.json": {"mcpServers": {"bank": SERVER}},
        },
    )
    shutil.copytree(agent_home / ".codex/skills/sums", agent_workspace / ".pi/skills/totals")
    agent, model = agent_with(["ok"], ui=Person("yes"), mcp_first_wait=30, mcp_context7="off")
    async with agent, agent.session() as session:
        await session.run("hi")
        assert [name for name in session.toolbox.known if "shop" in name] == ["mcp__shop__echo"]
        assert "mcp__bank__env" in session.toolbox.known
        assert (await session.call_tool("bash", {"command": "git gc"}, approved=True)).outcome == "refused"
    assert all(text in str(model.requests[0]) for text in ("From codex.", "From pi.", "sums", "totals"))


@pytest.mark.parametrize(
    ("header", "kept", "lost"),
    [
        ("permission: {bash: deny}", "write", "bash"),
        ("permission:\n  edit: deny\n  bash:\n    'git push *': deny", "bash", "write"),
        ("tools: ['read', 'search/usages', 'github/*', 'ms-python.python/install']", "grep", "bash"),
    ],
)
async def test_agent_files_of_other_programs_limit_tools(agent_workspace, header, kept, lost):
    put(agent_workspace, {".agent/agents/a.md": f"---\n{header}\n---\nWork."})
    agent, model = agent_with(["ok"], active_agent="a")
    await agent.run("hi")
    offered = [each.name for each in model.requests[0].tools]
    assert kept in offered and lost not in offered
