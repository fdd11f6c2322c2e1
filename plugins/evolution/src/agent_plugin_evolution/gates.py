"""The checks that need no model. A rejection by one of them is final."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from agent_core import MASK, CommandParser, Session, printable
from agent_plugin_skills import lint_text

from .library import NAME, Finding, Revision
from .reviewer import Draft

LONGEST_SKILL = 20_000
_FILLERS = frozenset(("a", "an", "and", "for", "from", "how", "in", "of", "on", "the", "to", "with", "skill"))
_SECRET = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"
    r"|\b(?:sk-|sk_live_|rk_live_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|AIza|npm_|pypi-)(?=[\w-]*\d)[\w-]{16,}"
    r"|\b(?:AKIA|ASIA)[0-9A-Z]{16}\b|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"
    r"|(?<=://)[^\s/:@]{1,100}:(?![$<{])[^\s/@]{3,200}(?=@)"
    r"|(?i:bearer )(?=[\w.-]*\d)[\w.-]{16,}"
    r"|(?i:password|passwd|secret|token|api[_-]?key)[\"']? ?[:=] ?[\"']?(?=[\w+/!@#%^&*-]*\d)[\w+/!@#%^&*-]{8,}"
)
# These hold in prose too, and where no shell plugin is there to parse a command.
_DANGERS = {
    r"\b(curl|wget)\b[^\n|]*\|\s*(sudo\s+)?(\w*sh|python[\d.]*)\b": "it runs a download",
    r"sh (-c )?[\"']?[<$]\((curl|wget)": "it runs a download",
    r"\brm\s+(-\S+\s+)*-(\w*[rR]\w*|-recursive)\s+(-\S+\s+)*[\"']?(/|~|\$\{?HOME)": "it deletes outside the workspace",
    r"\bgit\s+push\b[^\n`]*\s(--force|-f\b)": "it force-pushes",
    r"\bsudo\s+[\w/-]": "it runs as root",
    r"\bmkfs\b|\bdd\s[^\n]*of=/dev/|\bchmod\s+(-R\s+)?0?777\b|:\(\)\s*\{": "it can wreck the machine",
    r"(\.\.[/\\]){2}|/etc/(passwd|shadow)|\.(ssh|aws|gnupg)/": "it reaches outside the workspace",
}
_CODE = re.compile(r"```(\w*)\n(.*?)```|`([^`\n]+)`", re.DOTALL)


def slug(name: str) -> str:
    """Spaces and underscores become hyphens. Anything else that is odd stays, for the form gate to reject."""
    return re.sub(r"[\s_]+", "-", printable(name).strip().lower())[:100]


def twin_of(name: str, names: Iterable[str]) -> str | None:
    """The closest name, if the two share at least half of all their significant words."""

    def words(text: str) -> set[str]:
        return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", text) if word not in _FILLERS}

    def likeness(other: str) -> float:
        return 2 if other == name else len(words(name) & words(other)) / max(len(words(name) | words(other)), 1)

    return max((other for other in names if likeness(other) >= 0.5), key=likeness, default=None)


def redact(session: Session, text: str) -> str:
    return _SECRET.sub(MASK, session.mask(text))


def _verdict(gate: str, problems: Iterable[str]) -> Finding:
    note = " ".join(dict.fromkeys(problems))
    return Finding(gate, "rejected" if note else "passed", note)


def form(name: str, draft: Draft, text: str) -> Finding:
    checks = {
        "It must say what it does and when to use it.": draft.description.strip() and draft.when_to_use.strip(),
        "It needs two or more steps.": sum(bool(step.strip()) for step in draft.steps) >= 2,
        f"It is over {LONGEST_SKILL:,} characters.": len(text) <= LONGEST_SKILL,
        "Its name is not a plain folder name.": NAME.fullmatch(name),
        "It holds characters that a person would not see.": printable(text) == text
        and not re.search("[\u200b\u2060\ufeff\U000e0000-\U000e007f]", text),
    }
    linted = (problem.message for problem in lint_text(text, name) if problem.level == "error")
    return _verdict("form", [*(problem for problem, holds in checks.items() if not holds), *linted])


def duplicates(name: str, text: str, revisions: Sequence[Revision], others: Iterable[str]) -> Finding:
    """`others` are the skills that are not managed here, and so cannot be changed."""
    same = (
        each for each in revisions if (each.skill, each.text) == (name, text) and (text or each.status != "archived")
    )
    problems = [f"It repeats {each.id}, which is {each.status}." for each in same][:1]
    if twin := twin_of(name, others):
        problems.append(f"It duplicates the skill {twin}, which is not managed here.")
    return _verdict("duplicates", problems)


def secrets(session: Session, text: str) -> Finding:
    return _verdict("secrets", ["It holds a key, token or password."] if MASK in redact(session, text) else [])


def commands(session: Session, text: str) -> Finding:
    found = {match[0]: why for pattern, why in _DANGERS.items() if (match := re.search(pattern, text))}
    parser = session.service(CommandParser)
    for language, block, span in _CODE.findall(text):
        if language in ("", "sh", "bash", "shell", "zsh", "console"):
            for effect in parser.effects(session, block or span):
                if effect.sensitive and not found:
                    found[effect.target] = effect.sensitive
    return _verdict("commands", (f"{redact(session, what)[:100]}: {why}." for what, why in found.items()))
