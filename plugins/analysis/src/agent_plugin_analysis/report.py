"""Observations and follow-up actions, each the result of one fixed rule over the pipeline's figures."""

from collections.abc import Iterator
from decimal import Decimal

from .results import Number, Pipeline, SalesReport

FEW_CLOSED = 10
LOW_WIN_RATE = 25
_SOURCE_MIN_CLOSED = 3

Finding = tuple[str, str | None]
"""An observation, and the action it calls for."""


def report(pipeline: Pipeline) -> SalesReport:
    findings = [*_volume(pipeline), *_win_rate(pipeline), *_sources(pipeline), *_gaps(pipeline)]
    return {
        "report_title": "Sales operations report",
        **pipeline,
        "observations": [observation for observation, _ in findings],
        "recommended_actions": [action for _, action in findings if action],
        "limitations": [
            "One export shows one moment: it gives no trend and no forecast.",
            "Open value is the plain sum of the estimates, not weighted by the chance of winning.",
            "The actions come from fixed rules and know nothing of single deals.",
        ],
    }


def _leads(count: int) -> str:
    return f"{count:,} lead{'' if count == 1 else 's'}"


def _money(amount: Number, pipeline: Pipeline) -> str:
    return f"{Decimal(str(amount)):,.2f} {pipeline['currency'] or ''}".strip()


def _volume(pipeline: Pipeline) -> Iterator[Finding]:
    total, won, lost, active = (
        pipeline["total_leads"],
        pipeline["won_leads"],
        pipeline["lost_leads"],
        pipeline["open_leads"],
    )
    if not total:
        yield "The export has no leads.", "Check the export's filters."
        return
    yield f"The export has {_leads(total)}: {won:,} won, {lost:,} lost and {active:,} open.", None
    if active:
        worth = _money(pipeline["open_pipeline_value"], pipeline)
        yield f"The open pipeline is worth {worth}.", f"Set a dated next step for the {_leads(active)} still open."
    else:
        yield "No lead is open.", "Plan new prospecting, since nothing is left to close."


def _win_rate(pipeline: Pipeline) -> Iterator[Finding]:
    rate, closed = pipeline["win_rate_percent"], pipeline["closed_leads"]
    if rate is None:
        yield "No lead is closed, so there is no win rate.", "Check that finished deals are marked won or lost."
        return
    action = None
    if closed < FEW_CLOSED:
        action = f"Wait for {FEW_CLOSED} closed leads before acting on the win rate."
    elif rate < LOW_WIN_RATE:
        action = f"Tighten qualification: the win rate is below {LOW_WIN_RATE}%."
    yield f"The win rate is {rate:g}% of {_leads(closed)} closed.", action
    if Decimal(str(pipeline["lost_value"])) > Decimal(str(pipeline["won_value"])):
        lost, won = _money(pipeline["lost_value"], pipeline), _money(pipeline["won_value"], pipeline)
        yield f"More value was lost ({lost}) than won ({won}).", "Find out why the largest lost deals were lost."


def _sources(pipeline: Pipeline) -> Iterator[Finding]:
    sources = pipeline["source_breakdown"]
    if sources and pipeline["total_leads"] >= FEW_CLOSED and 2 * sources[0]["leads"] > pipeline["total_leads"]:
        yield f"Over half of the leads come from {sources[0]['name']!r}.", "Build up another source of leads."
    rates = sorted(
        (source["win_rate_percent"] or 0, source["name"])
        for source in sources
        if source["won_leads"] + source["lost_leads"] >= _SOURCE_MIN_CLOSED
    )
    if rates and rates[-1][0] - rates[0][0] >= 20:
        (low, worst), (high, best) = rates[0], rates[-1]
        yield (
            f"The source {best!r} wins {high:g}% of its closed leads, and {worst!r} {low:g}%.",
            f"Compare how leads from {worst!r} and {best!r} are qualified.",
        )


def _gaps(pipeline: Pipeline) -> Iterator[Finding]:
    for count, field, effect in (
        (pipeline["missing_statuses"], "status", "they count as neither open nor closed"),
        (pipeline["missing_values"], "value", "the totals leave them out"),
        (pipeline["missing_sources"], "source", "the source breakdown leaves them out"),
    ):
        if count:
            yield f"The {field} is missing for {_leads(count)}.", f"Fill in missing {field} cells: {effect}."
