"""`agent eval`."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

import typer
from agent_core import UI, Agent, AgentError, ConfigError, printable, suggestion
from agent_core.kit.files import atomic_write, read_text
from agent_core.kit.terminal import aside
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from . import EVAL_JUDGE_MODEL, optimizing, reports, statistics
from .caller import Caller
from .documents import read_document
from .loading import load_set, load_sets
from .results import Report, Trial
from .runner import Runner
from .targets import agent_under_test, find

app = typer.Typer(rich_markup_mode=None)

Sets = Annotated[list[Path], typer.Argument(help="Evaluation sets, or folders of them.")]
Repeats = Annotated[int, typer.Option(min=1, help="Trials of each case, for pass@k and pass^k.")]
Concurrency = Annotated[int, typer.Option("--concurrency", "-j", min=1, help="Trials that run at once.")]
JudgeModel = Annotated[str | None, typer.Option(help="The model that judges; by default the agent's.")]
Target = Annotated[
    str | None,
    typer.Option("--target", "-t", metavar="MODULE:NAME", help="Your own agent or workflow; file.py:name works too."),
]
User = Annotated[str | None, typer.Option(help="Who talks to the agent; by default a new user for each trial.")]
Deps = Annotated[str | None, typer.Option(metavar="MODULE:NAME", help="The deps, or a function that makes them.")]
Approver = Annotated[str | None, typer.Option(metavar="MODULE:NAME", help="In place of the agent's approver.")]
OutputType = Annotated[str | None, typer.Option(metavar="MODULE:NAME", help="In place of the agent's output_type.")]


def _found(**names: str | None) -> dict[str, Any]:
    found = {key: find(name) for key, name in names.items() if name}
    if "approver" in found and not callable(found["approver"]):
        raise ConfigError(f"The approver {names['approver']} must be a function of an ApprovalRequest.")
    return found


class _Narrator(UI):
    def print(self, text: str, style: str = "") -> None:
        aside(text)


def _check_writable(path: Path, *inputs: Path) -> None:
    """Before the run, whose results would otherwise be paid for and lost."""
    nearest = next(each for each in (path, *path.resolve().parents) if each.exists())
    if nearest.is_dir() == (nearest == path) or not os.access(nearest, os.W_OK):
        raise ConfigError(f"Cannot write {path}. Name a file in a folder that you may write.")
    if path.resolve() in map(Path.resolve, inputs):
        raise ConfigError(f"{path} would be overwritten, though this command uses it. Name another file.")


@app.command()
def run(
    context: typer.Context,
    sets: Sets,
    case: Annotated[
        list[str] | None, typer.Option(help="Run only the cases whose id matches; * is a wildcard.")
    ] = None,
    repeats: Repeats = 1,
    concurrency: Concurrency = 4,
    threshold: Annotated[float, typer.Option(min=0, max=1, help="Exit with 1 if the score is lower.")] = 1.0,
    json: Annotated[Path | None, typer.Option(help="Write the results here, for `compare`.")] = None,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML here.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write a report with charts here.")] = None,
    trpc_result: Annotated[Path | None, typer.Option(help="Write tRPC's NAME.evalset_result.json here.")] = None,
    metrics: Annotated[Path | None, typer.Option(help="The metrics file of a tRPC set.")] = None,
    judge_model: JudgeModel = None,
    keep: Annotated[bool, typer.Option("--keep", help="Keep each trial's folder.")] = False,
    target: Target = None,
    user: User = None,
    deps: Deps = None,
    approver: Approver = None,
    output_type: OutputType = None,
) -> None:
    """Run evaluation sets and recordings. Cases have the rights that you give, so coding tasks need -a."""
    command: Agent = context.obj
    command.settings.apply({"eval_judge_model": judge_model})
    if metrics and (len(sets) > 1 or sets[0].suffix.lower() != ".json"):
        raise ConfigError("--metrics goes with one tRPC set, a .json file.")
    chosen = load_set(sets[0], read_document(metrics)) if metrics else load_sets(sets)
    ids = [each.id for each in chosen.cases]
    for pattern in case or ():
        if not any(fnmatchcase(each, pattern) for each in ids):
            raise ConfigError(f"No case matches {pattern}.{suggestion(pattern, ids)}")
    chosen = chosen.only([each for each in chosen.cases if any(fnmatchcase(each.id, p) for p in case or ["*"])])
    wanted = [
        (json, reports.as_json),
        (junit, reports.as_junit),
        (html, reports.as_html),
        (trpc_result, reports.as_trpc),
    ]
    outputs: list[tuple[Path, Callable[[Report], str]]] = [(path, render) for path, render in wanted if path]
    for index, (path, _) in enumerate(outputs):
        _check_writable(path, *sets, *filter(None, [metrics]), *(earlier for earlier, _ in outputs[:index]))

    def publish(report: Report) -> None:
        for path, render in outputs:
            atomic_write(path, render(report))
        print(reports.as_table(report))

    agent = agent_under_test(target, command)
    caller = Caller(user, **_found(deps=deps, approver=approver, output_type=output_type))
    judge = command if command.settings[EVAL_JUDGE_MODEL] else agent
    runner = Runner(agent, chosen, repeats, concurrency, keep, caller, judge=judge)
    try:
        report = asyncio.run(_with_progress(runner))
    except (KeyboardInterrupt, AgentError):
        if runner.finished:
            publish(runner.report(f"it was stopped after {runner.finished} of {runner.total} trials."))
        raise
    publish(report)
    if not report.score >= threshold - 1e-9:
        aside(f"The score is under the threshold of {threshold:.0%}.")
        raise typer.Exit(1)


async def _with_progress(runner: Runner) -> Report:
    console = Console(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task, failed = progress.add_task("", total=runner.total), 0

        def advance(trial: Trial) -> None:
            nonlocal failed
            failed += trial.status != "passed"
            progress.update(task, advance=1, description=f"{failed} failed")

        return await runner.run(advance, _Narrator())


@app.command()
def compare(
    before: Annotated[Path, typer.Argument(help="What `run --json` wrote.")],
    after: Annotated[Path, typer.Argument(help="The same for the later run.")],
    fail_on_regression: Annotated[
        bool, typer.Option("--fail-on-regression", help="Exit with 1 if any case passes less often, or is gone.")
    ] = False,
    html: Annotated[Path | None, typer.Option(help="Write the later run's report here, with the comparison.")] = None,
) -> None:
    """Show two runs with confidence intervals. Exits with 1 if the second, or one of its cases, is clearly worse."""
    first, second = Report.load(before), Report.load(after)
    found = statistics.compare(first, second)
    print(reports.comparison_table(first, second, found))
    if to_blame := found.regressed if fail_on_regression else found.broken:
        aside(f"Regressed: {', '.join(to_blame)}")
    if html:
        _check_writable(html, before, after)
        atomic_write(html, reports.as_html(second, first))
    raise typer.Exit(int(found.verdict == "worse" or bool(to_blame)))


@app.command()
def add(
    context: typer.Context,
    from_session: Annotated[str, typer.Option(metavar="ID", help="A conversation's id, start of an id, or title.")],
    file: Annotated[Path | None, typer.Argument(help="The set to add it to; by default evals/ID.yaml.")] = None,
    id: Annotated[str, typer.Option(help="The case's id; by default from the conversation's title.")] = "",
    files_from: Annotated[Path | None, typer.Option(help="A folder with the files as they were at its start.")] = None,
    include: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="More files to copy.")] = None,
    target: Target = None,
    user: Annotated[str, typer.Option(help="Whose conversation it is.")] = "local",
) -> None:
    """Turn a conversation into a case that replays with no key."""
    from .recording import record

    agent = agent_under_test(target, context.obj)
    recorded = asyncio.run(record(agent, from_session, file, id, files_from, include or (), user))
    for warning in recorded.warnings:
        aside(warning)
    shown, case = os.path.relpath(recorded.file), recorded.case
    print(printable(f"Added {case['id']} to {shown} (turns: {len(case['turns'])}, files: {len(case['files'])})."))
    replay = f"agent eval run {shown} --target {target}" if target else f"agent eval run {shown}"
    aside(f"It holds the conversation and those files, so read it before you share it. Replay it: {replay}")


@app.command()
def optimize(
    context: typer.Context,
    sets: Sets,
    out: Annotated[Path, typer.Option(help="Where each better prompt is written.")],
    prompt: Annotated[Path | None, typer.Option(help="A file with the prompt to start from.")] = None,
    rounds: Annotated[int, typer.Option(min=1, help="Most changes to try.")] = 3,
    replace: Annotated[bool, typer.Option("--replace", help="The prompt replaces the base prompt.")] = False,
    repeats: Repeats = 1,
    concurrency: Concurrency = 4,
    judge_model: JudgeModel = None,
    target: Target = None,
    user: User = None,
    deps: Deps = None,
    approver: Approver = None,
    output_type: OutputType = None,
) -> None:
    """Improve a prompt, keeping a change only if held-out cases improve."""
    context.obj.settings.apply({"eval_judge_model": judge_model})
    _check_writable(out, *sets, *filter(None, [prompt]))
    try:
        text = read_text(prompt).strip() if prompt else ""
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"The prompt file {prompt} cannot be read as UTF-8 text: {error}") from None

    def show(tried: optimizing.Round) -> None:
        fate = "the starting prompt" if not tried.number else "kept" if tried.kept else "dropped"
        aside(f"Round {tried.number}: {tried.held_out:.1%} on held-out cases, {fate}")
        if tried.number and tried.kept:
            atomic_write(out, tried.prompt + "\n")

    agent = agent_under_test(target, context.obj)
    options: dict[str, Any] = {"rounds": rounds, "replace": replace, "repeats": repeats, "concurrency": concurrency}
    options |= _found(deps=deps, approver=approver, output_type=output_type)
    options |= {"user": user, "judge": context.obj if context.obj.settings[EVAL_JUDGE_MODEL] else agent}
    best = asyncio.run(optimizing.optimize(agent, load_sets(sets), text, on_round=show, **options))
    if best.after is best.before:
        print(f"No change improved the held-out cases, so {out} was not written.")
        return
    print(reports.comparison_table(best.before, best.after, statistics.compare(best.before, best.after)))
    print(f"Use it with --{'' if replace else 'append-'}system-prompt {out}")
