import re

import pytest
from agent_core import Agent
from agent_core.testing import ScriptedProvider, call

QUESTION = call("ask_user", question="Which store?", options=["SQLite", "PostgreSQL"])


async def test_it_is_offered_only_where_somebody_answers():
    agent = Agent(ScriptedProvider([]), plugins=["builtin_tools"])
    async with agent.session() as alone, agent.session(attended=True) as attended, attended.child("sub") as child:
        assert ["ask_user" in await each.toolbox.refresh() for each in (alone, attended, child)] == [False, True, False]


@pytest.mark.parametrize(
    ("answer", "told"),
    [("Redis", "answered: Redis"), ("2", "option 2 is: PostgreSQL"), (None, "no answer"), (" ", "no answer")],
)
async def test_the_answer_reaches_the_model(answer, told):
    model = ScriptedProvider([QUESTION, lambda request: request.messages[-1].text])
    async with Agent(model, plugins=["builtin_tools"], attended=True, plan_mode=True).session() as session:
        (pending,) = (await session.run("go")).pending
        assert (pending.prompt, pending.options) == ("Which store?", ["SQLite", "PostgreSQL"])
        assert told in (await session.resume({pending.call_id: answer})).text


async def test_another_agents_shape_is_understood():
    asked = {"question": "Which?", "header": "Store", "options": [{"label": "A", "description": "small"}, "B"]}
    model = ScriptedProvider([call("AskUserQuestion", questions=[asked])])
    result = await Agent(model, plugins=["builtin_tools"], attended=True).run("go")
    assert result.pending[0].options == ["A: small", "B"]


def test_a_paused_one_shot_run_names_a_command_that_answers_it(agent_cli, model_server):
    agent_cli.plugins, attended = ["builtin_tools", "sessions"], {"AGENT_ATTENDED": "1"}
    model_server.add(QUESTION, "Noted.", QUESTION)
    paused = agent_cli("-p", "Pick", env=attended)
    assert paused.returncode == 1 and "Which store?\n  - SQLite\n  - PostgreSQL" in paused.stderr
    remedy = re.search("`agent (.*) TEXT`", paused.stderr)[1].split()
    assert agent_cli(*remedy, "SQLite", env=attended).stdout == "Noted.\n"
    assert model_server.requests[1].body["messages"][-1]["content"] == "The user answered: SQLite"
    again = agent_cli(*remedy, "SQLite", env=attended)
    assert again.returncode == 2 and "Nothing waits" in again.stderr
    assert "not stored" in agent_cli("--no-session", "-p", "Pick", env=attended).stderr


@pytest.mark.parametrize("rules", [("--disallowed-tools", "AskUserQuestion"), ("--allowed-tools", "read,ask_user")])
def test_a_rule_may_name_it_where_it_is_not_offered(agent_cli, model_server, rules):
    agent_cli.plugins = ["builtin_tools"]
    model_server.add("ok")
    result = agent_cli("-p", "hi", *rules)
    assert (result.returncode, result.stderr) == (0, "") and "ask_user" not in str(model_server.requests[0].body)


async def test_several_questions_are_asked_together():
    questions = [{"question": "Which port?", "options": [{"label": "80"}, {"label": "443"}]}, {"question": "Why?"}]
    model = ScriptedProvider([call("AskUserQuestion", questions=questions)])
    result = await Agent(model, plugins=["builtin_tools"], attended=True).run("go")
    assert result.pending[0].prompt == "1. Which port?\n   - 80\n   - 443\n2. Why?"
