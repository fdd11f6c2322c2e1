"""Rules parse or give a `ConfigError`, wildcards agree with a regular expression, and "always" covers what was asked.

The input is `rules NUL target`.
"""

import os
import re

from agent_core import ConfigError, Effect
from agent_core._permissions.rules import parse_rules, parse_stored_rule, rule_for, wildcard_match

SEEDS = [
    b"tool.bash(git push *), read(*.pem),write(src/**/a.py)\0git push origin",
    b"host(https://*.example.com/), mcp__x__*, bash(ls:*), edit(~/a\\*b)\0src/x/a.py",
    b"a*b\\*c*\0a-b*c",
]


def check(data):
    text, _, target = data.decode(errors="replace").partition("\0")
    target = target.replace("\0", "")
    effects = [Effect(kind, target) for kind in ("read", "write", "command", "host", "call")]
    if text.count("*") < 4:
        pieces = (re.escape(piece.replace("\\*", "*")) for piece in re.split(r"(?<!\\)\*", text))
        assert wildcard_match(text, target) == bool(re.fullmatch(".*".join(pieces), target, re.DOTALL))
    for effect in effects[:4]:
        if effect.kind in ("read", "write"):
            effect = effect._replace(target=os.path.normpath(os.path.expanduser(target)))
        stored = parse_stored_rule(str(rule_for("tool", effect, exact=True)))
        assert stored.matches_exactly("tool", effect, [effect.target])
    if target.strip() and not target.endswith(":"):
        stored = rule_for("bash", effects[2], exact=True)
        assert not stored.matches("bash", Effect("command", f"{target} more"), [])
    try:
        rules = parse_rules([text])
    except ConfigError:
        return
    for rule in rules:
        assert parse_stored_rule(str(rule)) == rule
        assert rule.pattern != "", "a rule that can match nothing is accepted"
        for effect in effects:
            rule.matches(rule.tool, effect, [target])
            rule.matches_exactly(rule.tool, effect, [target])
