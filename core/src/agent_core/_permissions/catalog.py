"""What the policy knows by name: the core's own paths and rule names, and those that plugins add."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from functools import cache, lru_cache

from .._base.effects import EffectKind
from .._config.settings import Settings
from .._contracts.policy import ExemptFolder, RuleAlias, SensitivePath
from .._contracts.rules import KIND_OF_RULE, Rule, parse_rules, parse_stored_rule, with_one_root
from .denials import readings

_SECRET_PATH = (
    r"(^|/)(\.env(\.(?!([^/]*\.)?(example|sample|template|dist)$)[^/]+)?|[^/]+\.(env|key|p12|pfx)"
    r"|(?<!templates/)\.?secrets?(\.[\w-]+)?\.(ya?ml|toml|json|ini|properties|tfvars)|[^/]+\.(tfstate(\.backup)?|jks|ppk)"
    r"|\.(dev\.vars|htpasswd|vault-token|my\.cnf|\w+_history|docker/config\.json)|service[-_]account[^/]*\.json"
    r"|id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.(envrc|netrc|npmrc|pypirc|pgpass|git-credentials)|credentials\.json|\.(ssh|aws|gnupg|kube)(/.*)?)$"
)
_RUNS_AS_CODE = (".git", ".agent")


class PolicyCatalog:
    def __init__(self, settings: Settings, contributions: Iterable[object]) -> None:
        self.user_file = os.path.realpath(settings.files["user"])  # it may hold keys
        self.rule_kinds: dict[str, EffectKind] = dict(KIND_OF_RULE)
        self._code = [_marked(path) for path in _RUNS_AS_CODE]
        self._secrets: list[str] = []
        self._exempt: list[str] = []
        for item in contributions:
            if isinstance(item, RuleAlias):
                self.rule_kinds.setdefault(item.name.lower(), item.kind)
            elif isinstance(item, SensitivePath):
                (self._secrets if item.secret else self._code).append(_marked(item.path))
            elif isinstance(item, ExemptFolder):
                self._exempt.append(_marked(item.path))
        self._parse = lru_cache(maxsize=1024)(lambda text: parse_rules(text, self.rule_kinds))
        self._readings = lru_cache(maxsize=4096)(lambda rule: readings(rule, settings.cwd, settings.project))
        self.enclosing_denials = tuple(
            each
            for root, lists in settings._enclosing_denials()
            for text in lists
            for rule in self._parse(str(text))
            for each in readings(rule, settings.cwd, root)
        )

    def rules(self, lists: Iterable[str]) -> tuple[Rule, ...]:
        """Each item holds one rule, or several separated by commas."""
        return tuple(with_one_root(rule) for text in lists for rule in self._parse(str(text)))

    def denials(self, lists: Iterable[str]) -> tuple[Rule, ...]:
        """As `rules`, and after each one the other ways in which it can be read."""
        return tuple(each for text in lists for rule in self._parse(str(text)) for each in self._readings(rule))

    def renamed(self, rule: Rule, tool: str) -> Rule:
        """The same rule for another tool."""
        kind = self.rule_kinds.get(tool)
        pattern = rule.pattern and (rule.pattern.removeprefix("domain:") if kind == "host" else rule.pattern)
        return rule._replace(tool=tool, pattern=pattern, kind=kind)

    def stored_rule(self, text: str) -> Rule:
        return parse_stored_rule(text, self.rule_kinds)

    def is_secret(self, path: str) -> bool:
        if _secret_path().search(path.replace(os.sep, "/")):
            return True
        return any(name in _marked(path) for name in self._secrets)

    def runs_as_code(self, relative_path: str) -> bool:
        marked = _marked(relative_path).removesuffix("/")  # an exempt folder's content is exempt, not the folder
        for folder in self._exempt:
            marked = marked.replace(folder, "/")
        return any(name in f"{marked}/" for name in self._code)


def _marked(path: str) -> str:
    """Between slashes, so that `in` finds whole components only."""
    return f"/{path.replace(os.sep, '/').strip('/').lower()}/"


@cache
def _secret_path() -> re.Pattern[str]:
    """Compiled on first use, since a run that touches no file need not wait for it."""
    return re.compile(_SECRET_PATH, re.IGNORECASE)
