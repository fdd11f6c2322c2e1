import sys

import pytest
from agent_core import Agent, ConfigError
from agent_core.testing import ScriptedProvider, ScriptedUI

ENTRY = """
from agent_core import hookimpl, tool

@tool(read_only=True)
def version() -> str:
    "Tell the version."
    from .words import WORD
    return "1" + WORD

@hookimpl
def register_tools():
    return [version]
"""


@pytest.fixture
def install(tmp_path, monkeypatch, request):
    """Lays a package out as an installer does, in a folder on the import path."""
    monkeypatch.syspath_prepend(tmp_path)

    def install(name, source=ENTRY, requires="agent-core"):
        (info := tmp_path / f"{name}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\nRequires-Dist: {requires}\n")
        (info / "entry_points.txt").write_text(f"[agent.plugins]\n{name} = {name}\n")
        (package := tmp_path / name).mkdir()
        (package / "__init__.py").write_text(source)
        (package / "words.py").write_text("WORD = 'a'")
        request.addfinalizer(lambda: [sys.modules.pop(each, None) for each in (name, f"{name}.words")])
        return package

    return install


@pytest.fixture(autouse=True)
def only_this_tests_packages(monkeypatch, tmp_path):
    """Reloading a plugin of the checkout, edited while the tests run, would disturb the other tests."""
    from agent_plugin_manage import reloading

    every = reloading.entry_points
    monkeypatch.setattr(reloading, "entry_points", lambda group: [e for e in every(group=group) if "demo" in e.name])


@pytest.fixture
def start(agent_home):
    (config := agent_home / ".config/agent/config.json").parent.mkdir(parents=True)

    def start(*plugins):
        choose(*plugins)
        return Agent(ScriptedProvider(["one", "two"]), plugins=None, ui=ScriptedUI()).session()

    def choose(*plugins, extra=""):
        config.write_text(f'{{"plugins": "{",".join(("manage", *plugins))}"{extra}}}')

    start.choose = choose
    return start


async def version(session):
    return (await session.call_tool("version", {})).text


async def test_an_edited_installed_plugin_is_picked_up_and_the_conversation_stays(install, start):
    package = install("demo")
    async with start("demo") as session:
        await session.run("first")
        assert await version(session) == "1a"
        for word in "bc":  # of equal length and within a second, which cached bytecode would miss
            (package / "words.py").write_text(f"WORD = '{word}'")
            await session.submit("/reload")
            assert await version(session) == f"1{word}"
        await session.run("second")
        assert [message.text for message in session.model.requests[-1].messages] == ["first", "one", "second"]


async def test_new_plugins_skills_and_settings_are_picked_up(install, start, agent_home):
    async with start("skills") as session:
        await session.run("first")
        install("demo")
        (skill := agent_home / ".agents/skills/brew/SKILL.md").parent.mkdir(parents=True)
        skill.write_text("---\nname: brew\ndescription: Make good tea.\n---\nBoil water.")
        start.choose("skills", "demo", extra=', "max_steps": 7')
        await session.submit("/reload")
        await session.run("second")
        assert await version(session) == "1a" and session.settings["max_steps"] == 7
        assert "Make good tea." in session.model.requests[-1].system and "Added: demo." in session.ui.text


async def test_a_plugin_that_depends_on_a_changed_one_is_reloaded_too(install, start):
    base = install("demo", "WORD = 'a'")
    install("demo_user", "from demo import WORD\n" + ENTRY.replace("from .words import WORD", ""), "demo>=1")
    async with start("demo", "demo_user") as session:
        await session.submit("/reload")
        (base / "__init__.py").write_text("WORD = 'b'")
        await session.submit("/reload")
        assert await version(session) == "1b"


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("__init__.py", "def ("),
        ("__init__.py", "import nowhere"),
        ("__init__.py", ENTRY.replace("[version]", "1 / 0")),
        ("__init__.py", ENTRY.replace('"1"', '"2"') + "@hookimpl\ndef lifespan(): 1 / 0"),
        ("words.py", "WORD = "),
    ],
    ids=["syntax", "import", "register_tools", "lifespan", "lazy module"],
)
async def test_the_old_set_stays_if_the_new_one_fails(install, start, file, source):
    package = install("demo")
    async with start("demo") as session:
        assert await version(session) == "1a"
        working = (package / file).read_text()
        (package / file).write_text(source)
        with pytest.raises(ConfigError, match="Nothing was reloaded"):
            await session.submit("/reload")
        assert await version(session) == "1a" and (await session.run("go")).text == "one"
        (package / file).write_text(working.replace('"1"', '"3"').replace("'a'", "'b'"))
        await session.submit("/reload")
        assert await version(session) in ("3a", "1b")
