"""Double approvals and double turns against two processes of examples/support_service.py, which get killed."""

import asyncio
import contextlib
import itertools
import os
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import aiohttp
from agent_core import in_thread
from agent_core.testing import ScriptedServer, call
from agent_plugin_postgres import Postgres

EXAMPLES = Path(__file__).parents[3] / "examples"
FOLLOW_UPS = ("Thanks", "Goodbye")


def model(request):
    messages = request.body["messages"]
    prompt = next(str(each["content"]) for each in reversed(messages) if each["role"] == "user")
    called = {made["function"]["name"] for each in messages for made in each.get("tool_calls") or ()}
    if "transfer_to_billing" not in called:
        return call("transfer_to_billing")
    if "refund" not in called:
        return call("refund", order="17", cents=9000)
    return call("final_answer", text=f"Re: {prompt}")


class Server:
    """Its socket outlives each process, as behind a load balancer, so a request waits for the next one."""

    def __init__(self, url, model_url):
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self._env = os.environ | {"AGENT_DATABASE_URL": url, "OPENAI_BASE_URL": model_url}
        self._env |= {"AGENT_MODEL": "scripted", "STAFF_TOKEN": "staff"}
        self.start()

    def start(self):
        options = ["--fd", str(self._socket.fileno()), "--backlog", "4096", "--log-level", "error"]
        argv = [sys.executable, "-m", "uvicorn", "--app-dir", EXAMPLES, "support_service:app", *options]
        self._process = subprocess.Popen(argv, env=self._env, pass_fds=[self._socket.fileno()])

    def kill(self):
        self._process.kill()
        self._process.wait()

    def close(self):
        self.kill()
        self._socket.close()


@contextlib.asynccontextmanager
async def service(url, count=2, replies=model):
    """Yields the servers, and a function that sends a request and returns its status and body."""
    connector, timeout = aiohttp.TCPConnector(limit=0, force_close=True), aiohttp.ClientTimeout(total=600)
    with ScriptedServer(replies) as scripted, contextlib.ExitStack() as stack:
        servers = [stack.enter_context(contextlib.closing(Server(url, scripted.url))) for _ in range(count)]
        async with aiohttp.ClientSession(connector=connector, timeout=timeout) as client:

            async def send(server, method, path, user, body=None, token="staff"):
                headers = {"X-User": user, "X-Staff-Token": token}
                try:
                    async with client.request(method, server.url + path, json=body, headers=headers) as reply:
                        is_json = reply.content_type == "application/json"
                        return reply.status, await (reply.json() if is_json else reply.text())
                except aiohttp.ClientError:
                    return None, None

            yield servers, send


async def trial(url, chats, kills):
    """Counts of what happened. Those that start with "wrong" must be 0."""
    counts, users = Counter(), [f"customer{number}" for number in range(chats)]
    db = Postgres(url)
    async with service(url) as (servers, send):

        async def settled(method, path, user, body=None):
            """As a client does: try again after a lost connection, or while the chat is busy."""
            turns = itertools.cycle(servers)
            while True:
                status, reply = await send(next(turns), method, path, user, body)
                if status == 200:
                    return reply
                assert status in (None, 409), reply
                await asyncio.sleep(0.2)

        async def approve_twice(user, call_id):
            answer = {call_id: True}
            outcomes = await asyncio.gather(*(send(each, "POST", "/chats/1/answers", user, answer) for each in servers))
            statuses = [status for status, _ in outcomes]
            counts.update(f"approval: {status or 'cut off'}" for status in statuses)
            counts["wrong: approved twice"] += statuses.count(200) > 1
            counts["wrong: failed"] += any(status not in (200, 409, None) for status in statuses)
            if 200 not in statuses:
                still_waits = (await settled("POST", "/chats/1/answers", user, {}))["status"] == "paused"
                if still_waits:
                    await approve_twice(user, call_id)

        async def say(server, user, text):
            while (status := (await send(server, "POST", "/chats/1", user, {"text": text}))[0]) != 200:
                assert status in (None, 409)
                counts["turn: cut off"] += status is None
                if text in [each.get("text") for each in (await settled("GET", "/chats/1", user))["messages"]]:
                    await settled("POST", "/chats/1/answers", user, {})
                    return

        async def with_kills(work, progress, total):
            """The work all starts at once, and the kills are spread over what the database shows of it."""
            done = asyncio.gather(*work)
            for number in range(kills):
                while not done.done() and (await in_thread(db.rows, progress))[0][0] <= total * number / kills:
                    await asyncio.sleep(0.01)
                victim = servers[counts["kills"] % 2]
                victim.kill()
                victim.start()
                counts["kills"] += 1
            await done

        paused = await asyncio.gather(*(settled("POST", "/chats/1", user, {"text": "Refund"}) for user in users))
        pending = {user: result["pending"][0]["call_id"] for user, result in zip(users, paused, strict=True)}
        approvals = [approve_twice(user, call_id) for user, call_id in pending.items()]
        await with_kills(approvals, "SELECT count(*) FROM refunds", chats)
        turns = [say(server, user, text) for user in users for server, text in zip(servers, FOLLOW_UPS, strict=True)]
        await with_kills(turns, "SELECT count(*) FROM entries WHERE data LIKE '%Re: Thanks%'", chats)
        histories = await asyncio.gather(*(settled("GET", "/chats/1", user) for user in users))

    with contextlib.closing(db):
        payments = Counter(customer for (customer,) in db.rows("SELECT customer FROM refunds"))
    for user, history in zip(users, histories, strict=True):
        messages = history["messages"]
        prompts = [each["text"] for each in messages if each["role"] == "user" and not each.get("origin")]
        (result,) = [each["text"] for each in messages if each.get("tool") == "refund"]
        unknown = "outcome is unknown" in result
        counts["paid once"] += payments[user] == 1
        counts["told that the outcome is unknown"] += unknown
        counts["wrong: paid twice"] += payments[user] > 1
        counts["wrong: unpaid, and not told"] += not (payments[user] or unknown)
        counts["wrong: a turn lost or doubled"] += sorted(prompts) != sorted(["Refund", *FOLLOW_UPS])
        counts["wrong: left unanswered"] += bool(history["pending"]) or messages[-1]["role"] == "user"
    return counts
