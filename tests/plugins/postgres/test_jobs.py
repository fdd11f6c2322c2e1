"""Jobs on the shared database, and what workers and servers that stop do to them."""

import asyncio
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from agent_core import Agent, ConfigError, Conflict, tool
from agent_core.testing import ScriptedProvider, call
from agent_plugin_durable import Jobs, Worker, runner
from agent_plugin_sessions import Catalog
from dbos import DBOS

from tests.plugins.postgres.test_faults import cut_connections

FORMAT_1 = """
CREATE TABLE agent_format (version INTEGER PRIMARY KEY);
INSERT INTO agent_format VALUES (1);
CREATE TABLE agent_jobs (owner TEXT, id TEXT, queue TEXT, request JSON, created FLOAT8, status TEXT, leg INTEGER,
    attempts INTEGER, token TEXT, worker TEXT, answers JSON, outcome JSON, PRIMARY KEY (owner, id));
CREATE TABLE agent_entries (position BIGINT PRIMARY KEY, owner TEXT, session TEXT, id TEXT, entry TEXT);
CREATE TABLE agent_checkpoints (owner TEXT, thread TEXT, position INTEGER, record TEXT);
CREATE TABLE agent_workers (id TEXT PRIMARY KEY, queue TEXT, expires FLOAT8)
"""
# Fewer attempts than the real ten, each of which would start a process.
WORKER = """
import asyncio, os, sys
from agent_core import Agent
from agent_core.testing import Reply, ScriptedProvider
from agent_plugin_durable import Jobs, Worker, runner

async def kill():
    await asyncio.sleep(0.3)
    os._exit(9)

def model(request):
    if request.messages[0].text == "poison":
        killers.append(asyncio.ensure_future(kill()))
    return Reply("fine", delay=0.6)

runner.MOST_ATTEMPTS, killers = 3, []
with Jobs(sys.argv[1]) as jobs:
    asyncio.run(Worker(jobs, {"a": Agent(ScriptedProvider(model))}, lease=1, grace=0).run(until_idle=True))
"""


def echo(request):
    return request.messages[-1].text


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
async def test_a_database_of_format_1_opens_and_its_paused_job_goes_on(kind, url, workspace):
    if kind == "sqlite":
        url = f"sqlite:///{workspace}/jobs.db"
        with closing(sqlite3.connect("jobs.db")) as file:
            file.executescript("PRAGMA journal_mode = WAL; PRAGMA user_version = 1")
    url = url.replace("postgresql:", "postgresql+psycopg:")
    await asyncio.to_thread(DBOS.migrate, url)
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    with engine.begin() as old:
        for statement in FORMAT_1.split(";"):
            old.exec_driver_sql(statement)
        for table, rows in json.loads((Path(__file__).parents[1] / "durable/format_1.json").read_text()).items():
            old.execute(sa.text(f"INSERT INTO {table} VALUES (:{', :'.join(rows[0])})"), rows)

    pay = tool(lambda amount: f"Paid {amount}", name="pay", needs_approval=True)
    first, second = await asyncio.gather(*(asyncio.to_thread(Jobs, url) for _ in range(2)))
    with first, second as jobs:
        await jobs.approve("bill")
        await Worker(jobs, {"clerk": Agent(ScriptedProvider(echo), tools=[pay])}, grace=0).run(until_idle=True)
        said = [message.text for message in await jobs.messages("bill")]
        assert said == ["Pay the plumber", "", "Seven.", "", "Paid 7", "Paid 7"]
        assert await jobs.checkpointer.load("local", "thread") == [(0, '{"n": 1}')]
        assert Catalog(jobs.store).search("plumber")[0].conversation.project == "/project"
    assert "agent_entries" not in sa.inspect(engine).get_table_names()


async def test_a_job_is_a_conversation_like_any_other_with_one_writer(url, monkeypatch):
    async def intrude() -> str:
        with pytest.raises(Conflict):
            await person.run("Me too", id="job")
        return "alone"

    monkeypatch.setenv("AGENT_DATABASE_URL", url)
    person = Agent(ScriptedProvider(echo), plugins=["postgres"])
    await person.run("Hello", id="chat")
    with Jobs() as jobs:
        with pytest.raises(ConfigError, match="A conversation has the id chat"):
            await jobs.submit("Work", job_id="chat")
        cut_connections(url)
        await jobs.submit("Work", target="a", job_id="job")
        agent = Agent(ScriptedProvider([call("intrude"), echo]), tools=[intrude])
        await Worker(jobs, {"a": agent}, grace=0).run(until_idle=True)
        assert (await jobs.get("job")).text == "alone"
    assert [each.id for each in Catalog.of(person).recent()] == ["job", "chat"]


async def test_a_job_whose_conversation_was_deleted_does_not_start_again():
    pay = tool(lambda: "Paid", name="pay", needs_approval=True)
    with Jobs("jobs.db") as jobs:
        async with Worker(jobs, {"a": Agent(ScriptedProvider([call("pay")]), tools=[pay])}, grace=0):
            await jobs.wait((await jobs.submit("Pay", target="a", job_id="job")).id)
            Catalog(jobs.store).remove("job")
            await jobs.approve("job")
            assert "was deleted" in (await jobs.wait("job")).error


async def test_waiting_outlasts_a_restart_of_the_database(postgres, url):
    with Jobs(url) as jobs:
        waiting = asyncio.ensure_future(jobs.wait((await jobs.submit("Work", job_id="job")).id))
        await asyncio.to_thread(postgres.stop)
        await asyncio.wait([waiting], timeout=0.5)
        await asyncio.to_thread(postgres.start)
        await jobs.cancel("job")
        assert (await waiting).status == "cancelled"


async def test_clean_stops_are_not_held_against_a_job(monkeypatch):
    @tool(idempotent=True)
    async def work() -> str:
        starts.put_nowait(None)
        await may_end.wait()
        return "done"

    monkeypatch.setattr(runner, "MOST_ATTEMPTS", 1)
    starts, may_end = asyncio.Queue(), asyncio.Event()
    targets = {"a": Agent(ScriptedProvider([call("work"), echo]), tools=[work])}
    with Jobs("jobs.db") as jobs:
        await jobs.submit("Work", target="a", job_id="job")
        async with Worker(jobs, targets, grace=0):
            await starts.get()
        may_end.set()
        await Worker(jobs, targets, grace=0).run(until_idle=True)
        assert (await jobs.get("job")).text == "done"


@pytest.mark.alone
async def test_a_job_that_kills_its_workers_fails_alone(url):
    with Jobs(url) as jobs:
        for prompt in ("one", "poison", "two"):
            await jobs.submit(prompt, target="a", job_id=prompt)
        while await (await asyncio.create_subprocess_exec(sys.executable, "-c", WORKER, url)).wait() == 9:
            pass
        outcomes = {job.id: job.text or job.error for job in await jobs.recent()}
    assert "lost its worker 3 times" in outcomes.pop("poison")
    assert outcomes == {"one": "fine", "two": "fine"}
