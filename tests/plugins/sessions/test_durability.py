import asyncio
import json
import random
import resource
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest
from agent_core import Agent, branch_of, data_dir
from agent_core.testing import ScriptedProvider, call
from agent_plugin_sessions import SqliteStore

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


def test_processes_that_resume_one_conversation_each_keep_a_whole_branch(agent_cli, model_server, workspace):
    agent_cli.plugins = PLUGINS
    together = threading.Barrier(3)

    def script(request):
        messages = request.body["messages"]
        steps = sum(message["role"] == "tool" for message in messages)
        if not steps:
            together.wait(60)
        name = messages[-1 - 2 * steps]["content"]
        return call("find", pattern=f"{name}{steps}") if steps < 20 else f"{name} done"

    model_server.add("start", *[script] * 63)
    session_id = json.loads(agent_cli("-p", "begin", "-o", "json").stdout)["session_id"]
    processes = {name: agent_cli.start("-r", session_id, "-p", name) for name in "abc"}
    assert [process.communicate()[0] for process in processes.values()] == ["a done\n", "b done\n", "c done\n"]
    with closing(SqliteStore()) as store:
        entries = asyncio.run(store.load("local", session_id))
    ends = [entry for entry in entries if entry.kind == "message" and entry.data.text.endswith(" done")]
    assert len(ends) == 3
    for end in ends:
        messages = [entry.data for entry in branch_of(entries, end.id) if entry.kind == "message"]
        assert [message.role for message in messages[-41:]] == ["assistant", "tool"] * 20 + ["assistant"]
        assert {each.arguments["pattern"][0] for message in messages for each in message.calls} == {end.data.text[0]}
    assert_intact()
