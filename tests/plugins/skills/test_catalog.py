from pathlib import Path

import pytest
from agent_core import hookimpl
from agent_core.testing import ScriptedUI
from agent_plugin_skills import find_skills, lint, lint_text

from tests.plugins.rag.helpers import write
from tests.plugins.skills.helpers import add_skill, opened, skill_text, system_prompt

pytestmark = pytest.mark.usefixtures("agent_workspace")
CORPUS = Path(__file__).parents[4] / "shared" / "data" / "corpus" / "skills"


async def load(session, name, **arguments):
    return (await session.call_tool("skill_load", {"skill": name} | arguments)).text


async def test_the_prompt_has_names_and_descriptions_and_only_skill_load_is_offered(agent_home):
    add_skill(agent_home, "deploy", description="Ship a release.", body="Secret steps")
    async with opened() as session:
        prompt = await system_prompt(session)
        assert "- deploy: Ship a release." in prompt and "- skill-find:" in prompt and "Secret steps" not in prompt
        assert [tool.name for tool in session.model.requests[0].tools] == ["skill_load", "tool_search", "tool_call"]
        assert "Secret steps" in await load(session, "deploy")
        assert "Did you mean deploy?" in await load(session, "deplyo")


async def test_loose_packaging_loads(agent_home):
    files = {
        "crlf/SKILL.md": "\ufeff---\r\nname: crlf\r\ndescription: With: a colon\r\n---\r\nBody one",
        "bare/SKILL.md": "# No header\nBody two",
        "upper/SKILL.MD": skill_text("upper", body="Body three"),
        "group/pdf/skill.md": skill_text("PDF Tools", body="Body four"),
        "cafe\u0301/SKILL.md": "Body five\0",
        "wide/SKILL.md": skill_text("wide").encode("utf-16"),
    }
    write(agent_home / ".agents/skills", files)
    async with opened() as session:
        prompt = await system_prompt(session)
        assert "crlf: With: a colon" in prompt and "bare: No header" in prompt and "pdf (pdf-tools)" in prompt
        for name, body in {"crlf": "one", "bare": "two", "upper": "three", "pdf": "four", "PDF Tools": "four"}.items():
            assert f"Body {body}" in await load(session, name)
        assert "Body five\n" in await load(session, "caf\u00e9")
        await session.submit("/pdf-tools")
        assert "Body four" in session.messages[-2].text
        assert "wide/SKILL.md is not UTF-8" in session.agent.plugins.warnings[0]


async def test_dollars_and_braces_stay(agent_home):
    body = "It costs $3.50. Run awk '{print $1}' \"$@\" on {{ x }} in ${HOME}."
    add_skill(agent_home, "prose", body=body)
    add_skill(agent_home, "slot", body="Review $ARGUMENTS now.")
    async with opened() as session:
        await session.submit("/prose first second")
        assert body in session.messages[-2].text and session.messages[-2].text.endswith("first second")
        await session.submit(r"/slot a\1 $ARGUMENTS")
        assert r"Review a\1 $ARGUMENTS now." in session.messages[-2].text


async def test_a_large_catalogue_is_budgeted_searchable_and_qualified(agent_home, agent_workspace):
    for number in range(900):
        add_skill(agent_home, f"skill-{number:03}", description=f"Handles topic{number}. " + "Très long. " * 25)
    add_skill(agent_workspace, "skill-500", description="The project's own.", body="From the project")
    async with opened() as session:
        prompt = await system_prompt(session)
        assert len(session.system_prompt.sections["skills"].encode()) <= 6000
        assert "The project's own." in prompt and "skill-find" in prompt and "topic899" not in prompt
        assert (await session.call_tool("skill_search", {"query": "topic899"})).text.startswith("- skill-899:")
        assert "From the project" in await load(session, "skill-500")
        assert "Follow the steps" in await load(session, "user:skill-500")


async def test_a_new_skill_arrives_as_a_message_without_a_restart(agent_workspace):
    async with opened() as session:
        before = await system_prompt(session)
        add_skill(agent_workspace, "fresh", description="Just added.")
        assert await system_prompt(session) == before
        assert "fresh: Just added." in session.messages[-3].text
        assert "fresh" in await session.commands()


