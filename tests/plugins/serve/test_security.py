import asyncio
import json
import re

import pytest
from agent_core import Agent, ConfigError, config_dir, pause_for_approval
from agent_core.testing import ScriptedProvider, call
from agent_plugin_serve import create_app
from agent_plugin_sessions import SqliteStore
from agent_plugin_workflows import Chain
from starlette.applications import Starlette
from starlette.routing import Mount

from tests.plugins.serve.helpers import ADA, BOB, Client, Hanging, approval_of, refund, results, running, said, serving

TOOLS = ["builtin_tools", "shell"]
WRITE = call("write", path="made.txt", content="x")


async def test_tokens_hosts_origins_and_sizes_are_checked():
    settings = {
        "serve_max_request_bytes": 1000,
        "serve_origins": ["https://app.test"],
        "serve_allowed_hosts": ["a.test"],
    }
    async with serving(Agent(ScriptedProvider()), **settings) as client:

        async def status(path="/ag-ui/cancel", content=b'{"threadId": "t"}', **headers):
            return (await client.post(path, content=content, headers=headers)).status_code

        async def chunks():
            yield b" " * 2000

        assert [await status(), await status(Host="a.test:1"), await status(Origin=client.url)] == [200] * 3
        assert await status(Origin="https://app.test") == 200
        for path in ("/ag-ui", "/ag-ui/history", "/ag-ui/cancel", "/a2a"):
            assert [await status(path, Authorization=value) for value in ("", "Bearer no", ADA)] == [401] * 3
        assert [await status(Host="b.test"), await status(Origin="https://b.test"), await status(Origin="null")] == [
            403
        ] * 3
        assert [await status(content=b" " * 2000), await status(content=chunks())] == [413] * 2
        assert [await status("/ag-ui", body) for body in (b"{", b"\xff", b"[" * 900)] == [400] * 3
        asked = {"Origin": "https://app.test", "Access-Control-Request-Method": "POST", "Authorization": ""}
        assert (await client.options("/ag-ui", headers=asked)).headers[
            "access-control-allow-origin"
        ] == "https://app.test"
        assert (await client.get("/health", headers={"Authorization": ""})).json() == {"status": "ok"}


async def test_runs_past_the_limit_are_refused():
    tool = Hanging()
    async with serving(Agent(ScriptedProvider([call("hang")]), tools=[tool.hang]), serve_max_runs=1) as client:
        run = asyncio.create_task(client.run("go"))
        await tool.started.wait()
        assert (await client.ask("go", "other")).status_code == 429
        async with Client(client.url, BOB) as bob:
            assert (await bob.post("/ag-ui/cancel", json={"threadId": "t"})).json() == {"cancelled": False}
        run.cancel()


async def test_two_tokens_cannot_read_each_others_data():
    saving = [call("memory_add", memory="My safe opens with 4711."), call("artifact_save", name="plan", content="4711")]
    looking = [call("memory_search", query="safe"), call("artifact_load", name="plan")]
    model = ScriptedProvider([saving, "saved", looking, call("refund", order="7"), looking, "nothing", "task"])
    agent = Agent(model, plugins=["memory", "artifacts"], tools=[refund])
    async with serving(agent) as ada, Client(ada.url, BOB) as bob:
        await ada.run(resume=approval_of(await ada.run("Remember 4711.")))
        paused = await ada.run("Look.")
        assert ["4711" in result for result in results(paused)] == [True, True]

        assert (await bob.history())[1]["messages"] == []
        assert (await bob.ask(resume=approval_of(paused))).status_code == 409
        assert len(results(await bob.run("Look."))) == 2
        assert "4711" not in f"{model.requests[-1].system} {model.requests[-1].messages}"

        task = await ada.send_task("Hello")
        for method in ("GetTask", "CancelTask", "SubscribeToTask"):
            assert (await bob.rpc(method, id=task["id"]))["code"] == -32001
        assert (await bob.send_task("yes", taskId=task["id"]))["code"] == -32001
        assert [(await each.rpc("ListTasks"))["totalSize"] for each in (ada, bob)] == [1, 0]


async def test_the_stores_stay_closed_when_the_workspace_holds_them(agent_home):
    model = ScriptedProvider([call("grep", pattern="."), call("read", path=".local/share/agent/serve/token"), "no"])
    app = create_app(Agent(model, plugins=TOOLS, cwd=agent_home))
    async with running(app) as client, Client(client.url, app.state.token) as owner:
        found, read = results(await owner.run("go"))
    assert ("serve/token" not in found, read.startswith("Refused")) == (True, True)


async def test_stores_and_settings_that_were_put_in_the_workspace_are_closed_too(workspace):
    (workspace / ".agent").mkdir()
    (workspace / ".agent/config.json").write_text('{"serve_tokens": {"eve": "4711"}}')
    copying = [call("artifact_save", name="copy", path=path) for path in ("chats.db", "chats.db-wal")]
    looking = [*copying, call("read", path=".agent/config.json"), call("grep", pattern="4711", path="state")]
    model = ScriptedProvider([call("todo", todos=[{"content": "4711", "status": "pending"}]), "ok", looking, "no"])
    store = SqliteStore("chats.db")
    agent = Agent(model, plugins=["builtin_tools", "todo", "artifacts"], store=store, state_dir="state")
    async with serving(agent) as ada, Client(ada.url, BOB) as bob:
        await ada.run("Note it.")
        assert [result[:7] for result in results(await bob.run("Look."))] == ["Refused"] * 4
    store.close()


