"""The gate that measures a revision on an evaluation set."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from agent_core import Agent, AgentError

from . import EVOLUTION_EVAL_SET, EVOLUTION_MIN_SCORE
from .library import Finding, Revision

GATE = "evaluation"
NOT_RUN = Finding(GATE, "held", "It has not been evaluated yet.")


def eval_set(agent: Agent) -> Path | None:
    given = agent.settings[EVOLUTION_EVAL_SET]
    return agent.settings.project / Path(given).expanduser() if given else None


async def measure(agent: Agent, cases: Path, published: Path, revision: Revision) -> Finding:
    """It must reach the least score, and do no worse than the skills that are published now."""
    from agent_plugin_evals import evaluate

    settings = agent.settings
    named_for_this_project = settings.origin(EVOLUTION_EVAL_SET).kind == "argument" or settings.trust.trusted
    if cases.is_relative_to(settings.project) and not named_for_this_project:
        return Finding(GATE, "held", "The set's checks are this project's code. Allow them with `agent trust`.")
    with tempfile.TemporaryDirectory(prefix="agent-evolution-") as scratch:
        folder = Path(scratch, "learned")
        shutil.copytree(published, folder) if published.is_dir() else folder.mkdir()
        own = agent.settings.project / ".agents/skills"
        roots = [*([str(own)] if own.is_dir() else []), *agent.settings["skill_roots"], str(folder)]
        try:
            before = await evaluate(agent, cases, skill_roots=roots)
            shutil.rmtree(folder / revision.skill, ignore_errors=True)
            if revision.text:
                (folder / revision.skill).mkdir()
                (folder / revision.skill / "SKILL.md").write_text(revision.text, encoding="utf-8")
            after = await evaluate(agent, cases, skill_roots=roots)
        except AgentError as error:
            return Finding(GATE, "held", f"The set could not be run: {error}")
    if errors := before.summary.errors + after.summary.errors:
        return Finding(GATE, "held", f"{errors} trials could not be scored.")
    least = max(agent.settings[EVOLUTION_MIN_SCORE], before.score)
    note = f"{after.name} scores {after.score:.0%} with it and {before.score:.0%} without; it needs {least:.0%}."
    return Finding(GATE, "passed" if after.score >= least - 1e-9 else "held", note)
