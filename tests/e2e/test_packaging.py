"""Real installs into clean environments. They need the package index, or uv's cache of it."""

import os
import re
import shutil
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from agent_core.testing import call

from tests.e2e.installs import ROOT, User, copy_sources, program, sh, uv

pytestmark = [pytest.mark.timeout(600), pytest.mark.xdist_group("packaging")]


def tools_of(agent):
    return {line.split()[0] for line in sh(agent, "tool", "list", env=dict(os.environ)).splitlines()[1:]}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return copy_sources(tmp_path_factory.mktemp("repository"))


@pytest.fixture(scope="module")
def wheels(repository, tmp_path_factory):
    uv("build", "--all-packages", "--out-dir", folder := tmp_path_factory.mktemp("dist"), cwd=repository)
    return folder


@pytest.fixture
def environment(tmp_path):
    uv("venv", "--python", sys.executable, tmp_path / "env")
    return tmp_path / "env"


def install(environment, *files):
    uv("pip", "install", "--python", environment, *files)


def test_the_wheels_hold_no_path_and_install_as_the_suite(wheels, repository, environment):
    for wheel in wheels.glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            content = b"".join(map(archive.read, archive.namelist()))
            assert b"@ file:" not in content and bytes(repository.parent) not in content
            assert "agent_suite" in wheel.name or any(name.endswith("py.typed") for name in archive.namelist())
    standard = tomllib.loads((repository / "pyproject.toml").read_text())["project"]["dependencies"]
    names = ["agent_suite", *(each.partition("==")[0].replace("-", "_") for each in standard)]
    install(environment, *(next(wheels.glob(f"{name}-*.whl")) for name in names))
    agent = program(environment, "agent")
    commit = sh("git", "rev-parse", "--short=12", "HEAD", cwd=repository).strip()
    assert re.search(rf"commit {commit}, built \d{{4}}-", sh(agent, "--version"))
    before = tools_of(agent)
    uv("pip", "uninstall", "--python", environment, "agent-plugin-shell")
    shell_only = before - tools_of(agent)
    assert "bash" in shell_only and all("bash" in name or "terminal" in name for name in shell_only)


def test_the_core_and_one_outside_plugin_are_a_whole_agent(wheels, environment, model_server):
    install(environment, next(wheels.glob("agent_core*.whl")), ROOT / "examples/plugins/shout")
    model_server.add(call("shout", text="hi"), lambda sent: sent.body["messages"][-1]["content"])
    agent = program(environment, "agent")
    assert sh(agent, "-m", "m", "-u", model_server.url, "-p", "go", env=dict(os.environ), input="") == "HI\n"


def test_install_sh_installs_the_whole_suite_from_the_clone_that_holds_it(repository, tmp_path):
    user = User(tmp_path)
    assert "no release tag yet" in user.run("sh", repository / "install.sh").stderr
    assert {"read", "bash", "task"} <= tools_of(user.command)


def test_a_wheel_install_gets_a_member_and_a_newer_version_from_the_same_folder(wheels, environment, tmp_path):
    (folder := tmp_path / "wheels").mkdir()
    core, manage, todo = (
        shutil.copy(next(wheels.glob(f"agent_{name}-*.whl")), folder)
        for name in ("core", "plugin_manage", "plugin_todo")
    )
    install(environment, core, manage)
    user = User(tmp_path, program(environment, "agent"))
    user.agent("plugins", "install", "todo")
    with zipfile.ZipFile(todo) as old, zipfile.ZipFile(folder / Path(todo).name.replace("0.1.0", "0.10.0"), "w") as new:
        for name in old.namelist():
            new.writestr(name.replace("0.1.0", "0.10.0"), old.read(name).replace(b"0.1.0", b"0.10.0"))
    user.agent("update")
    assert re.search(r"todo +0.10.0 +installed +loaded", user.agent("plugins", "list"))


def test_pip_finds_every_member_inside_the_source_tree(repository, tmp_path):
    sh(sys.executable, "-m", "venv", tmp_path / "env")
    sh(program(tmp_path / "env", "pip"), "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
    with zipfile.ZipFile(next(tmp_path.glob("agent_suite*.whl"))) as archive:
        metadata = archive.read(next(name for name in archive.namelist() if name.endswith("METADATA"))).decode()
    members = re.findall(r"^Requires-Dist: agent-(?:core|plugin-)(.*)", metadata, re.MULTILINE)
    assert len(members) > 20 and all(repository.as_uri() in member for member in members)


IMPORT_EVERYTHING = """
import importlib, pkgutil, sys
package = importlib.import_module(sys.argv[1])
for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
    try:
        importlib.import_module(module.name)
    except ModuleNotFoundError as error:
        print(error.name)
"""
# Needed only by an extra of the plugin, or only when pytest loads the module.
OPTIONAL = {"rag": {"numpy", "onnxruntime", "tokenizers", "huggingface_hub"}, "evals": {"pytest"}}


def with_members(name):
    project = tomllib.loads((ROOT / "plugins" / name / "pyproject.toml").read_text())["project"]
    siblings = re.findall(r"agent-plugin-([\w-]+)", " ".join(project["dependencies"]))
    return {name}.union(*(with_members(each.replace("-", "_")) for each in siblings))


@pytest.mark.parametrize("name", sorted(path.parent.name for path in ROOT.glob("plugins/*/pyproject.toml")))
def test_each_plugin_works_with_only_what_it_declares(name, wheels, environment, model_server):
    names = ["agent_core", *(f"agent_plugin_{each}" for each in with_members(name))]
    install(environment, *(next(wheels.glob(f"{each}-*.whl")) for each in names))
    missing = sh(program(environment, "python"), "-c", IMPORT_EVERYTHING, f"agent_plugin_{name}").split()
    assert set(missing) <= OPTIONAL.get(name, set())
    model_server.add("hello")
    env = os.environ | {"AGENT_REQUIRED_PLUGINS": name}
    assert (
        sh(program(environment, "agent"), "-m", "m", "-u", model_server.url, "-p", "go", env=env, input="") == "hello\n"
    )
