"""Fuzz one of our parsers: `pip install atheris`, then `python -m tests.fuzz.run TARGET [SECONDS]`.

A target is a module beside this one, with `SEEDS` and a `check(data)` that raises when an invariant is broken.
Fuzzing goes on after a finding. Each distinct one is printed with its input, and makes the exit code 1.
"""

import importlib
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

import atheris

TARGETS = ("sse", "replies", "templates", "frontmatter", "rules", "edits", "patches")
OUR_PARSERS = ["agent_core", "agent_plugin_providers", "agent_plugin_prompt_templates", "agent_plugin_builtin_tools"]


def main(name, seconds):
    with atheris.instrument_imports(include=[*OUR_PARSERS, f"tests.fuzz.{name}"]):
        target = importlib.import_module(f"tests.fuzz.{name}")
    corpus = tempfile.TemporaryDirectory()
    for number, seed in enumerate(target.SEEDS):
        Path(corpus.name, str(number)).write_bytes(seed)
    places, executions, end = set(), 0, time.monotonic() + seconds

    def attempt(data):
        nonlocal executions
        executions += 1
        try:
            target.check(data)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            if (place := f"{Path(frame.filename).name}:{frame.lineno}") not in places:
                places.add(place)
                print(f"{place}: {error!r:.600}\n  input: {data!r}", flush=True)
        if time.monotonic() > end:
            print(f"{name}: {executions:,} executions, {len(places)} findings", flush=True)
            corpus.cleanup()
            os._exit(bool(places))  # libFuzzer takes an ordinary exit for a crash

    limits = ["-max_len=1024", "-timeout=20", "-rss_limit_mb=1000", "-verbosity=0"]
    atheris.Setup([sys.argv[0], corpus.name, *limits, f"-artifact_prefix={tempfile.gettempdir()}/"], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    if not sys.argv[1:] or sys.argv[1] not in TARGETS:
        sys.exit(f"Name a target: {', '.join(TARGETS)}.")
    main(sys.argv[1], float(sys.argv[2]) if sys.argv[2:] else 180)
