import json
import subprocess
import sys
from pathlib import Path

from agent_core.testing import call

EXAMPLES = Path(__file__).parents[3] / "examples"


def run_example(agent_cli, name, *arguments):
    command = [sys.executable, EXAMPLES / name, *arguments]
    done = subprocess.run(command, env=agent_cli.environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_support_bot_remembers_each_customer_apart(agent_cli, model_server):
    def recall(request):
        return "By post." if "prefers letters" in str(request) else "I do not know."

    model_server.add([call("memory_add", memory="Ann prefers letters"), call("order_status", order_id="A-100")])
    model_server.add(lambda request: "Shipped." if "shipped on Monday" in str(request) else "?", recall, recall)
    assert run_example(agent_cli, "support_bot.py", "ann", "Write to me. Where is A-100?") == "Shipped.\n"
    assert run_example(agent_cli, "support_bot.py", "ann", "How will you reach me?") == "By post.\n"
    assert run_example(agent_cli, "support_bot.py", "bob", "How will you reach me?") == "I do not know.\n"


def test_the_research_team_revises_its_report(agent_cli, model_server):
    def reply(request):
        text = str(request)
        if "You are a researcher" in text:
            return "pro finding" if "in favour" in text else "con finding"
        if "You are the reviewer" in text:
            return "APPROVED" if "second draft" in text else "Too short."
        assert "pro finding" in text
        assert "con finding" in text
        return "second draft" if "Too short." in text else "first draft"

    model_server.add(*[reply] * 6)
    assert run_example(agent_cli, "research_team.py", "Should we move?") == "second draft\n"


def test_the_approval_workflow_pays_once_and_only_when_allowed(agent_cli):
    def workflow(verb, *arguments):
        return agent_cli("workflow", verb, EXAMPLES / "approval_workflow.py", *arguments)

    agent_cli.plugins = ["workflows"]
    assert "Refund 250.00" in workflow("run", '{"order": "A", "amount": 250}', "--thread", "big").stderr
    assert not Path("refunds.log").exists()
    for answer in (["--answer", "yes"], []):
        assert json.loads(workflow("resume", "big", *answer).stdout)["outcome"] == "paid 250.00"
    assert Path("refunds.log").read_text() == "'A' 250.0\n"
