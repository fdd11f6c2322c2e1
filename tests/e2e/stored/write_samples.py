"""Writes the samples in `2fbd3cc/`, by using that version as a person would, with a scripted model.

Run it from this repository's root, with the interpreter of an environment that has commit 2fbd3cc installed:

    OLD/.venv/bin/python -m tests.e2e.stored.write_samples
"""

import asyncio
import base64
import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from agent_core import Agent, Approval, ToolError, cache_dir, tool
from agent_core.testing import Reply, ScriptedServer, call
from agent_core.testing.system import AgentCommand

from tests.core.repl.helpers import ENTER, Terminal
from tests.e2e.stored import programs
from tests.e2e.stored.packing import SAMPLES, pack, placeholders, replaced, write
from tests.plugins.github_review.helpers import SECRET, TOKEN, Reviewer, fake_github
from tests.plugins.serve.helpers import Client, command

DOT = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
FLOW = """version: 1
state:
  topics: list
  notes: {reducer: append}
nodes:
  research: {agent: {instructions: Be exact.}, input: "Find out about {topic}", output: notes}
  review: {ask: "Save {notes}?", output: verdict}
  save: {tool: write, input: {path: found.txt, content: "Notes: {notes}"}}
edges:
  - {from: START, each: topics, as: topic, to: research}
  - [research, review]
  - {from: review, by: verdict, routes: {yes: save}, otherwise: END}
"""
EVALUATION = """version: 1
name: capitals
cases:
  - {id: norway, prompt: "Norway?", expect: {contains: Oslo}}
  - {id: peru, prompt: "Peru?", expect: {contains: Lima}}
"""
server = ScriptedServer()
cli = AgentCommand(server.url)
seen = {}  # what this version made of its own data, for today's to match


def agent(plugins, *arguments, replies=(), code=0, **options):
    server.add(*replies)
    cli.plugins = plugins.split()
    done = cli(*arguments, **options)
    assert done.returncode == code, (arguments, done.stdout, done.stderr)
    return done.stdout


async def conversation():
    started = asyncio.Event()

    @tool
    def jam() -> str:
        """Fail."""
        raise ToolError("The printer is jammed.")

    @tool
    async def hang() -> str:
        """Never return."""
        started.set()
        await asyncio.Event().wait()

    Path("dot.png").write_bytes(DOT)
    options = {"plugins": ["sessions", "compaction", "builtin_tools"], "tools": [jam, hang]}
    async with Agent(**options) as assistant, assistant.session("rich") as session:
        server.add("Tea is a drink. " * 200)
        await session.run("Tell me about tea, 茶")
        server.add("An abandoned answer.")
        await session.run("An abandoned question")
        await session.submit("/tree mark dead-end")
        await session.submit("/tree 1")
        server.add("Coffee is another.", "They spoke of tea and coffee.")
        await session.run("And coffee?")
        await session.submit("/compact")
        calls = [call("write", path="no.txt", content="no"), call("jam")]
        server.add(Reply("Let me try.", calls, reasoning="Two things to try."), "A red dot.", call("hang"))
        await session.run("What is this?", files=["dot.png"])
        running = asyncio.create_task(session.run("Wait for ever"))
        await asyncio.wait_for(started.wait(), 10)
        running.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await running
        await session.submit("/session rename Drinks")
    Path("dot.png").unlink()
    agent("sessions", "sessions", "export", "rich", "exported.jsonl")
    agent("sessions", "sessions", "search", "coffee")


async def pauses():
    server.add([call("look_up", order="17"), call("refund", order="17")])
    await programs.clerk(**programs.PAUSING).run("Refund order 17", id="approval")
    server.add(call("look_up", order="18"), call("refund", order="18"))
    await programs.team().run("Refund order 18", id="team")
    await programs.greeter().run("Hello", id="greeter")
    await programs.engine().as_agent().run("Settle order 19", id="planner")
    run = await programs.engine().run("Settle order 19")
    seen["run"] = {"id": run.id, "ledger": [[each.id, each.type, each.state, each.details] for each in run.ledger]}


async def replaced_file():
    write(Path("draft.txt"), "The only copy.\n")
    server.add(call("write", path="draft.txt", content="Rewritten.\n"), "Replaced.")
    await Agent(plugins=["sessions", "builtin_tools"], mode="edits").run("Replace the draft", id="replaced")


