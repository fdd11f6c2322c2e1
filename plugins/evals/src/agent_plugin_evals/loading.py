"""From a file or from data in memory to an evaluation set."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from agent_core import ConfigError

from .documents import read_document
from .sets import FORMAT_VERSION, EvalSet, explained

Source = str | os.PathLike[str] | Mapping[str, Any] | Sequence[Mapping[str, Any]] | EvalSet


def load_set(source: Source, metrics: Any = None) -> EvalSet:
    """Read and check an evaluation set, in this program's format or tRPC's.

    Args:
        source: The path of a YAML or JSON file, a set as a mapping, or a list of cases. A loaded set is returned as it
            is.
        metrics: For a tRPC set, the content of its metrics file; by default `NAME.metrics.json` beside it.

    Returns:
        The set, with its `name` and `cases`, for `evaluate` or `optimize`.

    Raises:
        ConfigError: The source cannot be read, is not a valid set, or has another version of the format.
    """
    if isinstance(source, EvalSet):
        return source
    file = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    data = read_document(file) if file else source
    where = str(file or "The evaluation set")
    if isinstance(data, list | tuple):
        data = {"cases": list(data)}
    if not isinstance(data, Mapping):
        raise ConfigError(f"{where} holds no evaluation set. It needs `cases:`, a list with an id and a prompt each.")
    if "evalCases" in data or "eval_cases" in data:
        from .trpc import convert

        beside = file.with_name(f"{_stem(file)}.metrics.json") if file else None
        if metrics is None and beside and beside.exists():
            metrics = read_document(beside)
        data = convert(data, metrics, where)
    if str(data.get("version", FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise ConfigError(
            f"{where} has version {data['version']}, and this program reads {FORMAT_VERSION}. Upgrade it."
        )
    with explained(where):
        found = EvalSet.model_validate({"name": _stem(file), **data} if file else dict(data))
    return found._read_from(file) if file else found


def load_sets(paths: Sequence[Path]) -> EvalSet:
    """Several files or folders as one set, in which each id starts with its file's name."""
    files = [file for path in paths for file in (set_files(path) if path.is_dir() else [path])]
    if not files:
        raise ConfigError(f"There is no .yaml, .yml or .evalset.json file in {paths[0]}.")
    sets = [load_set(file) for file in files]
    if len(paths) == 1 and not paths[0].is_dir():
        return sets[0]
    for file, each in zip(files, sets, strict=True):
        for case in each.cases:
            case.id = f"{_stem(file)}/{case.id}"
    with explained("The sets"):
        name = ", ".join(path.resolve().name for path in paths)
        return EvalSet(name=name, cases=[case for each in sets for case in each.cases])


def set_files(folder: Path) -> list[Path]:
    endings = (".yaml", ".yml", ".evalset.json")
    return sorted(path for path in folder.iterdir() if path.name.lower().endswith(endings) and path.name[0] != ".")


def _stem(file: Path) -> str:
    return file.stem[: -len(".evalset")] if file.stem.lower().endswith(".evalset") else file.stem
