"""The pytest fixture `agent_replay`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .results import Report


@pytest.fixture
def agent_replay(request: pytest.FixtureRequest, agent_home: Path) -> Callable[..., Report]:
    """`agent_replay(path, **agent_options)` replays recordings, and fails the test at a divergence.

    The path is relative to the test's file. It runs in an empty home folder, from sync and async tests alike.
    """

    def replay(path: str | Path, **options: Any) -> Report:
        import asyncio
        from concurrent.futures import ThreadPoolExecutor

        from agent_core import Agent

        from .loading import load_sets
        from .runner import evaluate

        __tracebackhide__ = True
        agent, cases = Agent(**options), load_sets([request.path.parent / path])
        with ThreadPoolExecutor(1) as thread:
            report = thread.submit(asyncio.run, evaluate(agent, cases)).result()
        if failures := [f"{case.id}: {case.reason}" for case in report.cases if case.reason]:
            pytest.fail("\n\n".join(failures), pytrace=False)
        return report

    return replay