async def trusted_project():
    folder = Path.home() / "trusted"
    hook = {"hooks": [{"type": "command", "command": "sh .agent/hooks/note.sh"}]}
    write(folder / ".agent/hooks/note.sh", "echo ran > hook.log\n")
    write(folder / ".mcp.json", json.dumps({"mcpServers": {"files": {"command": "files-server", "disabled": True}}}))
    write(folder / ".agent/config.json", json.dumps({"hooks": {"UserPromptSubmit": [hook]}}))
    agent("", "trust", cwd=folder)
    agent("", "config", "set", "--project", "api_url", programs.PROJECT_URL, cwd=folder)
    agent("", "trust", "--base-url", "--mode", "edits", cwd=folder)
    server.add(call("bash", command="mkdir granted"), "Made.")
    await Agent(cwd=folder, plugins=["shell"], approver=lambda request: Approval(True, "always")).run("Make a folder")


def settings_and_project_state():
    agent("", "config", "set", "temp", "0.25")
    agent("", "config", "set", "disallowed_tools", "read(*.pem)")
    poet = call("create_agent_definition", name="poet", system_prompt="Speak in verse.", temperature=0.9)
    server.add(poet)
    cli.plugins = ["subagents"]
    with contextlib.closing(
        Terminal([*cli.argv, "--trust"], cli.environment({"TERM": "xterm-256color"}), columns=200)
    ) as terminal:
        terminal.idle()
        terminal.enter("/agent studio a poet")
        terminal.expect("/agent use poet")
        terminal.idle()
        terminal.send("/quit" + ENTER)
        terminal.exit_code()
    write(Path(".agent/agents/critic.json"), json.dumps({"format_version": 1, "system_prompt": "Find the faults."}))
    todos = [{"content": "Buy tea", "status": "completed"}, {"content": "Brew it", "status": "in_progress"}]
    note = call("create_note", name="brewing", content="Three minutes at 80 °C.")
    agent("todo notes", "-p", "Plan", replies=[[call("todo", todos=todos), note], "Planned."])
    agent("todo subagents", "--agent", "poet", "-p", "/todo add Find a rhyme")
    agent("memory", "-p", "/memory add Releases go out on Fridays.")
    agent("memory", "-p", "/memory add --user I prefer short answers.")


async def artifacts():
    from agent_core import ArtifactStore

    async with Agent(plugins=["artifacts"]).session("rich") as session:
        for name, data in (("report.md", b"first"), ("report.md", b"second"), ("user:dot.png", DOT)):
            await session.service(ArtifactStore).save(session, name, data)


def snapshots():
    write(Path("menu.txt"), "tea\n")
    write(Path("old.txt"), "stale\n")
    plugins, change = "sessions checkpoints shell", "echo coffee >> menu.txt; rm old.txt; echo fresh > new.txt"
    printed = agent(plugins, "-a", "-o", "json", "-p", "Change it", replies=[call("bash", command=change), "Changed."])
    seen["changed_files"] = json.loads(printed)["session_id"]
    agent(plugins, "-c", "-p", "/checkpoint create with-coffee")


def workflows_and_evaluations():
    write(Path("flow.yaml"), FLOW)
    run = ("workflow", "run", "flow.yaml", '{"topics": ["tea"]}', "--thread", "first")
    agent("workflows builtin_tools", *run, replies=["Tea is a leaf."], code=1)
    write(Path("capitals.yaml"), EVALUATION)
    agent(
        "evals", "eval", "run", "capitals.yaml", "-j", "1", "--json", "before.json", replies=["Oslo", "Cusco"], code=1
    )


def jobs():
    plugins = "durable builtin_tools"
    agent(plugins, "jobs", "submit", "Say hello", "--id", "done")
    agent(plugins, "jobs", "submit", "Write the changelog", "--id", "paused")
    replies = ["Hello.", call("write", path="changelog.txt", content="All new.")]
    agent(plugins, "worker", "--until-idle", "--concurrency", "1", replies=replies)
    agent(plugins, "jobs", "submit", "Count the cups", "--id", "queued", "-m", "counting-model")
    agent(plugins, "jobs", "schedule", "0 9 29 2 *", "Leap", "--name", "leap-day", "--timezone", "Europe/Paris")


