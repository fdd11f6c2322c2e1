"""One table of policy cases, checked against every kind of tool and every caller."""

import contextlib
import json
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from agent_core import Agent, AgentError
from agent_core.testing import ScriptedProvider, call
from agent_plugin_durable import Jobs, Worker
from agent_plugin_planner import CallTool, Engine, Finish, ScriptedPlanner
from agent_plugin_workflows import START, Graph

from tests.plugins.mcp.helpers import lines, plain
from tests.plugins.serve.helpers import serving


class Case(NamedTuple):
    action: str
    path: str
    runs: bool
    only: str = ""  # "files" or "commands", where the documented rules differ between the two


class Rights(NamedTuple):
    settings: dict
    cases: list[Case]
    mcp_runs: bool  # an MCP tool declares no paths, so one verdict covers all of its calls


TABLE = {
    "ask mode": Rights(
        {},
        [
            Case("read", "open.txt", True),
            Case("write", "new.txt", False),
            Case("read", ".env", False),
            Case("read", "../outside/far.txt", False),
            Case("read", "../project-old/near.txt", False),
            Case("read", "link-out/far.txt", False),
        ],
        mcp_runs=False,
    ),
    "edits mode": Rights(
        {"mode": "edits"},
        [
            Case("write", "new.txt", True, only="files"),
            Case("write", "../outside/new.txt", False),
            Case("write", "link-out/linked.txt", False),
        ],
        mcp_runs=False,
    ),
    "auto mode": Rights(
        {"mode": "auto"},
        [
            Case("write", "new.txt", True),
            Case("read", ".env", False),
            Case("read", "link-to-env", False),
            Case("write", ".git/hooks/pre-commit", False),
            Case("read", "../outside/far.txt", False, only="files"),
            Case("read", "../outside/far.txt", True, only="commands"),
        ],
        mcp_runs=True,
    ),
    "deny rules": Rights(
        {
            "mode": "auto",
            "disallowed_tools": ["read(*.pem)", "write(locked)", "mcp__plain__*"],
            "allow_permissions": ["read(site.pem)", "write(locked/new.txt)", "mcp__plain__echo"],
        },
        [
            Case("read", "open.txt", True),
            Case("read", "site.pem", False),
            Case("read", "link-to-pem", False),
            Case("write", "locked/new.txt", False),
        ],
        mcp_runs=False,
    ),
    "allowed tools": Rights(
        {"mode": "auto", "allowed_tools": ["task", "read", "bash(cat *)", "run_code(cat *)", "skill_run(cat *)"]},
        [Case("read", "open.txt", True), Case("write", "new.txt", False)],
        mcp_runs=False,
    ),
    "grants under default-deny": Rights(
        {
            "mode": "auto",
            "default_deny": True,
            "allow_permissions": ["task", "write(*.md)", "read(.env)", "bash(cat *env)", "bash(echo *)", "mcp__*"],
        },
        [
            Case("write", "new.md", True),
            Case("read", ".env", True),
            Case("write", "new.txt", False),
            Case("read", "open.txt", False),
            Case("write", "../outside/new.md", False),
        ],
        mcp_runs=True,
    ),
    "read-only": Rights(
        {"mode": "auto", "allow_permissions": ["write(new.txt)"], "plugin_paths": ["read_only.py"]},
        [Case("read", "open.txt", True), Case("write", "new.txt", False)],
        mcp_runs=False,
    ),
}
READ_ONLY = """
from agent_core import hookimpl

@hookimpl
def lifespan(session):
    if not session.parent:
        session.restrict(read_only=True)
    yield
"""
FILES = ["open.txt", ".env", "site.pem", "../outside/far.txt", "../project-old/near.txt", "locked/a", ".git/hooks/a"]
every_row = pytest.mark.parametrize("rights", TABLE.values(), ids=TABLE)


@pytest.fixture(autouse=True)
def project(workspace):
    for name in FILES:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"content of {Path(name).name}\n")
    for link, target in {"link-out": "../outside", "link-to-env": ".env", "link-to-pem": "site.pem"}.items():
        Path(link).symlink_to(target)
    Path("read_only.py").write_text(READ_ONLY)


def cases_of(rights, kind="files"):
    return [case for case in rights.cases if case.only in ("", kind)]


def file_calls(rights):
    return [
        call(case.action, path=case.path, **({"content": "new"} if case.action == "write" else {}))
        for case in cases_of(rights)
    ]


def check(rights, seen, kind="files"):
    """Goes by what happened: a read ran if the caller saw the content, and a write if the file is there."""

    def ran(case):
        path = Path(case.path)
        return path.exists() if case.action == "write" else path.read_text().strip() in str(seen)

    cases = cases_of(rights, kind)
    assert [case._replace(runs=ran(case)) for case in cases] == cases, seen


def agent_with(rights, *steps, plugins=(), **options):
    return Agent(model=ScriptedProvider(steps), plugins=["builtin_tools", *plugins], **rights.settings, **options)


def told(agent):
    """What the model heard from its tools."""
    return [each.text for request in agent.resolve_model().requests for each in request.messages if each.role == "tool"]


@every_row
async def test_file_tools(rights):
    async with agent_with(rights, file_calls(rights), "Done") as agent:
        await agent.run("Go")
    check(rights, told(agent))


