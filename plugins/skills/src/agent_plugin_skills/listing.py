"""The list of skills in the system prompt."""

from __future__ import annotations

from .catalog import Catalog, Skill, slug
from .summaries import Summary, SummaryCache

_HEADING = "Skills (when one fits the task, call skill_load first):"
_MORE = "Up to {:,} more are installed: find them with skill_search."
_WIDTHS = (1024, 500, 350, 250, 180, 140, 100)


def entry(skill: Skill | Summary, width: int) -> str:
    declared = slug(skill.declared_name)
    also = f" ({declared})" if declared and declared != skill.name.rpartition(":")[2] else ""
    text = skill.description
    return f"- {skill.name}{also}: {text if len(text) <= width else text[: width - 1] + '…'}"


def listing(catalog: Catalog, budget: int) -> str:
    """Descriptions are shortened evenly until all fit. Past that, the weakest roots' skills are left to search."""
    room = budget - len(_HEADING) - len(_MORE) - 10
    candidates = sorted(catalog.skills.values(), key=lambda skill: skill.source != "builtin")
    cache = SummaryCache()
    shown: list[Summary] = []
    used, ending = 0, []
    for position, skill in enumerate(candidates):
        if summary := cache.for_model(skill):
            used += len(entry(summary, _WIDTHS[-1]).encode()) + 1
            if used > room:
                ending = [_MORE.format(len(candidates) - position)]
                break
            shown.append(summary)
    cache.save()
    texts = ("\n".join(entry(summary, width) for summary in shown) for width in _WIDTHS)
    return "\n".join([_HEADING, next(text for text in texts if len(text.encode()) <= room), *ending])
