import sys

import pytest
from agent_core.testing import call, require_program

from tests.core.repl.helpers import ENTER

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")


def test_the_trust_question_offers_the_sandbox_for_the_folder(start, agent_cli, model_server, workspace):
    require_program("bwrap")
    agent_cli.plugins = ["shell", "sandbox"]
    terminal = start(trusted=False)
    terminal.expect("run commands in a sandbox")
    terminal.send("s" + ENTER)
    terminal.expect("project ·")
    terminal.enter("/sandbox")
    terminal.expect("The sandbox is on")
    model_server.add(call("bash", command="touch made ../escaped"), "Done.")
    assert agent_cli("-p", "go").returncode == 0
    assert (workspace / "made").exists() and not (workspace.parent / "escaped").exists()
