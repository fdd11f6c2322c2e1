"""Kills 100 runs with SIGKILL at random moments, and checks that each resumes with every finished step."""

import os
import random
import runpy
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

RUNS = 100
kill_and_resume = runpy.run_path(str(Path(__file__).parents[1] / "tests/plugins/sessions/helpers.py"))[
    "kill_and_resume"
]


def attempt(home, seed):
    (project := Path(home, str(seed))).mkdir()
    try:
        return kill_and_resume(project, random.Random(seed).uniform(0, 0.2))
    except AssertionError as error:
        print(f"seed {seed} failed: {error}")
        return None


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, ThreadPoolExecutor(2) as pool:  # both write to one store
        os.environ.update(HOME=home, XDG_DATA_HOME=home, XDG_CONFIG_HOME=home, XDG_CACHE_HOME=home)
        steps = [count for count in pool.map(attempt, [home] * RUNS, range(RUNS)) if count is not None]
    print(f"resumed whole: {len(steps)} of {RUNS} (target {RUNS}); killed after {min(steps)} to {max(steps)} steps")
    raise SystemExit(len(steps) != RUNS)
