import os
import subprocess
import sys
from pathlib import Path

import pytest
from agent_core import Agent
from agent_core.testing import ScriptedProvider, require_program

HERE = Path(__file__).parent
NODE_MODULES = HERE.parents[1] / "node/mcp/node_modules"


def plain(*options, **entry):
    return {"command": sys.executable, "args": ["-S", str(HERE / "plain_server.py"), *options], **entry}


def agent_with(steps=(), servers=None, **options):
    model = ScriptedProvider(steps)
    usual = {"plugins": ["mcp"], "mode": "auto", "mcp_first_wait": 0}  # test_first_use.py covers the first look
    return Agent(model=model, mcp_servers=servers, **usual | options), model


def lines(file):
    return Path(file).read_text().split() if Path(file).exists() else []


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def node_program(package, oldest_node=18):
    node, script = require_program("node"), NODE_MODULES / "@modelcontextprotocol" / package / "dist/index.js"
    if not script.exists():
        unavailable("run `npm install --prefix tests/node/mcp`")
    if int(subprocess.check_output([node, "--version"], text=True)[1:].partition(".")[0]) < oldest_node:
        unavailable(f"{package} needs Node {oldest_node}")
    return [node, str(script)]
