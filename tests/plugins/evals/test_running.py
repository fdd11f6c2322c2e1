import asyncio
import json
import os
import shlex
import signal
import threading
from pathlib import Path
from xml.etree import ElementTree

import pexpect
import pytest
from agent_core import Agent, AgentError, ModelInfo, ProviderError, Session, Usage, data_dir
from agent_core.testing import Reply, ScriptedProvider, call, require_program
from agent_plugin_evals import Report, compare, evaluate, optimize
from agent_plugin_evals.statistics import paired_interval, wilson

from tests.plugins.evals.helpers import PLUGINS, documented, run_python, trial_of


def cases(count, **more):
    return [{"id": f"c{n}", "prompt": f"Task {n}", "expect": {"exact": "yes"}, **more} for n in range(count)]


async def test_cases_run_at_once_each_in_its_own_folder():
    together, folders = asyncio.Barrier(3), []

    async def meet(session: Session) -> str:
        """Wait for the others."""
        folders.append(session.cwd)
        await together.wait()
        return "met"

    model = ScriptedProvider(lambda request: "yes" if request.messages[-1].role == "tool" else call("meet"))
    assert (await evaluate(Agent(model, tools=[meet]), cases(3, timeout=60), concurrency=3)).score == 1
    assert len(set(folders)) == 3
    assert not any(folder.parent.exists() for folder in folders)


async def test_a_run_leaves_nothing_in_the_users_data_or_project(workspace):
    script = [
        call("todo", todos=[{"content": "x", "status": "pending"}]),
        call("memory_add", memory="x", scope="user"),
        call("write", path="a", content="x"),
        "yes",
    ]
    plugins = [*PLUGINS, "sessions", "todo", "memory", "checkpoints", "evolution"]
    expect = {"check": "test -f a", "tools": ["todo", "memory_add", "write"]}
    trial = await trial_of(script, expect, plugins=plugins, evolution=True, evolution_min_tool_calls=1)
    assert (trial.status, trial.notices) == ("passed", [])
    assert not data_dir().exists()
    assert not list(workspace.iterdir())


async def test_a_case_has_no_more_rights_than_the_user_gives(workspace):
    script = [call("write", path="a", content="x"), "yes"]
    config = {"files": {".agent/config.json": '{"mode": "auto"}'}}
    trial = await trial_of(script, {"check": "test -f a"}, config, mode="ask", trust=True)
    assert trial.status == "failed"
    assert "run with -a" in trial.notices[0]
    await trial_of([call("write", path=str(workspace / "a"), content="x"), "yes"], {"exact": "yes"}, add_dirs=["."])
    assert not (workspace / "a").exists()


async def test_the_projects_settings_plugins_and_prompts_are_what_is_measured(workspace):
    (workspace / ".agent/plugins").mkdir(parents=True)
    (workspace / "tone.md").write_text("Speak like a sailor.")
    config = {"append_system_prompt": ["tone.md"], "disallowed_tools": ["bash"]}
    (workspace / ".agent/config.json").write_text(json.dumps(config))
    (workspace / ".agent/plugins/extra.py").write_text(
        "from agent_core import *\n@hookimpl\ndef register_prompt_sections(): return [PromptSection('x', 'Ahoy')]"
    )
    await trial_of(
        model := ScriptedProvider(["yes"]), {"exact": "yes"}, trust=True, terminal=True, plugins=[*PLUGINS, "extra"]
    )
    assert "sailor" in model.requests[0].system
    assert "Ahoy" in model.requests[0].system
    assert "bash" not in [tool.name for tool in model.requests[0].tools]


@pytest.mark.parametrize(
    ("script", "case", "status", "why"),
    [
        ([call("read", path="a"), "yes"], {"max_steps": 1}, "failed", "limit of 1 steps"),
        ([Reply("yes", delay=60)], {"timeout": 0.05}, "failed", "did not finish"),
        ([ProviderError("Bad request")], {}, "error", "Bad request"),
    ],
)
async def test_a_case_that_does_not_finish(script, case, status, why):
    trial = await trial_of(script, {"not_contains": "no"}, case)
    assert trial.status == status
    assert why in trial.reason


