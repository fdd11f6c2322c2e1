import asyncio
import json
import random
import resource
import shutil
import sqlite3
import threading
from contextlib import closing, suppress

import pytest
from agent_core import Agent, Conflict, cancel_and_wait, data_dir, pause_for_approval, tool
from agent_core.testing import Reply, ScriptedProvider, ScriptedUI, call
from agent_plugin_sessions import SqliteStore, fork

from tests.plugins.sessions.helpers import PLUGINS, kill_and_resume


def assert_intact():
    with closing(sqlite3.connect(data_dir() / "sessions.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("seed", range(4))
def test_a_killed_run_resumes_with_every_finished_step(workspace, seed):
    kill_and_resume(workspace, random.Random(seed).uniform(0, 0.2))
    assert_intact()


def test_a_full_disk_stops_the_run_and_later_turns_survive(agent_cli, model_server):
    agent_cli.plugins = PLUGINS
    model_server.add("one", "x" * 2_000_000, "three", "four")
    agent_cli("-p", "first")

    def limit_files():  # writes past the limit fail half-way, as on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    full = agent_cli("-c", "-p", "second", preexec_fn=limit_files)
    assert full.returncode == 1 and "free space" in full.stderr and "Traceback" not in full.stderr
    agent_cli("-c", "-p", "third")
    agent_cli("-c", "-p", "fourth")
    said = " ".join(message["content"] for message in model_server.requests[-1].body["messages"][1:])
    assert said.split() == ["first", "one", "second", "third", "three", "fourth"]
    assert_intact()


async def test_half_a_record_at_the_end_costs_only_that_record(workspace):
    model = ScriptedProvider(lambda request: "ok")
    async with Agent(model, plugins=["sessions"]) as agent, agent.session("torn") as session:
        await session.run("first")
        await session.run("second")
        shutil.copytree(data_dir(), workspace / "crashed", ignore=shutil.ignore_patterns("*-shm"))
    log = workspace / "crashed/sessions.db-wal"
    log.write_bytes(log.read_bytes()[:-2000])
    for prompt in ("third", "fourth"):
        with closing(SqliteStore(workspace / "crashed/sessions.db")) as store:
            await Agent(model, store=store).run(prompt, id="torn")
    assert [each.text for each in model.requests[-1].messages] == ["first", "ok", "second", "third", "ok", "fourth"]


def start_slow_turn(agent_cli, model_server):
    """Returns the process, once it is waiting for the model."""
    agent_cli.plugins = PLUGINS
    asked = threading.Event()
    model_server.add("start", lambda request: asked.set() or Reply("never", delay=60))
    agent_cli("-p", "begin")
    process = agent_cli.start("-c", "-p", "slow")
    assert asked.wait(60)
    return process


def test_another_process_is_refused_until_the_writer_is_killed(agent_cli, model_server):
    process = start_slow_turn(agent_cli, model_server)
    refused, kept = agent_cli("-c", "-p", "second"), agent_cli("sessions", "rm", "begin")
    process.kill()
    process.communicate()
    assert refused.returncode == 1 and "is busy" in refused.stderr and "Traceback" not in refused.stderr
    assert "is busy" in kept.stderr
    model_server.add("three")
    assert agent_cli("-c", "-p", "third").stdout == "three\n"
    assert "second" not in json.dumps(model_server.requests[-1].body["messages"][1:])
    assert_intact()


@pytest.mark.parametrize("agrees", [True, False])
async def test_a_person_is_offered_a_fork_of_a_busy_conversation(agrees):
    model, ui = ScriptedProvider([call("pay"), "forked"]), ScriptedUI(agrees)
    pay = tool(lambda: "paid", name="pay", needs_approval=True)
    async with Agent(model, plugins=["sessions"], tools=[pay], approver=pause_for_approval) as agent:
        await agent.run("first", id="chat")
        async with agent.session("chat") as other, other.log.writing(), agent.session("chat", ui=ui) as session:
            with suppress(Conflict):
                await session.run("second")
            assert (session.id != "chat") is agrees and "fork" in ui.questions[0]
        async with agent.session("chat") as original:
            assert original.pending
    assert len(model.requests) == (2 if agrees else 1)


async def test_a_fork_leaves_a_pending_approval_with_the_original():
    pay = tool(lambda: "paid", name="pay", needs_approval=True)
    agent = Agent(ScriptedProvider([call("pay")]), plugins=["sessions"], tools=[pay], approver=pause_for_approval)
    async with agent, agent.session() as session:
        await session.run("Pay")
        await session.switch(await fork(session))
        assert not session.pending and not session.log.unanswered


async def test_a_locked_file_holds_up_only_the_run_that_writes():
    async with Agent(ScriptedProvider(lambda request: "ok"), plugins=["sessions"]) as agent:
        await agent.run("first", id="chat")
        with closing(sqlite3.connect(data_dir() / "sessions.db", isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            cancelled, patient = (asyncio.create_task(agent.run("next", id=id)) for id in ("new", "chat"))
            await asyncio.sleep(0.2)
            await cancel_and_wait(cancelled)
            assert cancelled.cancelled() and not patient.done()
        assert (await patient).text == "ok"
