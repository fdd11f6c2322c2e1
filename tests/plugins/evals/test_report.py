import json
from pathlib import Path

from agent_core.testing import call
from agent_plugin_evals import Report
from agent_plugin_evals.reports import as_html


def test_one_failure_in_many_is_not_rounded_away():
    for count, score in ((250, "99.6%"), (5000, "99.98%")):
        cases = [
            {"id": str(n), "prompt": "", "trials": [{"status": "passed" if n else "failed"}]} for n in range(count)
        ]
        assert f'"big">{score}<' in as_html(Report(name="n", model="m", started="", cases=cases))


def test_each_reason_stands_at_its_turn_and_two_runs_are_compared(agent_cli, model_server, workspace):
    agent_cli.plugins = ["evals", "shell", "builtin_tools"]
    turns = [
        {"prompt": "First question", "expect": [{"contains": "apple"}, {"contains": "pear"}]},
        {"prompt": "Second question", "expect": [{"check": "test -e made.txt"}]},
    ]
    (workspace / "set.json").write_text(json.dumps({"cases": [{"id": "fruit", "turns": turns}]}))
    model_server.add("apple pear", call("write", path="made.txt", content="x"), "Made.", "A **plum**", "Not made.")
    assert agent_cli("eval", "run", "set.json", "-a", "--json", "a.json").returncode == 0
    assert agent_cli("eval", "run", "set.json", "-a", "--json", "b.json").returncode == 1
    agent_cli("eval", "compare", "a.json", "b.json", "--html", "out/both.html")
    page = Path("out/both.html").read_text()
    order = ["-100.0%", "First question", "<strong>plum", "apple", "pear", "Second q", "Not made", "$ test -e made.txt"]
    places = [page.index(text) for text in order]
    assert places == sorted(places) and "The run before, trial 1" in page