async def test_repeats_give_pass_at_k_and_pass_hat_k():
    report = await evaluate(Agent(ScriptedProvider(["yes", "no", "yes", "no"])), cases(1), repeats=4, concurrency=1)
    assert report.summary.pass_at_k == pytest.approx({1: 1 / 2, 2: 5 / 6, 3: 1, 4: 1})
    assert report.summary.pass_hat_k == pytest.approx({1: 1 / 2, 2: 1 / 6, 3: 0, 4: 0})


def test_intervals_by_hand():
    assert wilson(0.8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    gains, losses = 7 / 22, 2 / 22  # six gains and one loss in twenty, each with one added
    reach = 1.96 * ((gains + losses - (gains - losses) ** 2) / 22) ** 0.5
    assert paired_interval([1] * 6 + [-1] + [0] * 13) == pytest.approx((5 / 22 - reach, 5 / 22 + reach), abs=1e-4)


async def test_one_changed_case_is_no_clear_difference():
    bad, good = [await evaluate(Agent(ScriptedProvider([answer])), cases(1)) for answer in ("no", "yes")]
    assert compare(bad, good).verdict == "no clear difference"


def test_reports_threshold_and_compare(agent_cli, model_server, workspace):
    agent_cli.plugins = ["evals"]
    (workspace / "set.json").write_text(json.dumps(cases(8)))
    hostile = "<script>alert(1)</script>\x1b[2J\x00"
    model_server.add(*["yes"] * 9, *[hostile] * 7)
    assert agent_cli("eval", "run", "set.json", "--json", "a.json").returncode == 0
    done = agent_cli("eval", "run", "set.json", "--json", "b.json", "--junit", "b.xml", "--html", "out/b.html")
    assert (done.returncode, "Score 12.5%" in done.stdout, "\x1b" in done.stdout) == (1, True, False)
    suite = ElementTree.parse("b.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), len(suite.findall("*/failure"))) == ("8", "7", 7)
    page = Path("out/b.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    compared = agent_cli("eval", "compare", "a.json", "b.json")
    assert compared.returncode == 1
    assert "-87.5% (95% interval -100% to -30%): worse" in compared.stdout
    model_server.add("yes", "no")
    assert agent_cli("eval", "run", "set.json", "--case", "c[01]", "--threshold", "0.5").returncode == 0


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("run set.json --json set.json", "overwritten"),
        ("run set.json --html set.json/x", "Cannot write"),
        ("run set.json --case x", "No case matches"),
        ("compare set.json set.json", "is not what"),
    ],
)
def test_wrong_usage(agent_cli, model_server, workspace, words, why):
    agent_cli.plugins = ["evals"]
    (workspace / "set.json").write_text(json.dumps(cases(1)))
    done = agent_cli("eval", *words.split())
    assert (done.returncode, why in done.stderr, model_server.requests) == (2, True, [])


def test_a_bad_key_stops_the_run_and_keeps_what_finished(agent_cli, model_server, workspace):
    agent_cli.plugins = ["evals"]
    (workspace / "set.json").write_text(json.dumps(cases(5)))
    model_server.add("yes", Reply("Invalid key", status=401))
    assert agent_cli("eval", "run", "set.json", "-j", 1, "--json", "out.json").returncode == 1
    assert (len(model_server.requests), Report.load("out.json").stopped) == (2, "it was stopped after 1 of 5 trials.")


def heed_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # tests started in a shell's background inherit it ignored


def test_a_terminal_shows_progress_and_an_interrupt_keeps_what_finished(agent_cli, model_server, workspace):
    agent_cli.plugins = ["evals"]
    (workspace / "set.json").write_text(json.dumps(cases(3)))
    asked = threading.Event()
    model_server.add("no", lambda request: asked.set() or Reply("yes", delay=100))
    words = [*agent_cli.argv[1:], "eval", "run", "set.json", "-j", "1", "--json", "out.json"]
    environment = agent_cli.environment({"TERM": "xterm"})
    child = pexpect.spawn(agent_cli.argv[0], words, env=environment, timeout=60, preexec_fn=heed_interrupts)
    child.expect("1/3.*1 failed")
    assert asked.wait(60)
    os.kill(child.pid, signal.SIGINT)
    child.expect("Incomplete")
    child.expect(pexpect.EOF)
    assert (child.wait(), len(Report.load("out.json").cases)) == (130, 1)


def learner(proposals):
    """Right on the training task with either hint, and on the held-out one only with the general hint."""

    def reply(system, last):
        if "<prompt>" in system:
            assert "Task 1" not in last
            return f"<prompt>{proposals.pop(0)}</prompt>"
        return "yes" if "general" in system or ("narrow" in system and last == "Task 0") else "no"

    return reply, [*cases(1), cases(2, held_out=True)[1]]


async def test_optimize_keeps_a_change_only_if_held_out_cases_improve():
    reply, data = learner(["A narrow hint", "A general hint"])
    model = ScriptedProvider(lambda request: reply(request.system, request.messages[-1].text))
    best = await optimize(Agent(model), data, "Start", rounds=5)
    assert [(each.prompt, each.kept) for each in best.rounds[1:]] == [
        ("A narrow hint", False),
        ("A general hint", True),
    ]
    assert (best.prompt, best.before.score, best.after.score) == ("A general hint", 0, 1)


def test_the_documented_optimize_command(agent_cli, model_server, workspace):
    agent_cli.plugins = ["evals"]
    reply, data = learner(["A general hint"])
    model_server.add(*[lambda got: reply(*(got.body["messages"][at]["content"] for at in (0, -1)))] * 4)
    (workspace / "cases.yaml").write_text(json.dumps(data))
    (workspace / "prompt.md").write_text("Start")
    done = agent_cli(*shlex.split(documented("evals.md", "sh")[1].splitlines()[1])[1:])
    assert done.returncode == 0, done.stderr
    assert (Path("prompt.md").read_text(), Path("better.md").read_text()) == ("Start", "A general hint\n")


async def test_the_documented_set_and_program(workspace, model_server, monkeypatch):
    (workspace / "set.yaml").write_text(documented("evals.md", "yaml")[0])
    write = call("write", path="greeting.txt", content="hello")
    model = ScriptedProvider([call("read", path="settings.json"), "8080", write, "Done", "Hello"])
    assert (await evaluate(Agent(model, plugins=PLUGINS, mode="auto"), "set.yaml", concurrency=1)).score == 1
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.url)
    model_server.add("Oslo", "It is of course the city of Oslo")
    assert (await run_python(documented("evals.md", "python")[0]))["report"].score == 0.5


def test_the_sandbox_confines_a_trial_and_its_check(agent_cli, model_server, workspace):
    require_program("bwrap")
    agent_cli.plugins = ["evals", "shell", "sandbox"]
    escape = f"touch {workspace}/escaped"
    check = f'{escape}; $PYTHON -c "import pytest" && grep -q hi made'
    (workspace / "set.json").write_text(json.dumps([{"id": "a", "prompt": "Go", "expect": {"check": check}}]))
    model_server.add(call("bash", command=f"echo hi > made; {escape}"), "done")
    result = agent_cli("eval", "run", "set.json", "--sandbox")
    assert result.returncode == 0, result.stdout
    assert not (workspace / "escaped").exists()


@pytest.mark.parametrize("concurrency", [1, 4])
async def test_max_cost_binds_the_whole_set(concurrency):
    info = ModelInfo(input_price=0.5e6, output_price=0)
    model = ScriptedProvider(lambda request: Reply("yes", usage=Usage(1, 1)), info=info)
    with pytest.raises(AgentError, match=r"allows \$2 for the whole set"):
        await evaluate(Agent(model, plugins=["evals"], max_cost=2), cases(30), concurrency=concurrency)
    assert 4 <= len(model.requests) < 4 + concurrency
