"""Plugins and updates in real installations of a suite cut down to a few members."""

import http.server
import json
import platform
import sys
import threading

import pytest
from agent_core.testing import call

from tests.e2e.installs import User, commit, copy_sources, program, sh, uv

pytestmark = [pytest.mark.timeout(600), pytest.mark.xdist_group("updating")]


def edit(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new, 1))


def greets(user, plugin="demo"):
    return user.agent("tool", "run", f"{plugin}_greet", "--input", "Ada") == "Hello, Ada!\n"


@pytest.fixture(scope="module")
def index():
    """An empty package index that installers ask first. It keeps the paths that they asked for."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        def log_message(self, *args):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/simple", asked
        server.shutdown()


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = copy_sources(tmp_path_factory.mktemp("repository"), ["manage"])
    commit(folder, "v0.9.0")
    return folder


@pytest.fixture(scope="module")
def user(repository, index, tmp_path_factory):
    """Has installed the latest release with install.sh and uv, and then a scaffolded plugin."""
    release = commit(repository, "v0.10.0")
    commit(repository, "v0.11.0rc1")
    user = User(tmp_path_factory.mktemp("user"))
    assert release in user.run("sh", repository / "install.sh", repository.as_uri()).stdout
    url, asked = index
    user.env["UV_INDEX"] = url
    user.agent("plugins", "new", "demo")
    user.agent("plugins", "install", "agent-plugin-demo")
    yield user
    assert asked and [path for path in asked if "agent" in path] == []


def test_a_scaffolded_plugin_is_called_and_survives_an_update(user, repository, model_server):
    release = commit(repository, "v0.12.0")
    commit(repository)
    assert release in user.agent("update") and release in user.agent("--version")
    model_server.add(call("demo_greet", person="Ada"), lambda sent: sent.body["messages"][-1]["content"])
    assert user.agent("-m", "m", "-u", model_server.url, "-p", "go") == "Hello, Ada!\n"
    assert "Already up to date" in user.agent("update")


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("core/pyproject.toml", '"pluggy>=', '"pluggy<0.1", "pluggy>=', "The installer failed"),
        ("core/src/agent_core/cli/main.py", "import asyncio", "import asyncoi", "asyncoi"),
    ],
    ids=["cannot be installed", "does not start"],
)
def test_a_failed_update_leaves_the_old_version_working(user, repository, file, old, new, cause):
    version = user.agent("--version")
    edit(repository / file, old, new)
    commit(repository)
    try:
        error = user.refused("update", "--ref", "main")
    finally:
        edit(repository / file, new, old)
        commit(repository)
    assert cause in error and "Nothing was changed" in error
    assert user.agent("--version") == version and greets(user)


def test_reload_sees_a_plugin_that_was_installed_and_edited_meanwhile(user):
    script = """
import asyncio, pathlib, subprocess, sys
from agent_core import Agent

async def main():
    async with Agent(plugins="all").session() as session:
        subprocess.run([sys.argv[1], "plugins", "install", "-e", "agent-plugin-live"], check=True)
        for _ in range(2):
            await session.submit("/reload")
            print((await session.call_tool("live_greet", {"person": "Ada"})).text)
            file = pathlib.Path("agent-plugin-live/src/agent_plugin_live/__init__.py")
            file.write_text(file.read_text().replace("Hello", "Howdy"))

asyncio.run(main())
"""
    user.agent("plugins", "new", "live")
    output = user.run(program(user.home / "tools/agent-suite", "python"), "-c", script, user.command).stdout
    user.agent("plugins", "uninstall", "live")
    assert output.endswith("Hello, Ada!\nHowdy, Ada!\n")


def test_plugins_outlive_a_rebuild_of_the_environment(user):
    user.run("uv", "tool", "upgrade", "--reinstall", "agent-suite", "--quiet")
    assert "agent plugins restore" in user.run(user.command, "-p", "/reload").stderr
    assert user.agent("plugins", "restore") == "Restored agent-plugin-demo.\n"
    assert greets(user)


@pytest.mark.parametrize(
    ("file", "old", "new", "cause", "code"),
    [
        ("src/agent_plugin_bad/__init__.py", "from agent_core", "from nowhere", "would fail to load", 1),
        ("pyproject.toml", '"agent-core"', '"agent-core>=9"', "does not fit", 1),
        ("pyproject.toml", '"agent-core"', '"agent-plugin-unheard-of"', "no index is asked", 2),
        ("pyproject.toml", '"agent.plugins"', '"other"', "is no plugin", 2),
    ],
)
def test_a_bad_plugin_is_not_installed(user, tmp_path, file, old, new, cause, code):
    user.agent("plugins", "new", "bad", "--dir", tmp_path)
    edit(tmp_path / file, old, new)
    assert cause in user.refused("plugins", "install", tmp_path, code=code)
    assert not list(user.home.glob("tools/*/lib/*/site-packages/*bad*"))


def test_pip_installs_a_plugin_with_its_library_and_script_and_removes_it(repository, tmp_path):
    environment = tmp_path / "my env"
    uv("venv", "--python", sys.executable, environment)
    uv("pip", "install", "--python", environment, "pip", repository / "core", repository / "plugins/manage")
    next(environment.rglob("agent_core-*/INSTALLER")).write_text("pip")  # uv is only the quick way to get there
    user = User(tmp_path, program(environment, "agent"))
    user.agent("plugins", "new", "demo")
    extras = '[project.optional-dependencies]\nmore = ["iniconfig"]\n[project.scripts]\nsay = "platform:system"\n'
    edit(tmp_path / "agent-plugin-demo/pyproject.toml", "[project.entry", f"{extras}[project.entry")
    user.agent("plugins", "install", "--editable", "agent-plugin-demo[more]")
    assert greets(user) and next(environment.rglob("agent_plugin_demo-*/INSTALLER")).read_text() == "pip\n"
    sh(program(environment, "python"), "-c", "import iniconfig")
    assert user.run(program(environment, "say"), code=1).stderr.strip() == platform.system()
    user.agent("plugins", "uninstall", "demo")
    assert "demo" not in user.agent("plugins", "list") and not program(environment, "say").exists()
    recorded = json.loads((tmp_path / "data/agent/installed-plugins.json").read_text())
    assert recorded == {"version": 1, "environments": {str(environment): {}}}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--fast"], "not an option"), (["--ref"], "needs a value"), (["nowhere"], "neither a URL nor a folder")],
)
def test_install_sh_refuses_bad_arguments(repository, tmp_path, arguments, cause):
    assert cause in User(tmp_path).run("sh", repository / "install.sh", *arguments, code=2).stderr
