"""Two server processes on PostgreSQL."""

import asyncio
import copy
import json

from agent_core.testing import Reply, call

from tests.plugins.durable.helpers import Postgres
from tests.plugins.serve.helpers import ADA, Client, approval_of, command, of_type, results, said


async def test_runs_reach_across_processes_and_survive_a_kill(agent_cli, model_server, workspace):
    waiting = call("bash", command="echo waiting; until test -e go; do sleep 0.05; done")
    endless = Reply("Once upon " + "a time " * 2000, pace=0.05)
    model_server.add(Reply("First. ", [waiting]), call("write", path="a.txt", content="x"), "Written.")
    model_server.add(endless, endless, call("write", path="b.txt", content="x"), endless, "Carried on.")
    agent_cli.plugins = ["postgres", "sessions", "shell", "builtin_tools"]
    grants = ("--ask", "write", "--allow-permission", "bash")

    async def asked(count):
        while len(model_server.requests) < count:
            await asyncio.sleep(0.02)

    with Postgres() as database:
        agent_cli.env |= {"AGENT_DATABASE_URL": database.url, "AGENT_SERVE_TOKEN": ADA, "AGENT_SERVE_MAX_RUNS": "1"}
        with command(copy.copy(agent_cli), *grants) as (doomed, one, _), command(agent_cli, *grants) as (_, two, _):
            async with Client(one) as first, Client(two) as second:
                await first.detach("Write a.")
                assert [(await second.ask("Hi", name)).status_code for name in ("t", "other")] == [409, 429]
                paused = await second.attach(then=(workspace / "go").touch)
                assert (said(paused), results(paused)) == ("First. ", ["waiting"])
                assert said(await second.run(resume=approval_of(paused))) == "Written."

                await first.detach("Tell a story.")
                await asked(4)
                assert (await second.post("/ag-ui/cancel", json={"threadId": "t"})).json() == {"cancelled": True}

                task = await first.send_task("Another.", {"returnImmediately": True})
                await asked(5)
                assert "serve_max_runs" in (await second.send_task("One too many."))["message"]
                assert (await second.rpc("CancelTask", id=task["id"]))["status"]["state"] == "TASK_STATE_CANCELED"

                await first.detach(resume=approval_of(await first.run("Write b.")))
                await asked(7)
                seen = await second.attach(then=doomed.kill, route="/chat/watch")
                assert "server stopped" in seen[-1][0]["error"] and "b.txt" in json.dumps(seen[-1])
                assert said(await second.run(forwardedProps={"continue": True})) == "Carried on."
                (history,) = of_type(await second.history(), "MESSAGES_SNAPSHOT")
    assert [bool(each.get("error")) for each in history["messages"] if each["role"] == "tool"] == [False] * 3
