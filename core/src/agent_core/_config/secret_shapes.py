"""Secrets that can be told by their shape. Each pattern is compiled only once some text holds one of its marks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

Span = tuple[int, int]

# The marks of each well-known token, and the pattern of what follows one.
_TOKENS = {
    ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"): r"\w{30,}",
    ("github_pat_",): r"\w{40,}",
    ("glpat-", "glrt-", "gldt-"): r"[\w-]{20,}(?:\.\w+)*",
    ("sk-",): r"(?:(?:ant|proj|or|svcacct|admin|lf)-[\w-]{24,}|[A-Za-z0-9]{32,})",
    ("sk_live_", "rk_live_", "whsec_", "sb_secret_"): r"[\w+/=-]{16,}",
    ("xox", "xapp"): r"[abeprs]?-\d[A-Za-z0-9-]{18,}",
    ("AKIA", "ASIA"): r"[A-Z0-9]{16}\b",
    ("AIza",): r"[\w-]{35}",
    ("GOCSPX-", "ya29.", "hvs.", "dckr_pat_", "nvapi-", "ATATT3"): r"[\w=-]{24,}",
    ("npm_", "hf_", "gsk_", "xai-", "pplx-", "r8_", "dop_v1_", "shpat_", "lin_api_", "sbp_"): r"[A-Za-z0-9]{30,}\b",
    ("pypi-AgE",): r"[\w-]{40,}",
    ("SG.",): r"[\w-]{20,24}\.[\w-]{39,}",
    ("AGE-SECRET-KEY-1",): r"[A-Z0-9]{50,}",
    ("eyJ",): r"[\w-]{10,400}\.eyJ(?!zdWIiOiIxMjM0NTY3ODkw)[\w-]{10,}\.[\w-]{20,}",  # not the sample at jwt.io
    ("LS0tLS1CRUdJTi",): r"(?:BQUklWQVRF|BSU0EgUFJJ|BFQyBQUklW|BPUEVOU1NI)[A-Za-z0-9+/=]{40,}",  # a key, in base64
}
# With two of the shell's separators in it, the mask could hide a whole command from whoever approves the line.
_URL_PASSWORD = (
    r"""://(?P<user>[^\s:/@"'<>\\]{0,200}):"""
    r"""(?P<secret>[^\s/"'<>\\`;&|]{1,300}+[;&|][^\s/"'<>\\`;&|]{0,300}|[^\s/"'<>\\`;&|]{3,300})@(?=[\w\[])"""
)
_VALUE = r"""(?P<secret>[^\s"'&;,<>(){}\[\]\\`]{%d,})(?![^\s"'&;,\\`])"""
# What surrounds these says that they are secret. Each has marks, and a pattern that starts with one.
_IN_CONTEXT = (
    (("://",), _URL_PASSWORD),
    (("://",), r"://(?P<secret>(?=[A-Za-z]*\d)[A-Za-z0-9]{32,200}):?@"),
    (("hooks.slack.com/",), r"hooks\.slack\.com/services/T\w+/B\w+/(?P<secret>\w{20,})"),
    (("Bearer ",), r"Bearer (?P<secret>(?=[\w.+/-]{0,40}\d)[\w.+/-]{24,}=*)"),
    (
        ("ion: Basic ", "ION: basic ", "ion: basic "),
        r"(?:ion|ION): [Bb]asic (?P<secret>[A-Za-z0-9+/]{32,}=*)",  # shorter ones are the samples in manuals
    ),
    ((".pem:", ".pem-"), r"\.pem[:-](?:\d+[:-])?(?P<secret>[A-Za-z0-9+/]{60,}=*)"),  # a search's hit
    (("AccountKey=",), r"AccountKey=(?P<secret>[A-Za-z0-9+/]{40,}=*)"),
    (("assword=",), r"assword=(?<=[\w\"'][ ;?&][Pp]assword=)(?=[^\s;&]{0,60}[\d!@#^])" + _VALUE % 6),
    *(
        ((f"{word}=",), rf"{word}=(?<!PUBLIC_KEY=)(?=\S{{0,60}}\d)(?=\S{{0,60}}[A-Za-z])(?![/~.]|\w+://)" + _VALUE % 12)
        for word in ("PASSWORD", "SECRET", "TOKEN", "_KEY")
    ),
)
_KEY_EDGE = r"-----(BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_KEY_LINE = r"(?:(?<=\\[nr])|(?<![\w+/\\]))[A-Za-z0-9+/]{40,}={0,2}"
_LAST_KEY_LINE = r"(?:(?<=\\[nr])|(?<![\w+/\\]))[A-Za-z0-9+/]{2,39}={0,2}(?=[ \"',]*(?:\\[nr]|\r?\n))"
_WIDEST_GAP = 200  # between the lines of a key: a line number, a file's name, quotes
_STAND_IN = (
    r"(?i)example|xxxx|\*\*|\.\.\.|…|change.?(me|it|this)|placeholder|redacted|secret masked|^[$%<{\[]|\$[{(]|\{\w*\}"
    r"|^(your|dummy|fake|sample|insert|replace|test)([-_ ]|$)|your[-_]"
    r"|^(my|the|some|test|dummy|fake|your|db)?[-_]?(p(ass)?(w(or)?d)?|secret|token|(api[-_]?)?key)[-_]?\d?$"
    r"|^(postgres|mysql|redis|root|admin|guest|user(name)?|test(ing)?|foo|bar|baz|tiger|none|null|true|false"
    r"|dev(elopment)?|production|localhost|default|disabled|required|x-oauth-basic)$"
)
_CREDENTIAL = (
    r"(^|_)(key|keys|pat|pass|pw|auth|dsn|salt)($|_(base|\d+|prod|live)$)|._pwd$|apikey|authorization"
    r"|(token|secret|passw(or)?d|passphrase|credential)s?(_|$)"
)
_NOT_ITSELF = (
    r"public|publishable|(^|_)(max|min|num|sort|cache|partition|primary|foreign|ssh_auth|gpg)_|config_key"
    r"|_(id|ids|file|path|dir|url|uri|name|type|header|endpoint|ttl|length|expiry|prefix|arn|command|helper|store)$"
)
_compiled = cache(re.compile)
_MARKS = tuple({mark for marks in (*_TOKENS, *(marks for marks, _ in _IN_CONTEXT)) for mark in marks})