async def learned_skills():
    from agent_plugin_evolution import Evolution

    skills = [
        {"name": name, "description": f"{what}.", "when_to_use": f"When asked to {what}.", "steps": steps}
        for name, what, steps in (
            ("cut-release", "Cut a release", ["Run `pytest -q`.", "Tag it with `git tag v1`."]),
            ("brew-tea", "Brew tea", ["Boil the water.", "Wait three minutes."]),
        )
    ]
    server.add("Done", "Done", json.dumps({"skills": skills, "skip_reason": None}))
    async with Agent(plugins=["evolution"]) as learner, learner.session() as session:
        await session.run("Cut a release")
        await session.run("No, run the tests first")
    agent("evolution skills", "evolve", "approve", "cut-release", "--note", "Matches our checklist")
    seen["revisions"] = {each.id: each.text for each in Evolution(learner).revisions()}


async def served_tasks():
    cli.plugins = ["sessions", "builtin_tools"]
    server.add("Served.", call("write", path="served.txt", content="By request."))
    with command(cli, "--ask", "write") as (_, url, token):
        async with Client(url, token) as client:
            seen["task"] = await client.send_task("Serve me")
        await programs.remote(url, token).run("Write it down", id="remote")
    seen["token"] = token


def webhook_deliveries(github):
    cli.plugins = ["github_review", "builtin_tools"]
    cli.env |= {"GITHUB_API_URL": github.url, "GITHUB_WEBHOOK_SECRET": SECRET, "GITHUB_TOKEN": TOKEN}
    server.add("Fine.")
    with Reviewer(cli, "github-review", "--addr", "127.0.0.1:0") as reviewer:
        reviewer.deliver(github.event(), "reviewed")
        reviewer.wait_for("Reviewed")


def mcp_sign_in(tracker):
    write(browser := Path.home() / "browser.py", "import sys, urllib.request as r; r.urlopen(sys.argv[1])")
    agent("mcp", "mcp", "add", "tracker", f"{tracker.url}/mcp", "--no-connect")
    agent("mcp", "mcp", "login", "tracker", env={"BROWSER": f"{sys.executable} {browser} %s"})


def caches():
    agent("mcp", "mcp", "add", "plain", "plain-server", env=programs.with_plain_server(Path.home()))
    write(Path("handbook/tokens.md"), "Tokens expire after an hour.\n")
    agent("rag", "rag", "index", env={"RAG_PATH": "handbook", "RAG_DENSE": "0"})
    agent("litellm compaction", "-m", "gpt-4o", "-p", "/context")


def installations():
    """The version's own functions stand in for a real installation and a real download."""
    from agent_plugin_local.cache import entry
    from agent_plugin_manage import record

    record.change({"agent-shout": ["-e", str(Path.home() / "shout")]})
    write(entry(cache_dir() / "models", "acme/tiny") / "model.gguf", "A stand-in for a model.\n")


async def main(home, github, tracker):
    snapshots()  # first, while the project is small
    for step in (conversation, pauses, replaced_file, trusted_project, artifacts, learned_skills, served_tasks):
        await step()
    settings_and_project_state()
    workflows_and_evaluations()
    jobs()
    webhook_deliveries(github)
    mcp_sign_in(tracker)
    caches()
    installations()

    shutil.rmtree(SAMPLES, ignore_errors=True)
    values = placeholders(home, MODEL_URL=server.url, TRACKER_URL=tracker.url, GITHUB_URL=github.url)
    pack(home, values)
    agent("sessions compaction", "-r", "rich", "-p", "Go on", replies=["Gladly."])
    seen["resumed"] = server.requests[-1].body["messages"][1:]
    text = json.dumps(seen, indent=1) + "\n"
    write(SAMPLES / "seen.json", replaced(text, [(value, name) for name, value in values.items()]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, server, programs.tracker_server() as tracker:
        (project := Path(scratch).resolve() / "home/project").mkdir(parents=True)
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(cli.env, PATH=path, HOME=str(project.parent), LANG="C.UTF-8", USER="ada")
        with contextlib.chdir(project), fake_github(Path(scratch) / "github") as github:
            asyncio.run(main(project.parent, github, tracker))
