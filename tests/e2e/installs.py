"""What the tests of real installs share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
# With the user's home, where installers keep their caches and settings.
REAL_ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("AGENT_")} | {
    "UV_COMPILE_BYTECODE": "0"
}
REAL_SETTINGS = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def sh(*argv, env=None, **options):
    done = subprocess.run(list(map(str, argv)), env=env or REAL_ENVIRONMENT, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def uv(*args, **options):
    return sh(sys.executable, "-m", "uv", *args, **options)


def program(environment, name):
    return environment / ("Scripts" if os.name == "nt" else "bin") / name


def commit(repository, tag=None):
    sh("git", "add", ".", cwd=repository)
    sh("git", "-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "--allow-empty", "-m.", cwd=repository)
    if tag:
        sh("git", "tag", tag, cwd=repository)
    return sh("git", "rev-parse", "--short=12", "HEAD", cwd=repository).strip()


def copy_sources(folder, plugins=None):
    """The sources as a git repository outside the checkout. With `plugins`, the suite has only those."""
    members = [path.parent.name for path in ROOT.glob("plugins/*/pyproject.toml")]
    for name in ("core", *(f"plugins/{name}" for name in plugins or members)):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("hatch_build.py", "install.sh", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    absent = [f"agent-plugin-{name.replace('_', '-')}" for name in members if plugins and name not in plugins]
    lines = (ROOT / "pyproject.toml").read_text().splitlines(keepends=True)
    (folder / "pyproject.toml").write_text("".join(line for line in lines if not any(map(line.__contains__, absent))))
    sh("git", "init", "--initial-branch=main", cwd=folder)
    commit(folder)
    return folder


class User:
    """Someone with empty folders of their own, who shares only the installers' settings and caches."""

    def __init__(self, home, command=None):
        self.home, self.command = home, command or home / "bin/agent"
        (home / "config").mkdir()
        for installer in ("uv", "pip"):
            (home / "config" / installer).symlink_to(REAL_SETTINGS / installer)
        self.env = REAL_ENVIRONMENT | {
            "PATH": os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"])),
            "UV_PYTHON": sys.executable,
            "UV_TOOL_DIR": str(home / "tools"),
            "UV_TOOL_BIN_DIR": str(home / "bin"),
            "XDG_CONFIG_HOME": str(home / "config"),
            "XDG_DATA_HOME": str(home / "data"),
        }

    def run(self, *argv, code=0):
        argv = list(map(str, argv))
        done = subprocess.run(argv, env=self.env, cwd=self.home, input="", capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def agent(self, *args):
        return self.run(self.command, *args).stdout

    def refused(self, *args, code=1):
        return self.run(self.command, *args, code=code).stderr
