"""Real installs into clean environments. They need the package index, or uv's cache of it."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from agent_core.testing import call

ROOT = Path(__file__).parents[2]
REAL_ENVIRONMENT = dict(os.environ)  # with the user's home, where installers keep their caches and settings

pytestmark = [pytest.mark.timeout(600), pytest.mark.xdist_group("packaging")]


def sh(*argv, env=None, **options):
    done = subprocess.run(list(map(str, argv)), env=env or REAL_ENVIRONMENT, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def uv(*args, **options):
    return sh(sys.executable, "-m", "uv", *args, **options)


def program(environment, name):
    return environment / ("Scripts" if os.name == "nt" else "bin") / name


def tools_of(agent):
    return {line.split()[0] for line in sh(agent, "tool", "list", env=dict(os.environ)).splitlines()[1:]}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The sources as a git repository outside the checkout."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("core", "plugins"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    for args in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "-m", "."],
    ):
        sh("git", *args, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheels(repository, tmp_path_factory):
    uv("build", "--all-packages", "--out-dir", folder := tmp_path_factory.mktemp("dist"), cwd=repository)
    return folder


@pytest.fixture
def environment(tmp_path):
    uv("venv", "--python", sys.executable, tmp_path / "env")
    return tmp_path / "env"


def install(environment, wheels, *requirements):
    uv("pip", "install", "--python", environment, "--find-links", wheels, *requirements)


def test_the_wheels_hold_no_path_and_install_as_the_suite(wheels, repository, environment):
    for wheel in wheels.glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            content = b"".join(map(archive.read, archive.namelist()))
            assert b"@ file:" not in content and bytes(repository.parent) not in content
            assert "agent_suite" in wheel.name or any(name.endswith("py.typed") for name in archive.namelist())
    install(environment, wheels, next(wheels.glob("agent_suite*.whl")))
    agent = program(environment, "agent")
    commit = sh("git", "rev-parse", "--short=12", "HEAD", cwd=repository).strip()
    assert re.search(rf"commit {commit}, built \d{{4}}-", sh(agent, "--version"))
    before = tools_of(agent)
    uv("pip", "uninstall", "--python", environment, "agent-plugin-shell")
    shell_only = before - tools_of(agent)
    assert "bash" in shell_only and all("bash" in name or "terminal" in name for name in shell_only)


def test_the_core_and_one_outside_plugin_are_a_whole_agent(wheels, environment, model_server):
    install(environment, wheels, next(wheels.glob("agent_core*.whl")), ROOT / "examples/plugins/shout")
    model_server.add(call("shout", text="hi"), lambda sent: sent.body["messages"][-1]["content"])
    agent = program(environment, "agent")
    assert sh(agent, "-m", "m", "-u", model_server.url, "-p", "go", env=dict(os.environ), input="") == "HI\n"


def test_uv_tool_installs_from_a_git_url(repository, tmp_path):
    folders = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    uv("tool", "install", "--python", sys.executable, f"git+{repository.as_uri()}", env=REAL_ENVIRONMENT | folders)
    assert {"read", "bash", "task"} <= tools_of(tmp_path / "bin/agent")


def test_pip_finds_every_member_inside_the_source_tree(repository, tmp_path):
    sh(sys.executable, "-m", "venv", tmp_path / "env")
    sh(program(tmp_path / "env", "pip"), "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
    with zipfile.ZipFile(next(tmp_path.glob("agent_suite*.whl"))) as archive:
        metadata = archive.read(next(name for name in archive.namelist() if name.endswith("METADATA"))).decode()
    members = re.findall(r"^Requires-Dist: agent-(?:core|plugin-)(.*)", metadata, re.MULTILINE)
    assert len(members) > 20 and all(repository.as_uri() in member for member in members)
