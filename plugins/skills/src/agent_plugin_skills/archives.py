"""Unpacks .zip and .tar.gz files, within limits and never outside the target folder."""

from __future__ import annotations

import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import IO

from agent_core import AgentError

MAX_DOWNLOAD_BYTES = 50 * 2**20
MAX_BYTES = 200 * 2**20
MAX_FILES = 10_000
SUFFIXES = (".zip", ".tar.gz", ".tgz", ".tar", ".skill")


class Allowance:
    """Counts what is about to be written."""

    def __init__(self, source: str) -> None:
        self.source, self.files, self.size = source, 0, 0

    def spend(self, size: int) -> None:
        self.files += 1
        self.size += size
        if self.files > MAX_FILES or self.size > MAX_BYTES:
            raise AgentError(f"{self.source} is too large: the limit is {MAX_FILES:,} files and {MAX_BYTES >> 20} MiB.")


def unpack(archive: IO[bytes], target: Path, source: str) -> None:
    """Write the archive's regular files under `target`. Links and devices are left out."""
    allowance = Allowance(source)
    target.mkdir(parents=True, exist_ok=True)
    try:
        for name, size, mode, content in _members(archive):
            allowance.spend(size)
            path = PureWindowsPath(name)  # reads both kinds of slash, and drive letters
            if path.anchor or ".." in path.parts:
                raise AgentError(f"{source} was refused: its entry {name!r} points outside the archive's folder.")
            if content is None or "__MACOSX" in path.parts:
                continue
            file = target.joinpath(*path.parts)
            file.parent.mkdir(parents=True, exist_ok=True)
            with content, file.open("wb") as output:
                shutil.copyfileobj(content, output)  # both formats stop at the declared size
            if mode & stat.S_IXUSR:
                file.chmod(0o755)
    except tarfile.ReadError as error:
        raise AgentError(f"{source} is not a complete .zip or .tar.gz archive.") from error
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise AgentError(f"Cannot unpack {source}: {error}") from error


def _members(archive: IO[bytes]) -> Iterator[tuple[str, int, int, IO[bytes] | None]]:
    is_zip = archive.read(2) == b"PK"
    archive.seek(0)
    if is_zip:
        with zipfile.ZipFile(archive) as zipped:
            for item in zipped.infolist():
                mode = item.external_attr >> 16
                regular = not item.filename.endswith(("/", "\\")) and not stat.S_ISLNK(mode)
                yield item.filename, item.file_size, mode, zipped.open(item) if regular else None
    else:
        with tarfile.open(fileobj=archive) as tar:
            for member in tar:
                yield member.name, member.size, member.mode, tar.extractfile(member) if member.isfile() else None
