"""Conversations that 2fbd3cc stored, paused ones included, open whole and go on."""

import json
import re
from pathlib import Path

import pytest
from agent_core import Agent
from agent_core.testing import call, require_program

from tests.e2e.helpers import last_text
from tests.e2e.stored import programs
from tests.e2e.stored.packing import rebuild_git_index
from tests.plugins.serve.helpers import Client, command


def lines_of(name):
    return [json.loads(line) for line in Path(name).read_text(encoding="utf-8").splitlines()]


def effects():
    """What has run since the samples were unpacked."""
    log = Path("effects.log")
    return log.read_text().splitlines() if log.exists() else []


def assert_holds(new, old):
    """Today's form may have more fields than the old one, but loses and changes none."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == old


async def answer(agent, conversation, reply=True):
    async with agent, agent.session(conversation) as session:
        (pending,) = session.pending
        return await session.resume({pending.call_id: reply})


def test_the_model_is_sent_the_same_history(agent, model_server, seen):
    model_server.add("Gladly.")
    assert agent("sessions compaction", "-r", "Drinks", "-p", "Go on") == "Gladly.\n"
    sent = model_server.requests[0].body["messages"][1:]
    assert sent == seen["resumed"]
    assert all(part in str(sent) for part in ("They spoke of tea", "data:image/png", "no.txt", "jammed", "hang"))


def test_every_entry_of_every_branch_is_there(agent):
    agent("sessions", "sessions", "export", "rich", "today.jsonl")
    (header, *entries), (_, *old_entries) = lines_of("today.jsonl"), lines_of("exported.jsonl")
    assert header["title"] == "Drinks"
    assert_holds(entries, old_entries)
    tree = agent("sessions", "-r", "rich", "-p", "/tree")
    assert all(part in tree for part in ("An abandoned question", "dead-end", "And coffee?"))
    assert "Drinks" in agent("sessions", "sessions", "search", "abandoned")


def test_an_export_is_imported(agent, model_server, seen, tmp_path):
    elsewhere = {"XDG_DATA_HOME": str(tmp_path)}
    agent("sessions", "sessions", "import", "exported.jsonl", env=elsewhere)
    model_server.add("Gladly.")
    agent("sessions compaction", "-r", "Drinks", "-p", "Go on", env=elsewhere)
    assert model_server.requests[0].body["messages"][1:] == seen["resumed"]


async def test_the_copy_of_a_replaced_file_can_still_be_read(model_server):
    def read_the_copy(request):
        return call("read", path=re.search(r"\S+/spill/\S+", request.body["messages"][3]["content"])[0])

    model_server.add(read_the_copy, last_text)
    async with Agent(plugins=["sessions", "builtin_tools"]) as agent:
        assert "The only copy." in (await agent.run("Get it back", id="replaced")).text


def test_snapshots_undo_a_turn_and_restore_a_name(agent, agent_home, seen):
    require_program("git")
    rebuild_git_index(agent_home)

    def files_after(line):
        agent("sessions checkpoints", "-r", seen["changed_files"], "-p", line)
        return {name: Path(name).read_text() for name in ("menu.txt", "old.txt", "new.txt") if Path(name).exists()}

    assert files_after("/undo") == {"menu.txt": "tea\n", "old.txt": "stale\n"}
    assert files_after("/checkpoint restore with-coffee") == {"menu.txt": "tea\ncoffee\n", "new.txt": "fresh\n"}


@pytest.mark.parametrize("approved", [True, False])
async def test_a_paused_approval_is_answered(model_server, approved):
    model_server.add(last_text)
    result = await answer(programs.clerk(**programs.PAUSING), "approval", approved or "Too late")
    assert ("Refunded 17" if approved else "Too late") in result.text
    assert "Order 17 was paid" in str(model_server.requests[0].body)
    assert effects() == (["refund 17"] if approved else [])


async def test_a_paused_team_resumes_inside_its_member(model_server):
    model_server.add(last_text)
    assert "REFUNDED 18" in (await answer(programs.team(), "team")).text
    assert all(part in str(model_server.requests[0].body) for part in ("Stamped: Refund order 18", "18 was paid"))
    assert effects() == ["refund 18"]


async def test_an_interrupted_workflow_agent_resumes():
    assert (await answer(programs.greeter(), "greeter", "Ada")).text == "Welcome, Ada"
    assert effects() == []


async def test_a_paused_planner_agent_resumes():
    assert (await answer(programs.engine().as_agent(), "planner", "now")).status == "paused"
    assert (await answer(programs.engine().as_agent(), "planner")).text == "Order 19 is settled"
    assert effects() == ["refund 19"]


async def test_a_planners_ledger_is_read_back_and_its_run_resumes(seen):
    async with programs.engine() as engine:
        run = await engine.get(seen["run"]["id"])
        assert_holds([[each.id, each.type, each.state, each.details] for each in run.ledger], seen["run"]["ledger"])
        await engine.resume(run.id, "now")
        run = await engine.resume(run.id, True)
    assert (run.status, run.spent, effects()) == ("completed", {"tool_calls": 2}, ["refund 19"])


async def test_the_server_keeps_its_token_and_tasks_and_a_paused_remote_agent_resumes(agent_cli, model_server, seen):
    agent_cli.plugins = ["sessions", "builtin_tools"]
    model_server.add("Written.")
    with command(agent_cli, "--ask", "write") as (_, url, token):
        assert token == seen["token"]
        async with Client(url, token) as client:
            assert await client.rpc("GetTask", id=seen["task"]["id"]) == seen["task"]
        assert (await answer(programs.remote(url, token), "remote")).text == "Written."
    assert Path("served.txt").read_text() == "By request."