def is_stand_in(value: str) -> bool:
    """Whether it is what documentation, a template or a local set-up has in place of a secret."""
    return bool(_compiled(_STAND_IN).search(value))


def names_a_credential(name: str) -> bool:
    """Whether a variable or key of that name, such as `GH_PAT` or `clientSecret`, holds a secret."""
    if not name.isupper():
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", name)
    name = name.lower()
    if not any(
        part in name for part in ("key", "pass", "_pat", "pw", "auth", "dsn", "salt", "token", "secret", "cred")
    ):
        return False
    return bool(_compiled(_CREDENTIAL).search(name)) and not _compiled(_NOT_ITSELF).search(name)


def find(text: str) -> Iterator[Span]:
    """Where the text holds secrets, in no order. The spans may overlap."""
    if "PRIVATE KEY" in text:
        yield from _private_keys(text)
    if not (present := set(filter(text.__contains__, _MARKS))):
        return
    for marks, rest in _TOKENS.items():
        for mark in present.intersection(marks):
            escaped = re.escape(mark)
            starts_a_word = rf"(?:(?<![A-Za-z0-9+]{escaped})|(?<=\\n{escaped}))"
            for match in _compiled(escaped + starts_a_word + rest).finditer(text):
                if not is_stand_in(match[0]):
                    yield match.span()
    for marks, pattern in _IN_CONTEXT:
        for match in _compiled(pattern).finditer(text) if present.intersection(marks) else ():
            if not is_stand_in(match["secret"]) and match["secret"] != match.groupdict().get("user"):
                yield match.span("secret")


def _private_keys(text: str) -> Iterator[Span]:
    """Line by line, so that line numbers stay true. A page or a cut may hold only one end of a key."""
    edges = list(_compiled(_KEY_EDGE).finditer(text))
    for index, edge in enumerate(edges):
        if edge[1] == "BEGIN":
            yield from _key_lines(text, edge.end(), edges[index + 1].start() if edges[index + 1 :] else len(text))
        elif index == 0:
            lines = list(_compiled(_KEY_LINE).finditer(text, max(0, edge.start() - 20_000), edge.start()))
            start = edge.start()
            while lines and start - lines[-1].end() <= _WIDEST_GAP:
                start = lines.pop().start()
            yield from _key_lines(text, start, edge.start())


def _key_lines(text: str, start: int, end: int) -> Iterator[Span]:
    position = start
    for line in _compiled(_KEY_LINE).finditer(text, start, end):
        if line.start() - position > _WIDEST_GAP:
            break
        position = line.end()
        yield line.span()
    if position > start and end < len(text) and end - position <= _WIDEST_GAP:
        yield from (line.span() for line in _compiled(_LAST_KEY_LINE).finditer(text, position, end))
