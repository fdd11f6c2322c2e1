"""A report as text, JUnit XML and a page."""

from __future__ import annotations

import json
from datetime import datetime
from importlib.resources import files
from xml.etree import ElementTree

from agent_core import Message, format_table, printable

from .results import CaseResult, Report, Trial
from .statistics import Comparison, compare, wilson


def _range(interval: tuple[float, float], sign: str = "") -> str:
    return f"95% interval {interval[0]:{sign}.0%} to {interval[1]:{sign}.0%}"


def _status(case: CaseResult) -> str:
    if case.passes == len(case.trials):
        return "passed"
    return "error" if any(trial.status == "error" for trial in case.trials) else "flaky" if case.passes else "failed"


def _mean(case: CaseResult, name: str) -> float:
    return float(sum(getattr(trial, name) for trial in case.trials) / len(case.trials))


def as_table(report: Report) -> str:
    summary = report.summary
    rows = [
        (
            case.id,
            _status(case),
            f"{case.passes}/{len(case.trials)}",
            *(f"{_mean(case, name):{form}}" for name, form in _COLUMNS),
        )
        for case in report.cases
    ]
    parts = [format_table(("Case", "Result", "Passes", "Steps", "Tokens", "Seconds"), rows)]
    parts += (f"{case.id}\n  " + case.reason.replace("\n", "\n  ") for case in report.cases if case.reason)
    trials = [(case, trial) for case in report.cases for trial in case.trials]
    notices = dict.fromkeys(text for _, trial in trials if trial.status != "passed" for text in trial.notices)
    parts.append("\n".join(list(notices)[:5]))
    parts.append("\n".join(f"{case.id} is kept in {trial.workspace}" for case, trial in trials if trial.workspace))
    cost = f", ${summary.cost:.4f}" if summary.cost else ""
    lines = [
        f"Score {summary.score:.1%} ({_range(summary.interval)}) with {report.model}",
        f"{summary.passed} passed, {summary.failed} failed, {summary.errors} errors; "
        f"{summary.tokens:,} tokens{cost}, {report.seconds:.1f} s",
    ]
    if (k := max(summary.pass_at_k)) > 1:
        lines.append(f"pass@{k} {summary.pass_at_k[k]:.1%}, pass^{k} {summary.pass_hat_k[k]:.1%}")
    lines += [f"Incomplete: {report.stopped}"] if report.stopped else []
    return printable("\n\n".join(filter(None, (*parts, "\n".join(lines)))))


_COLUMNS = (("steps", ".3g"), ("tokens", ",.0f"), ("seconds", ".1f"))


def comparison_table(before: Report, after: Report, found: Comparison) -> str:
    runs = [
        (label, report.model, f"{score:.1%}", _range(wilson(score, found.cases)), f"{report.summary.tokens:,}")
        for label, report, score in (("before", before, found.before), ("after", after, found.after))
    ]
    parts = [format_table(("Run", "Model", "Score", "", "Tokens"), runs)]
    if found.changed:
        changes = [(name, f"{old:.0%}", f"{new:.0%}") for name, (old, new) in found.changed.items()]
        parts.append(format_table(("Case", "Before", "After"), changes))
    if found.unpaired:
        parts.append(printable(f"Left out, since only one run has them: {', '.join(found.unpaired)}"))
    change = f"{found.after - found.before:+.1%} ({_range(found.interval, '+')})"
    return "\n\n".join([*parts, f"Change over {found.cases} cases: {change}: {found.verdict}"])


def as_json(report: Report) -> str:
    return report.model_dump_json(indent=2) + "\n"


def as_trpc(report: Report) -> str:
    """An `.evalset_result.json` of tRPC-Agent-Go: a result for each trial, without its part for each turn."""

    def result(case: str, trial: Trial) -> dict[str, object]:
        metrics = [
            {"metricName": each.name, "score": each.score, "threshold": each.threshold}
            | {"evalStatus": "passed" if each.passed else "failed", "details": {"reason": each.reason}}
            for each in trial.metrics
        ]
        status = "passed" if trial.status == "passed" else "failed"
        return {
            "evalSetId": report.name,
            "evalId": case,
            "finalEvalStatus": status,
            "overallEvalMetricResults": metrics,
        }

    started = datetime.fromisoformat(report.started).timestamp()
    head = {"evalSetResultId": f"{report.name}_{started:.0f}", "evalSetId": report.name, "creationTimestamp": started}
    results = [result(case.id, trial) for case in report.cases for trial in case.trials]
    return json.dumps(head | {"evalCaseResults": results}, indent=2) + "\n"


def as_junit(report: Report) -> str:
    summary, root = report.summary, ElementTree.Element("testsuites")
    counts = {
        "tests": summary.passed + summary.failed + summary.errors,
        "failures": summary.failed,
        "errors": summary.errors,
    }
    suite = ElementTree.SubElement(root, "testsuite", {key: str(count) for key, count in counts.items()})
    suite.attrib |= {"name": report.name, "time": f"{report.seconds:.3f}", "timestamp": report.started}
    for case in report.cases:
        for number, trial in enumerate(case.trials, 1):
            name = f"{case.id}[{number}]" if len(case.trials) > 1 else case.id
            test = ElementTree.SubElement(
                suite, "testcase", name=name, classname=report.name, time=f"{trial.seconds:.3f}"
            )
            if trial.status != "passed":
                tag = "error" if trial.status == "error" else "failure"
                ElementTree.SubElement(test, tag, message=trial.reason.partition("\n")[0]).text = trial.reason
            ElementTree.SubElement(test, "system-out").text = trial.answer
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True).decode()
    return _xml_characters(text) + "\n"


def _xml_characters(text: str) -> str:
    """XML has no way to write these at all."""
    return text.translate(dict.fromkeys([*range(9), 11, 12, *range(14, 32), 0xFFFE, 0xFFFF]))


def as_html(report: Report, before: Report | None = None) -> str:
    """With `before`, the page also compares the two runs."""
    from agent_plugin_sessions import Transcript

    template = Transcript.template((files(__package__) / "report.html").read_text(encoding="utf-8"))
    cases = sorted(report.cases, key=lambda case: case.rate)
    page: str = template.render(
        report=report,
        summary=report.summary,
        cases=cases,
        before=before,
        earlier={case.id: case for case in before.cases} if before else {},
        change=compare(before, report) if before else None,
        most_tokens=max(_mean(case, "tokens") for case in cases) or 1,
        status=_status,
        mean=_mean,
        percent=_percent,
        style=Transcript.style(),
        transcript=lambda turn: Transcript(map(Message.from_json, turn.messages)),
    )
    return page


def _percent(share: float) -> str:
    """Rounding never makes all or none out of nearly that."""
    digits = 1
    while 1e-9 < share < 1 - 1e-9 and round(share * 100, digits) in (0, 100):
        digits += 1
    return f"{round(share * 100, digits):g}%"
