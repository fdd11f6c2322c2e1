"""Estimates and 95% intervals. The case is the unit, since the trials of one case are not independent."""

from __future__ import annotations

from collections.abc import Sequence
from math import comb, sqrt
from statistics import fmean, pstdev
from typing import TYPE_CHECKING, NamedTuple

from agent_core import ConfigError

if TYPE_CHECKING:
    from .results import CaseResult, Report

_Z = 1.959964
_BEYOND_CHANCE = 0.025  # one tail of a 95% interval


def pass_any(trials: int, passes: int, k: int) -> float:
    """pass@k: the chance that at least one of k trials passes."""
    return 1 - comb(trials - passes, k) / comb(trials, k)


def pass_all(trials: int, passes: int, k: int) -> float:
    """pass^k: the chance that all of k trials pass."""
    return comb(passes, k) / comb(trials, k)


def wilson(rate: float, count: int) -> tuple[float, float]:
    pull = _Z**2 / count
    centre, reach = rate + pull / 2, _Z * sqrt((rate * (1 - rate) + pull / 4) / count)
    return max(0.0, (centre - reach) / (1 + pull)), min(1.0, (centre + reach) / (1 + pull))


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """Bonett and Price's interval: one imagined gain and one loss keep it honest for few or unanimous cases."""
    padded = [*differences, 1.0, -1.0]
    centre, reach = fmean(padded), _Z * pstdev(padded) / sqrt(len(padded))
    return max(-1.0, centre - reach), min(1.0, centre + reach)


def chance_of_drop(before: CaseResult, after: CaseResult) -> float:
    """Fisher's exact test: how often an unchanged case would leave this few of its passes to the second run."""
    first, second, passes = len(before.trials), len(after.trials), before.passes + after.passes
    ways = sum(comb(second, kept) * comb(first, passes - kept) for kept in range(after.passes + 1))
    return ways / comb(first + second, passes)


class Comparison(NamedTuple):
    """How two runs differ, over the cases that both have.

    Attributes:
        cases: How many cases they share.
        before: The first run's score on those.
        after: The second run's score on those.
        interval: The 95% interval of `after - before`.
        changed: The pass rates before and after, by id, of the cases whose rate differs.
        unpaired: The ids of the cases that only one run has.
        broken: The ids of the cases whose own drop is beyond chance, which takes repeats.
        regressed: The ids of the cases that pass less often, or that the second run lacks.
    """

    cases: int
    before: float
    after: float
    interval: tuple[float, float]
    changed: dict[str, tuple[float, float]]
    unpaired: list[str]
    broken: list[str]
    regressed: list[str]

    @property
    def verdict(self) -> str:
        """Either "better" or "worse" if the interval excludes 0, and otherwise "no clear difference".

        With a `broken` case it is "worse", whatever the others gained.
        """
        if self.broken:
            return "worse"
        return "better" if self.interval[0] > 0 else "worse" if self.interval[1] < 0 else "no clear difference"


def compare(before: Report, after: Report) -> Comparison:
    """Compare two runs of a set, pairing their cases by id.

    Args:
        before: The baseline.
        after: The run to judge against it.

    Returns:
        Both scores, the 95% `interval` of their difference, the `changed` cases and a `verdict`.

    Raises:
        ConfigError: The runs have no case in common.
    """
    old, new = ({case.id: case.rate for case in report.cases} for report in (before, after))
    pairs = {name: (rate, new[name]) for name, rate in old.items() if name in new}
    if not pairs:
        raise ConfigError("The two runs have no case in common. Compare runs of the same set.")
    later = {case.id: case for case in after.cases}
    shared = [case for case in before.cases if case.id in later]
    return Comparison(
        len(pairs),
        fmean(first for first, _ in pairs.values()),
        fmean(second for _, second in pairs.values()),
        paired_interval([second - first for first, second in pairs.values()]),
        {name: pair for name, pair in pairs.items() if pair[0] != pair[1]},
        sorted(old.keys() ^ new.keys()),
        [case.id for case in shared if chance_of_drop(case, later[case.id]) <= _BEYOND_CHANCE],
        [name for name, rate in old.items() if new.get(name, 0) < rate],
    )
