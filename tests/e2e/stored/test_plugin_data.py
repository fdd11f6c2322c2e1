"""What the plugins of 2fbd3cc stored opens whole, and their caches break nothing."""

import json
import re
from pathlib import Path

from agent_core import Agent, ArtifactStore
from agent_core.testing import call, require_program
from agent_plugin_evolution import Evolution

from tests.e2e.helpers import last_text
from tests.e2e.stored.programs import with_plain_server
from tests.plugins.github_review.helpers import SECRET, TOKEN, Reviewer


def test_the_todo_list_keeps_its_items_and_ids(agent):
    """2fbd3cc kept one list for all named agents, so what was added as `poet` is in it too."""
    agent("todo", "-p", "/todo add Pour it")
    listed = agent("todo", "-p", "/todo").splitlines()
    assert listed == ["[x] 1. Buy tea", "[>] 2. Brew it", "[ ] 3. Find a rhyme", "[ ] 4. Pour it"]


def test_a_named_agent_still_has_the_todos_that_it_wrote(agent):
    assert "3. Find a rhyme" in agent("todo subagents", "--trust", "--agent", "poet", "-p", "/todo")


def test_notes_and_memories_reach_the_model(agent, model_server, tmp_path):
    model_server.add(call("memory_search", query="release"), last_text)
    assert "Releases go out on Fridays." in agent("notes memory", "-p", "When?")
    system = model_server.requests[0].body["messages"][0]["content"]
    assert all(part in system for part in ("Three minutes at 80 °C.", "on Fridays.", "I prefer short answers."))
    elsewhere = agent("memory", "-p", "/memory", cwd=tmp_path)
    assert "short answers" in elsewhere and "Fridays" not in elsewhere


async def test_artifacts_keep_every_version():
    async with Agent(plugins=["artifacts"]) as agent, agent.session("rich") as session:
        store = session.service(ArtifactStore)
        assert [(await store.load(session, "report.md", version))[0] for version in (0, 1)] == [b"first", b"second"]
        image, media_type = await store.load(session, "user:dot.png", 0)
        assert (image[:4], len(image), media_type) == (b"\x89PNG", 70, "image/png")
        assert await store.save(session, "report.md", b"third") == 2


def test_a_yaml_workflows_thread_resumes(agent, model_server):
    agent("workflows builtin_tools", "workflow", "resume", "flow.yaml", "first", "--answer", "yes", "-a")
    assert "Tea is a leaf." in Path("found.txt").read_text() and model_server.requests == []


def test_an_evaluation_set_runs_and_its_report_is_compared(agent, model_server):
    model_server.add("Oslo", "Lima")
    agent("evals", "eval", "run", "capitals.yaml", "-j", "1", "--json", "after.json")
    compared = agent("evals", "eval", "compare", "before.json", "after.json")
    assert "peru" in compared and "norway" not in compared


def test_queued_and_paused_jobs_finish(agent, model_server):
    def reply(request):
        return f"{request.body['model']}: {request.body['messages'][1]['content']}"

    model_server.add(reply, reply)
    plugins = "durable builtin_tools"
    agent(plugins, "jobs", "approve", "paused")
    agent(plugins, "worker", "--until-idle")
    assert Path("changelog.txt").read_text() == "All new."
    listed = agent(plugins, "jobs", "list", "-o", "json")
    assert {job["id"]: (job["status"], job["text"]) for job in json.loads(listed)} == {
        "done": ("done", "Hello."),
        "paused": ("done", "scripted: Write the changelog"),
        "queued": ("done", "counting-model: Count the cups"),
    }
    assert re.search(r"leap-day.*0 9 29 2 \*", agent(plugins, "jobs", "schedule"))


async def test_learned_skills_keep_their_revisions_and_log(agent, model_server, seen):
    model_server.add(call("skill_load", skill="cut-release"), last_text)
    assert "git tag v1" in agent("evolution skills", "-p", "Release")
    assert "Matches our checklist" in agent("evolution skills", "evolve", "log")
    async with Agent(plugins=["evolution"]) as learner:
        evolution = Evolution(learner)
        assert {each.id: each.text for each in evolution.revisions()} == seen["revisions"]
        (waiting,) = evolution.revisions("pending_approval")
        assert "Boil the water." in waiting.text


def test_a_webhook_delivery_is_still_known(agent_cli, model_server, tracker):
    require_program("git")
    agent_cli.plugins = ["github_review", "builtin_tools"]
    agent_cli.env |= {"GITHUB_API_URL": tracker.url, "GITHUB_WEBHOOK_SECRET": SECRET, "GITHUB_TOKEN": TOKEN}
    repository = {"full_name": "acme/app", "clone_url": f"{tracker.url}/acme/app/.git"}
    event = {"action": "ready_for_review", "repository": repository, "pull_request": {"number": 7, "title": "Again"}}
    with Reviewer(agent_cli, "github-review", "--addr", "127.0.0.1:0") as reviewer:
        assert reviewer.deliver(json.dumps(event).encode(), "reviewed") == 202
    assert model_server.requests == []


def test_a_document_index_is_searched(agent):
    found = agent("rag", "rag", "search", "expire", env={"RAG_PATH": "handbook", "RAG_DENSE": "0"})
    assert "tokens.md" in found and "Tokens expire after an hour." in found


def test_cached_mcp_tools_are_called(agent, agent_home, model_server):
    model_server.add(call("mcp__plain__echo", text="ping"), last_text)
    env = with_plain_server(agent_home) | {"AGENT_MCP_DISABLED": "tracker"}
    assert "ping" in agent("mcp", "-a", "-p", "Echo", env=env)


def test_a_cached_window_is_right(agent):
    assert "128,000" in agent("litellm compaction", "-m", "gpt-4o", "-p", "/context")


def test_a_local_model_is_found_with_no_download(agent_cli, tracker):
    """The sample is no real model, so the proof is that this very file fails to load."""
    agent_cli.plugins = ["local"]
    done = agent_cli("-m", "local/acme/tiny", "-p", "Hi", env={"HF_ENDPOINT": tracker.url})
    assert "acme--tiny/model.gguf" in done.stderr
