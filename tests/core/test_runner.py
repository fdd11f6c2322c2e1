"""What the core does for any runner."""

import pytest
from agent_core import Agent, AgentError, LimitExceeded, MemoryStore, Pending, RunResult, Suspend, TextDelta
from agent_core.testing import ScriptedProvider, call


class Scripted:
    """Each step is a result, an exception, or an async function of the session."""

    def __init__(self, *steps):
        self.steps, self.turns = list(steps), []

    async def run(self, session, turn):
        self.turns.append(turn)
        step = self.steps.pop(0)
        if isinstance(step, Exception):
            raise step
        return await step(session) if callable(step) else step


def asking(*ids):
    return RunResult(
        status="paused", pending=tuple(Pending(id, "form", {}, "question", f"{id}?", {"n": 1}) for id in ids)
    )


async def test_the_prompt_and_answer_are_kept_and_shown_once():
    async def streaming(session):
        session.emit(TextDelta("tw"))
        session.emit(TextDelta("o"))
        return RunResult("two")

    async with Agent(runner=Scripted(RunResult("one"), streaming)).session() as session:
        shown = [
            event.text for prompt in "ab" async for event in session.stream(prompt) if isinstance(event, TextDelta)
        ]
        assert shown == ["one", "tw", "o"]
        assert [message.text for message in session.messages] == ["a", "one", "b", "two"]


async def test_questions_wait_in_the_store_and_one_may_be_asked_again():
    store, runner = MemoryStore(), Scripted(asking("a", "b"), asking("b"), RunResult("done"))
    paused = await Agent(runner=runner, store=store).run("go")
    async with Agent(runner=runner, store=store).session(paused.session_id) as session:
        assert (await session.resume()).pending == paused.pending
        assert [each.call_id for each in (await session.resume({"a": 1})).pending] == ["b"]
        assert (await session.resume({"b": [2]})).text == "done" and not session.pending
    assert [turn.answers for turn in runner.turns] == [{}, {"a": 1}, {"b": [2]}]
    assert runner.turns[1].asked == paused.pending


async def test_a_new_prompt_abandons_the_question():
    async with Agent(runner=Scripted(Suspend("Sure?", kind="approval"), RunResult("ok"))).session() as session:
        (pending,) = (await session.run("go")).pending
        assert (pending.prompt, pending.kind) == ("Sure?", "approval")
        assert (await session.run("never mind")).text == "ok" and not session.pending


async def test_what_is_said_meanwhile_gets_a_turn_of_its_own():
    async def interrupted(session):
        session.follow_up("later")
        session.steer("now")
        return RunResult("1")

    runner = Scripted(interrupted, RunResult("2"), RunResult("3"))
    assert (await Agent(runner=runner).run("go")).text == "3"
    assert [turn.prompt.text for turn in runner.turns] == ["go", "now", "later"]


async def test_limits_go_on_counting_after_a_pause():
    async def step(session):
        session.budget.start_step()
        raise Suspend("More?")

    async with Agent(runner=Scripted(step, step), max_steps=1).session() as session:
        (pending,) = (await session.run("go")).pending
        with pytest.raises(LimitExceeded):
            await session.resume({pending.call_id: "yes"})


@pytest.mark.parametrize(
    "result", [RunResult("[1, 2]"), RunResult("```json\n[1, 2]\n```"), RunResult("Two.", output=(1, 2))]
)
async def test_an_answer_that_fits_the_output_type_needs_no_model(result):
    runner = Scripted(result)
    assert (await Agent(runner=runner).run("go", output_type=list[int])).output == [1, 2]
    assert runner.turns[0].output_schema == {"type": "array", "items": {"type": "integer"}}


async def test_any_other_is_converted_by_the_model_or_is_an_error():
    model = ScriptedProvider([call("final_answer", value=[1, 2])])
    assert (await Agent(model, runner=Scripted(RunResult("One, two"))).run("go", output_type=list[int])).output == [
        1,
        2,
    ]
    with pytest.raises(AgentError, match=r"not of the requested type.*Give the agent a model"):
        await Agent(runner=Scripted(RunResult("One, two"))).run("go", output_type=list[int])


async def test_a_child_session_gets_the_model():
    async def delegating(session):
        async with session.child("helper") as child:
            return await child.run("help")

    assert (await Agent(ScriptedProvider(["helped"]), runner=Scripted(delegating)).run("go")).text == "helped"


@pytest.mark.parametrize("result", ["text", None, RunResult(status="paused")])
async def test_a_wrong_return_value_is_named(result):
    with pytest.raises(AgentError, match=r"Scripted\.run must return RunResult"):
        await Agent(runner=Scripted(result)).run("go")


@pytest.mark.parametrize(
    "result", [RunResult({"a": 1}), RunResult(None), RunResult(status="paused", pending=("Who?",))]
)
async def test_a_result_of_the_wrong_shape_is_not_stored(result):
    async with Agent(runner=Scripted(result)).session() as session:
        with pytest.raises(AgentError, match="must return RunResult"):
            await session.run("go")
        assert [message.text for message in session.messages] == ["go"]
