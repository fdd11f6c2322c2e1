"""Telling the model that a change broke a file's syntax. Nothing in the file is run."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple

LARGEST_CHECKED = 500_000  # characters; a parser cannot be interrupted
_SHELL_SHEBANG = re.compile(r"#!.*\b(ba|da)?sh\b")
_STRING_OR_EXTRA = re.compile(r'"(?:\\.|[^"\\])*+"|(//[^\n]*|/\*.*?\*/)', re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(r'"(?:\\.|[^"\\])*+"|(,)(?=\s*[]}])')
_TAKES_COMMENTS = re.compile(r"\.jsonc$|(^|/)([tj]sconfig[^/]*|\.eslintrc|devcontainer|\.vscode/[^/]*)\.json$")


class _Problem(NamedTuple):
    line: int
    message: str


_Check = Callable[[str], _Problem | None]


def introduced_error(path: PurePath, before: str | None, after: str) -> str:
    """A note on the error in `after`. Empty if `before` did not parse either: it may be a template, or a dialect."""
    if max(len(after), len(before or "")) > LARGEST_CHECKED or not (check := _check_for(path, before, after)):
        return ""
    try:
        if not (problem := check(after)) or (before and check(before)):
            return ""
    except (RecursionError, MemoryError, ValueError):  # beyond the parser, which says nothing about the file
        return ""
    lines = after.rstrip("\r\n").split("\n")
    number = min(max(problem.line, 1), len(lines))
    return f"Syntax error at line {number}: {problem.message[:200]}\n{number}\t{lines[number - 1].rstrip()[:200]}"


def _check_for(path: PurePath, before: str | None, after: str) -> _Check | None:
    suffix, first_line = path.suffix.lower(), after[:200].partition("\n")[0]
    if suffix in (".json", ".jsonc", ".ipynb"):
        has_comments = _TAKES_COMMENTS.search(path.as_posix()) or (before and _without_extras(before) != before)
        return (lambda text: _json(_without_extras(text))) if has_comments else _json
    if suffix in ("", ".sh", ".bash") and first_line.startswith("#!"):
        return _shell if _SHELL_SHEBANG.match(first_line) else _python if "python" in first_line else None
    return _CHECKS.get(suffix)


def _python(text: str) -> _Problem | None:
    import warnings

    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "", "exec", dont_inherit=True)
    except SyntaxError as error:
        import sys

        version = f"{sys.version_info.major}.{sys.version_info.minor}"  # the project's may take newer syntax
        return _Problem(error.lineno or 1, f"{error.msg} (by Python {version})")
    return None


def _without_extras(text: str) -> str:
    """JSON with spaces in place of its comments and trailing commas."""
    for pattern in (_STRING_OR_EXTRA, _STRING_OR_LAST_COMMA):
        text = pattern.sub(lambda found: re.sub(".", " ", found[0]) if found[1] else found[0], text)
    return text


def _json(text: str) -> _Problem | None:
    import json

    try:
        json.loads(text if text.strip() else "{}")
    except json.JSONDecodeError as error:
        return _Problem(error.lineno, error.msg)
    return None


def _toml(text: str) -> _Problem | None:
    import tomllib

    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        message, _, place = str(error).rpartition(" (at ")
        line = re.search(r"\d+", place)
        return _Problem(int(line[0]) if line else text.count("\n") + 1, message)
    return None


def _yaml(text: str) -> _Problem | None:
    import yaml

    try:  # Composing builds no values, so any tag is fine.
        for _ in yaml.compose_all(text, yaml.SafeLoader):
            pass
    except yaml.MarkedYAMLError as error:
        return _Problem(error.problem_mark.line + 1 if error.problem_mark else 1, str(error.problem))
    except yaml.YAMLError as error:
        return _Problem(1, str(error).partition("\n")[0])
    return None


def _shell(text: str) -> _Problem | None:
    """`bash -n` only parses. With no environment, it reads no start-up file either."""
    import shutil
    import subprocess

    if not (bash := shutil.which("bash")):
        return None
    try:
        script = text.replace("\r\n", "\n").encode()
        done = subprocess.run(
            [bash, "--norc", "-n", "-O", "extglob"], input=script, capture_output=True, env={}, timeout=5
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(r"line (\d+): (?!warning)(.*)", done.stderr.decode(errors="replace"))
    return _Problem(int(found[1]), found[2]) if done.returncode and found else None


def _script(dialect: str, text: str) -> _Problem | None:
    from tree_sitter import Language, Parser

    if dialect == "javascript":
        from tree_sitter_javascript import language

        grammar = language()
    else:
        from tree_sitter_typescript import language_tsx, language_typescript

        grammar = language_tsx() if dialect == "tsx" else language_typescript()
    # The grammar does not know `import("a").B<C>` as a type.
    text = re.sub(r"""\bimport\((?:"[^"\n]*"|'[^'\n]*')\)(?=\.)""", "imported", text)
    node: Any = Parser(Language(grammar)).parse(text.encode()).root_node
    if not node.has_error:
        return None
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    message = f"missing {node.type}" if node.is_missing else "what starts here does not parse"
    return _Problem(node.start_point[0] + 1, message)


_CHECKS: dict[str, _Check] = {
    **dict.fromkeys((".py", ".pyi", ".pyw"), _python),
    **dict.fromkeys((".yaml", ".yml"), _yaml),
    **dict.fromkeys((".sh", ".bash"), _shell),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), partial(_script, "javascript")),
    **dict.fromkeys((".ts", ".mts", ".cts"), partial(_script, "typescript")),
    ".tsx": partial(_script, "tsx"),
    ".toml": _toml,
}