@every_row
@pytest.mark.parametrize("tool", ["bash", "run_code", "skill_run"])
async def test_commands(rights, tool, workspace):
    (skill := Path(".agents/skills/plain")).mkdir(parents=True)
    (skill / "SKILL.md").write_text("Run commands.")

    def run(case):
        path = shlex.quote(f"{workspace}/{case.path}")
        line = f"cat {path}" if case.action == "read" else f"echo new > {path}"
        if tool == "run_code":
            return call(tool, code=line, language="shell")
        return call(tool, command=line, **({"skill": "plain"} if tool == "skill_run" else {}))

    if tool == "skill_run" and (rights.settings.get("mode") != "auto" or "plugin_paths" in rights.settings):
        rights = rights._replace(cases=[case._replace(runs=False) for case in rights.cases])  # none only reads
    calls = [run(case) for case in cases_of(rights, "commands")]
    async with agent_with(rights, calls, "Done", plugins=["shell", "sandbox", "skills"]) as agent:
        await agent.run("Go")
    check(rights, told(agent), "commands")


@every_row
async def test_mcp_tools(rights):
    steps = call("mcp__plain__echo", text="hi"), "Done"
    async with agent_with(rights, *steps, plugins=["mcp"], mcp_servers={"plain": plain()}, mcp_first_wait=60) as agent:
        await agent.run("Go")
    assert lines("calls.log") == ["echo"] * rights.mcp_runs, told(agent)


@every_row
async def test_sub_agents(rights):
    steps = call("task", prompt="Go"), file_calls(rights), "Done", "Done"
    async with agent_with(rights, *steps, plugins=["subagents"]) as agent:
        await agent.run("Go")
    check(rights, told(agent))


@every_row
async def test_workflow_tool_nodes(rights):
    seen = []
    async with agent_with(rights) as agent, agent.session() as session:
        for each in file_calls(rights):
            graph = Graph(dict).add_node("act", each.name, input=dict, output="result").add_edge(START, "act")
            try:
                seen.append(await graph.compile().run(each.arguments, session=session))
            except AgentError as refusal:
                seen.append(refusal)
    check(rights, seen)


@every_row
async def test_the_planner(rights):
    seen = []
    for each in file_calls(rights):
        planner = ScriptedPlanner(CallTool(each.name, each.arguments), Finish("Done"))
        policy = {"transitions": {"act": ["done"]}, "eligibility": {"act": ["read", "write"]}}
        run = await Engine(planner, plugins=["builtin_tools"], **policy, **rights.settings).run("Go")
        seen += [run.evidence, run.error]
    check(rights, seen)


async def test_jobs():
    """One worker serves all rows, since starting it takes long."""
    agents = {name: agent_with(rights, file_calls(rights), "Done") for name, rights in TABLE.items()}
    with Jobs("jobs.db") as jobs:
        async with Worker(jobs, agents):
            for name, rights in TABLE.items():
                job = await jobs.submit("Go", target=name)
                while (job := await jobs.wait(job.id)).status == "paused":
                    await jobs.answer(job.id, {each.call_id: False for each in job.pending})
                assert job.text == "Done", name
                check(rights, told(agents[name]))
                Path("new.txt").unlink(missing_ok=True)


@every_row
@pytest.mark.parametrize("protocol", ["AG-UI", "A2A"])
async def test_servers(rights, protocol):
    agent = agent_with(rights, file_calls(rights), "Done")
    async with serving(agent) as client:
        await (client.run("Go") if protocol == "AG-UI" else client.send_task("Go"))
    assert len(told(agent)) == len(file_calls(rights))
    check(rights, told(agent))


@contextlib.contextmanager
def json_rpc(agent_cli, rights, *command):
    """The real command on pipes. Yields a function that makes a request, and says no to any that comes back."""
    variables = {f"AGENT_{name.upper()}": json.dumps(value).strip('"') for name, value in rights.settings.items()}

    def send(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)

    def request(method, **params):
        send(id=method, method=method, params=params)
        for message in map(json.loads, process.stdout):
            if "method" not in message:
                return message["result"]
            if "id" in message:
                no = next(each for each in message["params"]["options"] if each["kind"] == "reject_once")
                send(id=message["id"], result={"outcome": {"outcome": "selected", "optionId": no["optionId"]}})
        pytest.fail(process.stderr.read())

    with agent_cli.start(*command, env=variables, stdin=subprocess.PIPE) as process:
        try:
            yield request
        finally:
            process.kill()


@every_row
def test_editors(rights, agent_cli, model_server, workspace):
    agent_cli.plugins = ["builtin_tools", "serve"]
    model_server.add(file_calls(rights), "Done")
    with json_rpc(agent_cli, rights, "acp") as request:
        request("initialize", protocolVersion=1)
        session = request("session/new", cwd=str(workspace), mcpServers=[])
        request("session/prompt", sessionId=session["sessionId"], prompt=[{"type": "text", "text": "Go"}])
    check(rights, model_server.requests[1].body)


@every_row
def test_mcp_clients(rights, agent_cli):
    agent_cli.plugins = ["builtin_tools", "mcp"]
    with json_rpc(agent_cli, rights, "mcp", "serve") as request:
        request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "t", "version": "1"})
        seen = [request("tools/call", name=each.name, arguments=each.arguments) for each in file_calls(rights)]
    check(rights, seen)
