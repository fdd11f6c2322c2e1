from pathlib import Path

import pytest
from agent_core import Agent, Command, ConfigError, hookimpl
from agent_core.testing import ScriptedProvider, call


async def sent_for(line, **settings):
    model = ScriptedProvider(["Fine."])
    async with Agent(model, plugins=["git"], **settings).session() as session:
        await session.submit(line)
    return model.requests[0].messages[-1].text if model.requests else ""


async def test_uncommitted_changes_are_staged_unstaged_and_new_but_never_secret_or_denied(git):
    Path("cart.py").write_text("first = 1\nsecond = 2\n")
    for name, text in {"staged ü.py": "staged\n", "new.py": "new\n", ".env": "hidden\n", "a.csv": "hidden\n"}.items():
        Path(name).write_text(text)
    git("add", "staged ü.py", ".env")
    sent = await sent_for("/review", disallowed_tools=["read(*.csv)"])
    assert all(line in sent for line in ("2 +second = 2", "1 +staged", "1 +new")) and "hidden" not in sent
    only = await sent_for("/review new.py mind the names")
    assert "+new" in only and "second" not in only and "mind the names" in only


@pytest.mark.parametrize(
    ("on", "word", "expected"),
    [
        ("topic", "main", "one two draft"),
        ("topic", "topic", "one two draft"),
        ("main", "topic", "one two"),
        ("topic", "HEAD", "two"),
        ("main", "topic~1", "one"),
        ("main", "main..topic", "one two"),
    ],
)
async def test_a_branch_or_a_commit(git, on, word, expected):
    git("switch", "-c", "topic")
    for name in ("one", "two", "later"):
        if name == "later":
            git("switch", "main")
        Path(name).write_text(f"{name}\n")
        git("add", ".")
        git("commit", "-m", "More")
    git("switch", on)
    Path("draft").write_text("draft\n")
    sent = await sent_for(f"/review {word}")
    assert [name for name in ("one", "two", "later", "draft") if f"=== {name}" in sent] == expected.split()


async def test_nothing_is_sent_for_no_changes_or_a_misspelt_branch(git):
    assert await sent_for("/review") == ""
    with pytest.raises(ConfigError, match="Did you mean main"):
        await sent_for("/review mian")


async def test_a_review_changes_nothing_and_the_next_prompt_may(git):
    Path("cart.py").write_text("changed\n")
    model = ScriptedProvider(
        [call("write", path="a", content="x"), "No.", call("write", path="b", content="x"), "Yes."]
    )
    async with Agent(model, plugins=["git", "builtin_tools"], mode="auto").session() as session:
        await session.submit("/review")
        await session.submit("Fix it")
    assert (Path("a").exists(), Path("b").exists()) == (False, True)


async def test_an_untrusted_repository_runs_none_of_its_programs(git):
    Path(".gitattributes").write_text("*.py filter=mark diff=mark\n")
    for key in ("filter.mark.clean", "diff.mark.textconv", "diff.external", "core.fsmonitor"):
        git("config", key, "touch ran; cat")
    Path("cart.py").write_text("changed\n")
    assert "+changed" in await sent_for("/review") and not Path("ran").exists()


def test_a_template_called_review_wins_without_a_warning(git, agent_cli, model_server):
    Path(".agent/prompts").mkdir(parents=True)
    Path(".agent/prompts/review.md").write_text("My own review")
    model_server.add("ok")
    assert agent_cli("-p", "/review").stderr == ""
    assert model_server.requests[0].body["messages"][-1]["content"] == "My own review"


async def test_an_alias_called_review_wins_too(git):
    class Own:
        @hookimpl
        def register_commands(self):
            return [Command("acme:review", lambda session, args: "Acme's review", aliases=("review",))]

    model = ScriptedProvider(["Fine."])
    async with Agent(model, plugins=["git", Own()]).session() as session:
        await session.submit("/review")
    assert model.requests[0].messages[-1].text == "Acme's review"