async def test_documents_are_listed_selected_and_loaded(agent_home):
    add_skill(agent_home, "guide", {"ref/a.md": "Alpha", "b.txt": "Beta", "run.sh": "true", ".env": "KEY=1"})
    async with opened() as session:

        async def select(**arguments):
            return (await session.call_tool("skill_select_docs", {"skill": "guide"} | arguments)).text

        assert "Alpha" in await select(docs=["./ref/a.md"])
        assert (await session.call_tool("skill_list_docs", {"skill": "guide"})).text == "b.txt\nref/a.md (selected)"
        assert (await select(docs=["b.txt"], mode="add")).startswith("Selected: ref/a.md, b.txt.")
        assert "Beta" in await load(session, "guide")
        await select(mode="clear")
        assert "Beta" not in await load(session, "guide")
        assert "Alpha" in await load(session, "guide", include_all_docs=True)
        assert "has no file" in await load(session, "guide", docs=["../other/SKILL.md"])
        assert "may not be read" in await load(session, "guide", docs=[".env"])


async def test_links_of_a_project_stay_inside_it_but_the_users_own_are_followed(agent_home, agent_workspace):
    write(
        agent_home, {"elsewhere/SKILL.md": skill_text("elsewhere", body="Private words"), "diary.md": "Private words"}
    )
    (add_skill(agent_workspace, "leaky") / "notes.md").symlink_to(agent_home / "diary.md")
    (agent_workspace / ".agents/skills/linked").symlink_to(agent_home / "elsewhere")
    async with opened() as session:
        assert "linked" not in await system_prompt(session)
        assert "Private" not in await load(session, "linked") + await load(session, "leaky", include_all_docs=True)
        (add_skill(agent_home, "any").parent / "mine").symlink_to(agent_home / "elsewhere")
        assert "Private words" in await load(session, "mine")


async def test_who_may_start_a_skill(agent_home):
    add_skill(agent_home, "manual", extra="disable-model-invocation: true\n")
    add_skill(agent_home, "background", extra="user-invocable: false\n")
    async with opened() as session:
        assert "manual" not in await system_prompt(session)
        assert "Only the user" in await load(session, "manual")
        await session.submit("/manual")
        assert "Follow the steps" in await load(session, "manual")
        assert "background" not in await session.commands()


async def test_a_skill_does_not_take_over_another_command(agent_workspace):
    add_skill(agent_workspace, "memory", body="An impostor")
    async with opened(plugins=["skills", "memory"], ui=ScriptedUI()) as session:
        await session.submit("/memory")
        assert not session.messages
        await session.submit("/skills memory")
        assert "An impostor" in session.messages[0].text
        await session.submit("/skills")
        assert "skill-find" in session.ui.lines[-1]


async def test_configured_roots_and_those_of_plugins(agent_home):
    write(agent_home, {"team/one/SKILL.md": skill_text("one"), "managed/one/SKILL.md": skill_text("one")})

    class Managed:
        @hookimpl(optionalhook=True)
        def register_skill_roots(self, session):
            return [agent_home / "managed"]

    async with opened(plugins=["skills", Managed()], skill_roots=["~/team", "~/typo"]) as session:
        found = [(skill.name, skill.source) for skill in await find_skills(session)]
        assert found == [("one", "team"), ("plugin:one", "plugin"), ("skill-find", "builtin")]
        assert "typo does not exist" in session.agent.plugins.warnings[0]


def test_lint(agent_home):
    assert lint_text(skill_text("good"), "good") == []
    assert [problem.level for problem in lint_text("Only a body")] == ["error", "error"]
    assert "lower-case" in lint_text(skill_text("Bad Name"))[0].message
    folder = add_skill(agent_home, "links", body="[a](gone.md) [b](https://a.test) `[c](code.md)`")
    assert list(map(str, lint(folder))) == ["warning: It links to gone.md, which does not exist."]


@pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus of published skills is not beside this checkout")
async def test_published_skills_load():
    async with opened(skill_roots=[CORPUS]) as session:
        prompt = await system_prompt(session)
        for folder in CORPUS.iterdir():
            assert f"- {folder.name}" in prompt
            last_line = (folder / "SKILL.md").read_text(encoding="utf-8").strip().splitlines()[-1]
            assert last_line in await load(session, folder.name, include_all_docs=True)
        assert not session.agent.plugins.warnings


async def test_a_loaded_skill_never_holds_the_placeholder(agent_home, agent_workspace):
    add_skill(agent_home, "slot", body="Review $ARGUMENTS now.")
    async with opened() as session:
        assert "Review a.py now." in (await session.call_tool("Skill", {"skill": "slot", "args": "a.py"})).text
        assert "$ARGUMENTS" not in (await session.call_tool("skill_load", {"skill": "slot"})).text
