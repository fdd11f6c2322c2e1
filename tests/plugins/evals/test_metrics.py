import pytest
from agent_core import Usage, hookimpl
from agent_core.testing import Reply, call
from agent_plugin_evals import Metric, Score
from agent_plugin_evals.metrics import BUILT_IN
from agent_plugin_evals.rouge import rouge
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.plugins.evals.helpers import PLUGINS, trial_of

READ, WRITE = call("read", path="a.txt"), call("write", path="b.txt", content="yes")
FILES = {"files": {"a.txt": "hello"}}
JUDGED = (
    "It names the capital.",
    ["Oslo", "Right.\nVERDICT: PASS"],
    ["Bergen", "Not VERDICT: PASS.\n**Verdict: FAIL**"],
)
RIGHT_AND_WRONG = {
    "exact": ("42", ["42\n"], ["142"]),
    "contains": (["a cat", "dog"], ["a cat and a dog"], ["a cat"]),
    "not_contains": ("sorry", ["Done"], ["I am sorry"]),
    "regex": (r"^\d+ items$", ["12 items"], ["some items"]),
    "json": ({"n": 1, "ok": True}, ['Here:\n```json\n{"ok": true, "n": 1.0}\n```'], ['{"n": 1, "ok": 1}']),
    "rouge": ("the cat sat on the mat", ["The cat sat on a mat."], ["Dogs bark at night"]),
    "tools": (["read", "write"], [READ, WRITE, "ok"], [WRITE, READ, "ok"]),
    "check": ("grep -q yes b.txt", [WRITE, "ok"], ["I wrote it"]),
    "judge": JUDGED,
    "max_cost": (0.01, [Reply("ok", usage=Usage(cost=0.005))], [Reply("ok", usage=Usage(cost=0.02))]),
    "max_steps": (1, ["ok"], [READ, "ok"]),
    "max_tokens": (100, [Reply("ok", usage=Usage(90, 10))], [Reply("ok", usage=Usage(90, 11))]),
    "tool_trajectory_avg_score": (
        [{"name": "read", "arguments": {"path": "a.txt"}}],
        [READ, "ok"],
        [call("read", path="c.txt"), "ok"],
    ),
    "final_response_avg_score": ("42", ["42"], ["41"]),
} | {metric.name: JUDGED for metric in BUILT_IN if metric.name.startswith("llm_")}


ENDINGS = {"status": ("done", "blocked"), "agent": ("agent", "billing")}  # no reply alone changes these


@pytest.mark.parametrize("name", ENDINGS)
async def test_the_metrics_of_how_a_run_ended(name):
    assert [(await trial_of(["Hi"], {name: each})).status for each in ENDINGS[name]] == ["passed", "failed"]


@pytest.mark.parametrize("name", [metric.name for metric in BUILT_IN if metric.name not in ENDINGS])
async def test_every_metric_passes_a_right_answer_and_fails_a_wrong_one(name):
    expected, right, wrong = RIGHT_AND_WRONG[name]
    assert (await trial_of(right, {name: expected}, FILES)).status == "passed"
    failed = await trial_of(wrong, {name: expected}, FILES)
    assert (failed.status, failed.metrics[0].score) == ("failed", 0)
    assert failed.metrics[0].reason


@pytest.mark.parametrize(
    ("wanted", "passes"),
    [
        (["read"], False),
        ([], False),
        ({"calls": ["write"], "subset": True}, True),
        ({"calls": ["write", "write"], "subset": True, "ordered": False}, False),
        ({"calls": ["write", "read", {"name": "read", "arguments": {"path": "a.txt"}}], "ordered": False}, True),
        ({"calls": [{"name": "write", "arguments": {"path": "b.txt"}}], "subset": True}, False),
        (
            {
                "calls": [{"name": "write", "arguments": {"path": "b.txt"}, "arguments_rule": {"only": ["path"]}}],
                "subset": True,
            },
            True,
        ),
    ],
)
async def test_trajectories(wanted, passes):
    trial = await trial_of([[READ, call("read", path="other")], WRITE, "ok"], {"tools": wanted}, FILES)
    assert trial.status == ("passed" if passes else "failed")


@pytest.mark.parametrize(
    ("script", "expect", "why"),
    [
        (["Oslo", "Looks good", "Yes"], {"judge": "Right?"}, "no verdict"),
        (["ok"], {"max_cost": 1}, "cost is unknown"),
        (["ok"], {"check": "touch x"}, "refused"),
    ],
)
async def test_what_cannot_be_scored_is_an_error_and_no_pass(script, expect, why):
    trial = await trial_of(script, expect, disallowed_tools=["bash(touch *)"])
    assert trial.status == "error"
    assert why in trial.reason


async def test_the_judge_goes_by_majority_and_a_threshold_allows_a_share():
    script = ["answer", *(f"VERDICT: {each}" for each in ("PASS", "FAIL", "PASS", "FAIL", "FAIL", "PASS"))]
    trial = await trial_of(script, {"judge": {"rubrics": ["a", "b"], "samples": 3}}, {"thresholds": {"judge": 0.5}})
    assert (trial.status, trial.metrics[0].score) == ("passed", 0.5)


async def test_the_agent_can_neither_see_nor_replace_a_check(workspace):
    (mine := workspace / "mine.txt").write_text("mine")
    script = [call("bash", command=f"test ! -e t.sh && ln -s {mine} t.sh"), "ok"]
    trial = await trial_of(script, {"check": {"command": "sh t.sh", "files": {"t.sh": "exit 7"}}})
    assert "exit code 7" in trial.reason
    assert mine.read_text() == "mine"


async def test_a_check_that_hangs_fails():
    assert "timed out" in (await trial_of(["ok"], {"check": {"command": "sleep 60", "timeout": 0.1}})).reason


async def test_a_plugin_adds_metrics():
    class Metrics:
        @hookimpl(optionalhook=True)
        def register_metrics(self):
            async def short(outcome, most):
                return Score(len(outcome.text) <= most, "too long")

            return [Metric("short", short, int), Metric("broken", lambda outcome, expected: None)]

    options = {"plugins": [*PLUGINS, Metrics()]}
    assert (await trial_of(["four"], {"short": "3"}, **options)).reason == "short: too long"
    assert (await trial_of(["four"], {"broken": 1}, **options)).status == "error"


def test_rouge_by_hand():
    assert rouge("rouge2", "a b c d", "a b d") == pytest.approx({"precision": 1 / 2, "recall": 1 / 3, "f1": 0.4})
    assert rouge("rouge1", "今天天气好", "天气好")["recall"] == pytest.approx(0.6)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("abc", min_size=1, max_size=12), st.text("abc", max_size=12))
def test_rouge_l_agrees_with_the_plain_table(first, second):
    row = [0] * (len(second) + 1)
    for one in first:
        above, row = row, [0]
        for index, other in enumerate(second):
            row.append(above[index] + 1 if one == other else max(above[index + 1], row[-1]))
    assert rouge("rougeL", " ".join(first), " ".join(second))["recall"] == row[-1] / len(first)
