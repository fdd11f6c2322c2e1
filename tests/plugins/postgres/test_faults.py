import asyncio
import signal
import subprocess
import sys
from contextlib import closing

import pytest
from agent_core import Agent, ConfigError, Conflict, Entry, SessionInfo, StoreError, new_id
from agent_core.testing import ScriptedProvider, call
from agent_plugin_postgres import Postgres, PostgresStore, Unreachable

INFO = SessionInfo("chat", "ann", "/project")
HOLDER = """
import asyncio, sys
from agent_core import Conflict, Entry, SessionInfo
from agent_plugin_postgres import PostgresStore

async def main():
    writer = await PostgresStore(sys.argv[1], lease=float(sys.argv[2])).open_writer(SessionInfo("chat", "ann", "/"))
    input("holding\\n")
    try:
        await writer.append(Entry("late", None, "note", None, 1.0))
    except Conflict:
        print("refused")

asyncio.run(main())
"""


def entry():
    return Entry(new_id(), None, "note", None, 1.0)


def holder(url, lease):
    argv = [sys.executable, "-c", HOLDER, url, str(lease)]
    process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "holding\n"
    return process


async def once_free(store):
    async with asyncio.timeout(30):
        while True:
            try:
                return await store.open_writer(INFO)
            except Conflict:
                await asyncio.sleep(0.05)


def cut_connections(url):
    with closing(Postgres(url)) as db:
        others = "datname = current_database() AND pid != pg_backend_pid()"
        db.rows(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")


async def test_a_killed_writer_frees_its_conversation_long_before_its_lease_ends(url):
    with holder(url, 3600) as process, closing(PostgresStore(url)) as store:
        with pytest.raises(Conflict):
            await store.open_writer(INFO)
        process.kill()
        await once_free(store)


async def test_a_writer_keeps_its_lease_until_it_freezes_and_then_has_no_say(url):
    with holder(url, 1.5) as process, closing(PostgresStore(url)) as store:
        await asyncio.sleep(2)
        with pytest.raises(Conflict):
            await store.open_writer(INFO)
        process.send_signal(signal.SIGSTOP)
        try:
            await once_free(store)
        finally:
            process.send_signal(signal.SIGCONT)
        assert process.communicate("\n")[0] == "refused\n"
        assert not await store.load("ann", "chat")


async def test_a_turn_outlasts_a_restart_of_the_server_and_keeps_its_conversation(postgres, url):
    async def outage() -> str:
        await asyncio.to_thread(postgres.stop)
        await asyncio.to_thread(postgres.start)
        with closing(PostgresStore(url)) as rival, pytest.raises(Conflict):
            await rival.open_writer(INFO)
        await asyncio.to_thread(postgres.stop)
        restart.append(asyncio.ensure_future(asyncio.to_thread(postgres.start)))
        return "survived"

    restart, model = [], ScriptedProvider([call("outage"), lambda request: request.messages[-1].text])
    async with Agent(model, tools=[outage], plugins=["postgres"], database_url=url) as agent:
        result = await agent.run("go", id="chat", user="ann")
    await asyncio.gather(*restart)
    assert result.text == "survived"


async def test_stale_connections_fail_nothing_and_grant_no_lease_twice(url):
    with closing(PostgresStore(url)) as store, closing(PostgresStore(url)) as rival:
        await (await store.open_writer(INFO)).close()
        cut_connections(url)
        assert store.db.rows("SELECT '?', ?::int", (1,)) == [("?", 1)]
        cut_connections(url)
        writer = await store.open_writer(INFO)
        with pytest.raises(Conflict):
            await rival.open_writer(INFO)
        await writer.append(entry())
        assert len(await rival.load("ann", "chat")) == 1


async def test_a_cancel_leaves_no_doubt_whether_an_entry_was_stored(url):
    async def write():
        while True:
            await writer.append(added := entry())
            known.append(added)

    with closing(PostgresStore(url)) as store:
        writer, known = await store.open_writer(INFO), []
        for _ in range(10):
            task = asyncio.create_task(write())
            await asyncio.sleep(0.005)
            task.cancel()
            await asyncio.wait([task])
            assert task.cancelled()
        assert await store.load("ann", "chat") == known


async def test_notifications_go_on_after_a_lost_connection(url):
    with closing(Postgres(url)) as db:
        async with db.listen("news; of 'all' kinds") as texts:
            with pytest.raises(ZeroDivisionError), db.transaction():
                db.notify("news; of 'all' kinds", "undone")
                raise ZeroDivisionError
            db.notify("news; of 'all' kinds", "one")
            assert await anext(texts) == "one"
            cut_connections(url)
            assert await anext(texts) == ""
            db.notify("news; of 'all' kinds", "two")
            assert await anext(texts) == "two"


async def test_migrations_run_once_among_rivals_and_a_newer_format_is_refused(url):
    def migrate(*steps):
        with closing(Postgres(url)) as db:
            db.migrate("pins", steps)
            return db.rows("SELECT * FROM pins")

    first, second = "CREATE TABLE pins (n INT); INSERT INTO pins VALUES (1)", "UPDATE pins SET n = n + 1"
    assert await asyncio.gather(*(asyncio.to_thread(migrate, first) for _ in range(6))) == [[(1,)]] * 6
    with pytest.raises(StoreError, match="nonsense"):
        migrate(first, second, "nonsense")
    assert migrate(first, second) == [(2,)]
    with pytest.raises(StoreError, match="newer"):
        migrate(first)


@pytest.mark.parametrize(
    "bad", ["shop.db", "mysql://me:hunter2@127.0.0.1/x", "postgres://me:a@hunter2@127.0.0.1/x", "postgres://:hunter2%"]
)
def test_a_bad_url_is_explained_without_its_password(bad):
    with pytest.raises(ConfigError, match="database_url must be") as error:
        Postgres(bad)
    assert "hunter2" not in str(error.value)


def test_a_refused_login_is_explained_without_its_password(url, agent_cli):
    wrong = url.replace("agent@", "stranger:hunter2@")
    with pytest.raises(Unreachable, match="stranger"):
        Postgres(wrong).rows("SELECT 1")
    agent_cli.plugins = ["postgres", "sessions"]
    done = agent_cli("-p", "Hello", env={"AGENT_DATABASE_URL": wrong})
    assert done.returncode == 1 and "cannot be used" in done.stderr
    assert "hunter2" not in done.stderr and "Traceback" not in done.stderr
    agent_cli.plugins = ["postgres", "manage"]
    assert "stranger" in agent_cli("doctor", "--connect", env={"AGENT_DATABASE_URL": wrong}).stdout
