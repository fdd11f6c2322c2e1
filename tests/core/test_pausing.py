import pytest
from agent_core import Agent, Approval, ConfigError, MemoryStore, Suspend, ToolContext, pause_for_approval, tool
from agent_core.testing import ScriptedProvider, call


class Shop:
    def __init__(self, *replies):
        self.ran, self.store, self.model = [], MemoryStore(), ScriptedProvider(replies)

    def session(self, **settings):
        """A new agent each time, as in another process."""

        def note(text: str) -> None:
            self.ran.append(text)

        @tool(needs_approval=True)
        def pay(text: str) -> None:
            self.ran.append(text)

        def ask(context: ToolContext, question: str) -> str:
            if not context.resumed:
                raise Suspend(question)
            return context.answer

        agent = Agent(self.model, tools=[note, pay, ask], store=self.store, approver=pause_for_approval, **settings)
        return agent.session("s")

    async def run(self, prompt="go"):
        async with self.session() as session:
            return await session.run(prompt)

    async def resume(self, answers):
        async with self.session() as session:
            return await session.resume(answers)

    @property
    def results(self):
        return [message.text for message in self.model.requests[-1].messages if message.role == "tool"]


async def test_a_paused_run_resumes_in_a_new_agent_with_no_call_repeated():
    shop = Shop([call("note", text="1"), call("pay", text="2"), call("pay", text="3"), call("note", text="4")], "done")
    paused = await shop.run()
    assert (paused.status, shop.ran) == ("paused", ["1"])
    second, third = paused.pending
    assert (second.kind, second.arguments) == ("approval", {"text": "2"})
    result = await shop.resume({second.call_id: True, third.call_id: "too dear"})
    assert (result.text, result.steps, shop.ran) == ("done", 2, ["1", "2", "4"])
    assert shop.results == ["Done.", "Done.", "Refused by the user: too dear", "Done."]


async def test_answers_may_come_one_at_a_time_and_order_is_kept():
    shop = Shop([call("pay", text="1"), call("pay", text="2")], "done")
    first, second = (await shop.run()).pending
    assert [each.call_id for each in (await shop.resume({second.call_id: True})).pending] == [first.call_id]
    assert not shop.ran
    assert (await shop.resume({first.call_id: True})).text == "done"
    assert shop.ran == ["1", "2"]


async def test_a_tool_can_ask_a_question():
    shop = Shop(call("ask", question="Which size?"), "done")
    [pending] = (await shop.run()).pending
    assert (pending.kind, pending.prompt) == ("question", "Which size?")
    with pytest.raises(ConfigError, match=pending.call_id):
        await shop.resume({"other": "L"})
    await shop.resume({pending.call_id: "XL"})
    assert shop.results == ["XL"]


@pytest.mark.parametrize("answer", [False, None, "no", "false", {"approved": False}, 1, Approval(False)])
async def test_only_a_clear_yes_approves(answer):
    shop = Shop(call("pay", text="1"), "done")
    await shop.resume({(await shop.run()).pending[0].call_id: answer})
    assert not shop.ran


async def test_a_new_prompt_drops_what_was_pending():
    shop = Shop(call("pay", text="1"), "done")
    await shop.run()
    assert (await shop.run("never mind")).text == "done"
    assert (shop.ran, shop.results) == ([], ["Not run: the user sent a new message."])


@pytest.mark.parametrize(("idempotent", "runs", "says"), [(False, 1, "outcome is unknown"), (True, 2, "Done.")])
async def test_after_a_crash_a_cut_off_call_repeats_only_if_idempotent(idempotent, runs, says):
    class Crashing(MemoryStore):
        crashed = False

        async def append(self, session, entry):
            if entry.kind == "message" and entry.data.role == "tool" and not self.crashed:
                self.crashed = True
                raise OSError("power cut")
            await super().append(session, entry)

    ran, model = [], ScriptedProvider([call("send"), "done"])
    agent = Agent(model, tools=[tool(lambda: ran.append(1), name="send", idempotent=idempotent)], store=Crashing())
    with pytest.raises(Exception, match="power cut"):
        await agent.run("go", id="s")
    async with agent.session("s") as session:
        await session.resume()
    assert len(ran) == runs and says in model.requests[-1].messages[-1].text


async def test_a_pause_inside_an_agent_tool_reaches_the_caller():
    ran = []
    pay = tool(lambda: ran.append(1), name="pay", needs_approval=True)
    inner = Agent(ScriptedProvider([call("pay"), "paid"]), tools=[pay], name="cashier")
    outer = Agent(
        ScriptedProvider([call("cashier", request="pay"), "done"]), tools=[inner], approver=pause_for_approval
    )
    async with outer.session() as session:
        [pending] = (await session.run("go")).pending
        assert pending.kind == "approval" and not ran
        assert (await session.resume({pending.call_id: True})).text == "done"
    assert ran == [1]
