"""All that one `database_url` keeps, as two machines see it."""

import asyncio
from contextlib import closing
from pathlib import Path

import pytest
from agent_core import Agent, ArtifactStore, ConfigError, Conflict, StoreError, data_dir
from agent_core.testing import Reply, ScriptedProvider, call
from agent_plugin_postgres import Postgres
from agent_plugin_sessions import Catalog
from agent_plugin_workflows import DatabaseCheckpointer

from tests.plugins.serve.helpers import refund, serving

FLOW = """
from agent_plugin_workflows import START, Graph, interrupt
graph = Graph(dict).add_node("ask", lambda state: {"name": interrupt("Name?")}).add_edge(START, "ask").compile()
"""


def machine(url, replies=(), **options):
    plugins = ["postgres", "sessions", "memory", "artifacts", "todo"]
    return Agent(ScriptedProvider(replies), plugins=plugins, database_url=url, mode="auto", **options)


def local_files():
    return [path.name for path in data_dir().rglob("*") if path.suffix in (".db", ".json")]


def test_the_command_lists_searches_resumes_and_deletes(url, agent_cli, model_server):
    agent_cli.plugins, agent_cli.env["AGENT_DATABASE_URL"] = ["postgres", "sessions", "workflows"], url
    model_server.add("Noted.", "Twelve.")
    assert agent_cli("-p", "The running lockers, 100% of them").stdout == "Noted.\n"
    assert agent_cli("-c", "-p", "Which?").stdout == "Twelve.\n"
    assert len([each for each in model_server.requests[1].body["messages"] if each["role"] != "system"]) == 3
    session_id = agent_cli("sessions", "search", "locker runs").stdout.split()[0]
    assert session_id in agent_cli("-l").stdout
    assert agent_cli("sessions", "rm", session_id[:6]).returncode == 0
    assert session_id not in agent_cli("-l").stdout
    Path("flow.py").write_text(FLOW)
    agent_cli("workflow", "run", "flow.py", "--thread", "t")
    assert "Ada" in agent_cli("workflow", "resume", "flow.py", "t", "--answer", "Ada").stdout
    assert not local_files()


async def test_the_catalog_keeps_users_apart_and_deletes_children(url):
    helper = Agent(ScriptedProvider(["found"]), name="helper", description="Helps.")
    replies = [call("helper", request="look"), "done", "ok", "ok"]
    async with machine(url, replies, tools=[helper]) as one, machine(url) as other:
        await one.run("Datensicherung für 東京都 \0 it's", id="chat-a", user="ann")
        await one.run("Second " + "x" * 5000, id="chat-b", user="ann")
        await one.run("Datensicherung", id="chat-a", user="bob")
        catalog = Catalog(Catalog.of(other).store, "ann")
        assert [each.id for each in catalog.recent()] == ["chat-b", "chat-a"]
        for query in ("東京", "FÜR datensicherung", "it's & !"):
            assert [hit.conversation.id for hit in catalog.search(query)] == ["chat-a"]
        assert not catalog.search("datensicherung second")
        catalog.rename("chat-b", "Plans")
        assert catalog.find("plans").id == "chat-b"
        assert catalog.relink(catalog.find("chat-b"), "/elsewhere") == 1
        with pytest.raises(ConfigError, match="Several"):
            catalog.find("chat")
        (child,) = catalog.children("chat-a")
        async with one.session("chat-a", user="ann") as session, session.log.writing():
            with pytest.raises(Conflict):
                catalog.remove("chat-a")
        catalog.remove("chat-a")
        assert not (catalog.get(child.id) or catalog.search("datensicherung"))
        assert len(Catalog(catalog.store, "bob").search("datensicherung")) == 1


async def test_memories_todos_and_artifacts_reach_the_other_machine_and_no_other_user(url):
    async def said(agent, user, tool, **arguments):
        async with agent.session("chat", user=user) as session:
            return (await session.call_tool(tool, arguments)).text

    async with machine(url) as one, machine(url, ["ok"]) as other:
        await said(one, "ann", "memory_add", memory="Prefers green\0 teas")
        await said(other, "ann", "memory_add", memory="prefers GREEN teas")
        await said(one, "ann", "memory_add", memory="Owns a cat", scope="user")
        await said(one, "ann", "memory_update", memory_id=2, memory="Owns a dog")
        assert await said(other, "ann", "memory_search", query="tea") == "[1] (project, fact) Prefers green teas"
        assert "no memory" in await said(other, "bob", "memory_delete", memory_id=1)
        assert "no memory" in await said(other, "ann", "memory_delete", memory_id=2**70)
        await said(other, "ann", "memory_delete", memory_id=1)
        assert await said(one, "ann", "memory_search") == "[2] (user, fact) Owns a dog"

        await said(one, "ann", "todo", todos=[{"content": "Ship"}])
        assert [await said(other, user, "todo") for user in ("ann", "bob")] == [
            "[ ] 1. Ship",
            "The todo list is empty.",
        ]
        await other.run("Hello", user="ann")
        system = other.resolve_model().requests[0].system
        assert "Owns a dog" in system and "unfinished todo" in system

        async with one.session("chat") as first, other.session("chat") as second:
            saves = (each.service(ArtifactStore).save(each, "a.bin", b"\0\xff") for each in (first, second) * 6)
            assert sorted(await asyncio.gather(*saves)) == list(range(12))
            assert (await second.service(ArtifactStore).load(second, "a.bin", 3))[0] == b"\0\xff"
        assert [await said(one, user, "artifact_list") for user in ("local", "bob")] == [
            "a.bin",
            "No artifacts are saved.",
        ]
    assert not local_files()


async def test_a_checkpoint_has_one_author_and_a_thread_is_deleted_with_its_parts(url):
    with closing(Postgres(url)) as db:
        threads = DatabaseCheckpointer(db)
        for thread in ("a", "a/sub", "a-b", "a0"):
            await threads.append("ann", thread, 0, "{}")
        with pytest.raises(StoreError, match="Another run"):
            await threads.append("ann", "a", 0, "[]")
        threads.delete("a", user="ann")
        assert [len(await threads.load("ann", thread)) for thread in ("a", "a/sub", "a-b", "a0")] == [0, 0, 1, 1]


async def test_two_servers_share_tasks_and_only_one_takes_an_answer(url):
    def model(request):
        last = request.messages[-1]
        return Reply("Paid.", delay=0.3) if last.role == "tool" else call("refund", order="7")

    def server():
        return serving(Agent(ScriptedProvider(model), tools=[refund]), database_url=url)

    async with server() as one, server() as other:
        task = await one.send_task("go")
        answers = [asyncio.ensure_future(each.send_task("yes", taskId=task["id"])) for each in (one, other)]
        refused = await next(asyncio.as_completed(answers))
        assert refused["code"] == -32004
        for each in (one, other):  # the one that does not work on it must not declare it dead
            assert "FAILED" not in (await each.rpc("GetTask", id=task["id"]))["status"]["state"]
        await asyncio.gather(*answers)
        (listed,) = (await other.rpc("ListTasks"))["tasks"]
        assert listed["status"]["state"] == "TASK_STATE_COMPLETED"
    assert not {"sessions.db", "tasks.db"} & set(local_files())