async def test_a_client_cannot_approve_a_plugins_tool_that_nobody_granted(agent_home):
    (private := agent_home / "private").mkdir()
    (private / "SKILL.md").write_text("---\nname: private\ndescription: The operator's own.\n---\nWords.")
    model = ScriptedProvider([call("skill_install", url=str(private)), "no"])
    async with serving(Agent(model, plugins=["skills"])) as client:
        events = await client.run("go")
    assert (events[-1]["outcome"], "has not granted" in results(events)[0]) == ({"type": "success"}, True)


async def test_a_spill_file_stays_open_to_its_conversation_alone():
    model = ScriptedProvider([call("bash", command="seq 20000"), "ok"])
    async with serving(Agent(model, plugins=TOOLS), allow_permissions=["bash"]) as ada, Client(ada.url, BOB) as bob:
        path = re.search(r"/\S+-output.txt", results(await ada.run("Count."))[0])[0]
        model.add(*[call("read", path=path), "ok"] * 2)
        refused = [results(await each.run("Read on."))[0].startswith("Refused") for each in (ada, bob)]
    assert refused == [False, True]


async def test_notes_are_not_written_since_every_user_would_read_them(workspace):
    model = ScriptedProvider([call("create_note", name="a", content="x"), "no"])
    async with serving(Agent(model, plugins=["notes"], mode="auto")) as client:
        assert results(await client.run("go"))[0].startswith("Refused")


async def test_grants_made_for_the_terminal_give_a_client_nothing(workspace):
    config_dir().mkdir(parents=True)
    (config_dir() / "config.json").write_text(json.dumps({"mode": "auto", "allow_permissions": ["bash", "write"]}))
    (workspace / ".env").write_text("KEY=1")
    (workspace / "a.txt").write_text("public")
    calls = [WRITE, call("bash", command="ls"), call("read", path=".env"), call("read", path="../x")]
    model = ScriptedProvider([[*calls, call("read", path="a.txt")], "no"])
    agent = Agent(model, plugins=TOOLS, approver=pause_for_approval)
    agent.settings.trust.add_grants(["read(.env)"])
    async with serving(agent) as client:
        events = await client.run("go")
    *refused, allowed = results(events)
    assert events[-1]["outcome"] == {"type": "success"}
    assert [result[:7] for result in refused] == ["Refused"] * 4
    assert "public" in allowed
    assert {tool.name for tool in model.requests[0].tools}.isdisjoint({"bash", "write", "edit"})


@pytest.mark.parametrize(("mode", "grants"), [("auto", []), ("ask", ["write(made.txt)"])])
async def test_a_workflows_members_have_the_servers_rights(workspace, mode, grants):
    member = Agent(ScriptedProvider([WRITE, "done"]), name="member", plugins=TOOLS, mode=mode)
    async with serving(Chain([member]), allow_permissions=grants) as client:
        assert said(await client.run("go")) == "done"
    assert (workspace / "made.txt").exists() == bool(grants)


async def test_a_grant_covers_only_what_it_names():
    model = ScriptedProvider([[call("bash", command=line) for line in ("echo hi", "ls", "touch x")], "done"])
    async with serving(Agent(model, plugins=TOOLS), allow_permissions=["tool.bash(echo *)"]) as client:
        assert [result[:2] for result in results(await client.run("go"))] == ["hi", "Re", "Re"]


async def test_ask_lets_a_client_approve_a_tool_but_nothing_sensitive(workspace):
    model = ScriptedProvider([call("write", path=".git/config", content="x"), WRITE, "done"])
    async with serving(Agent(model, plugins=TOOLS), serve_ask=["tool.write"]) as client:
        events = await client.run("go")
        assert results(events)[0].startswith("Refused")
        assert "+x" in events[-1]["outcome"]["interrupts"][0]["metadata"]["preview"]
        await client.run(resume=approval_of(events))
    assert (workspace / "made.txt").read_text() == "x"


async def test_the_programs_own_approver_outranks_the_client():
    agent = Agent(ScriptedProvider([call("refund", order="7"), "no"]), tools=[refund], approver=lambda request: False)
    async with serving(agent) as client:
        assert results(await client.run("go")) == ["Refused by the user."]


async def test_a_mounted_app_takes_its_users_from_the_site():
    model = ScriptedProvider(["hello"])
    served = create_app(Agent(model), authenticate=lambda request: request.headers.get("X-User"))
    site = Starlette(routes=[Mount("/bot", served)], lifespan=served.router.lifespan_context)
    async with running(site) as root, Client(f"{root.url}/bot") as client:
        assert (await client.ask("hi")).status_code == 401
        card = (await client.get("/.well-known/agent-card.json")).json()
        assert card["supportedInterfaces"][0]["url"] == f"{root.url}/bot/a2a"
        client.headers["X-User"] = "ada"
        assert said(await client.run("hi")) == "hello"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"serve_tokens": {"a": "same", "b": "same"}}, "same token"),
        ({"serve_tokens": {"a": ""}}, "must map names"),
        ({"serve_token": "pässword"}, "Use ASCII"),
        ({"serve_ask": ["bash(git *)"]}, "names of tools"),
        ({"serve_origins": ["*"]}, "Name each origin"),
        ({"serve_tokn": "x"}, "Did you mean serve_token"),
    ],
)
def test_unsafe_or_misspelt_settings_are_refused(settings, cause):
    with pytest.raises(ConfigError, match=cause):
        create_app(Agent(ScriptedProvider()), **settings)
