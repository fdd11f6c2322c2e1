import json
from contextlib import closing

import pytest
from agent_core.testing import call
from agent_plugin_postgres import Postgres

from tests.plugins.postgres.trial import service, trial


@pytest.mark.alone
async def test_double_approvals_and_kills_never_pay_twice_or_lose_a_turn(url):
    counts = await trial(url, chats=20, kills=1)
    assert {name: count for name, count in counts.items() if name.startswith("wrong") and count} == {}
    assert counts["kills"] == 2 and counts["paid once"] > 0


async def test_the_example_guards_edits_validates_streams_and_forgets(url):
    replies = [
        call("transfer_to_billing"),
        call("refund", order="17", cents=999_999),
        call("refund", order="17", cents=9000),
        call("final_answer", text="Done", credit=900),
        call("final_answer", text="Done", credit=100),
        call("final_answer", text="Your card is 4111 1111 1111 1111"),
    ]
    async with service(url, 1, replies) as ((server,), send):

        async def ada(method, path, body=None, **options):
            return (await send(server, method, path, "ada", body, **options))[1]

        assert (await ada("POST", "/chats/1", {"text": "4111 1111 1111 1111"}))["status"] == "blocked"
        (pending,) = (await ada("POST", "/chats/1", {"text": "Refund my kettle"}))["pending"]
        assert pending["arguments"]["cents"] == 9000
        answer = {pending["call_id"]: 6000}
        assert (await send(server, "POST", "/chats/1/answers", "ada", answer, token="guess"))[0] == 403
        done = await ada("POST", "/chats/1/answers", answer)
        assert (done["agent"], done["output"]) == ("billing", {"text": "Done", "credit": 100})
        assert (await send(server, "POST", "/chats/1/answers", "ada", answer))[0] == 409
        streamed = await ada("POST", "/chats/1/stream", {"text": "Which card?"})
        assert "4111" not in streamed and json.loads(streamed.splitlines()[-1])["result"]["status"] == "blocked"
        assert [each["id"] for each in await ada("GET", "/chats?search=kettles")] == ["1"]
        assert await send(server, "GET", "/chats", "bob") == (200, [])
        assert (await send(server, "GET", "/chats?search=!", "ada"))[0] == 400
        await ada("DELETE", "/chats/1")
        assert await ada("GET", "/chats") == []
    with closing(Postgres(url)) as db:
        assert db.rows("SELECT * FROM refunds") == [("ada", "17", 6000)]
