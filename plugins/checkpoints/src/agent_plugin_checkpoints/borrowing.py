"""Sparing a first snapshot the files that the user's repository has hashed and stored already."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from agent_core import AgentError

from .objects import lines
from .repositories import Repository
from .store import Store

_ENTRY = re.compile(r"100\d+ (\w{40}) 0\t([^\0]+)\0  ctime: (\d+):(\d+)\n  mtime: (\d+):(\d+)\n")
_REWRITING = re.compile(rb"filter|encoding|ident")
_SECOND = 10**9


def borrowed(store: Store, files: Mapping[str, os.stat_result], attributes: list[str]) -> dict[str, str]:
    """The blob of each file that is unchanged since git added it, byte for byte.

    The blobs are read from our own links to the repository's objects, so they outlive it. `attributes` are the
    .gitattributes files: with a filter, git stores something other than the file.
    """
    repository = Repository(store, store.root, ".git")
    if (repository.folder / "objects/info/alternates").exists():  # some of its objects are not its own
        return {}
    with contextlib.suppress(AgentError, OSError), ThreadPoolExecutor(1) as pool:
        for path in (*attributes, ".git/info/attributes"):
            with contextlib.suppress(FileNotFoundError), open(store.file(path), "rb") as file:
                if _REWRITING.search(file.read()):
                    return {}
        linked = pool.submit(repository.keep_history)
        blobs = _unchanged(repository, files)
        # The size shows both that the blob exists, and that git changed no line endings in it.
        sizes = repository.run("cat-file", "--buffer", "--batch-check=%(objectsize)", input=lines(blobs.values()))
        if blobs and linked.result():
            store.borrow_from(repository.spare)
            pairs = zip(blobs.items(), sizes.decode().splitlines(), strict=True)
            return {path: blob for (path, blob), size in pairs if size == str(files[path].st_size)}
    return {}


def _unchanged(repository: Repository, files: Mapping[str, os.stat_result]) -> dict[str, str]:
    """By the times in the index. Asking `git status` could run the repository's filters."""
    written, found = (repository.folder / "index").stat().st_mtime_ns, {}
    listed = os.fsdecode(repository.run("ls-files", "--stage", "--debug", "-z"))
    for blob, path, changed, changed_ns, modified, modified_ns in _ENTRY.findall(listed):
        times = (int(changed) * _SECOND + int(changed_ns), int(modified) * _SECOND + int(modified_ns))
        # A file as new as the index may have been written again within the same tick of the clock.
        if (info := files.get(path)) and times == (info.st_ctime_ns, info.st_mtime_ns) and times[0] < written:
            found[path] = blob
    return found
