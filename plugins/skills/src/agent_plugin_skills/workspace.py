"""The folder in which a conversation's skill commands run, apart from the project and the installed skills."""

from __future__ import annotations

import glob
import mimetypes
import os
import shlex
import shutil
from contextlib import suppress
from itertools import islice
from pathlib import Path

from agent_core import Json, Session, ToolError, new_id

from .archives import Allowance
from .catalog import Skill
from .outputs import MAX_FILES, MAX_INLINE_TOTAL, Outputs


class Workspace:
    """`skills/NAME` is a copy of the skill, in which `out`, `work` and `inputs` lead to folders that skills share.

    A command may leave links in here, and this process is not sandboxed, so every path is resolved and checked.
    """

    def __init__(self, session: Session, skill: Skill) -> None:
        self.skill, self._is_secret = skill, session.rights.is_secret
        self.root = session.workspace.spill_dir.resolve() / "workspace"
        self.copy = self.root / "skills" / skill.name.replace(":", "+")
        self.out, self.work = self.root / "out", self.root / "work"
        self.inputs, self.run = self.work / "inputs", self.root / "runs" / new_id()
        self.warnings: list[str] = []
        self._allowance = Allowance(f"The skill {skill.name} with its inputs")
        self._before: dict[Path, int] = {}

    def folder(self, cwd: str) -> Path:
        return self._inside(self.copy / self._expanded(cwd))

    def variables(self) -> dict[str, str]:
        folders = {"WORKSPACE": self.root, "SKILLS": self.copy.parent, "WORK": self.work, "OUTPUT": self.out}
        named = {f"{name}_DIR": str(folder) for name, folder in (folders | {"RUN": self.run}).items()}
        return named | {"SKILL_NAME": self.skill.name}

    def prepare(self) -> None:
        for folder in (self.copy, self.out, self.inputs, self.run):
            self._inside(folder).mkdir(parents=True, exist_ok=True)
        for name in self.skill.files():
            if self.skill.may_read(source := self.skill.folder / name):
                self.bring(source, self.copy / name)
            else:
                self.warnings.append(f"{name} was not copied, because it may not be read.")
        for folder in (self.out, self.work, self.inputs):
            with suppress(OSError):  # it exists already, or this system has no links
                (self.copy / folder.name).symlink_to(os.path.relpath(folder, self.copy), target_is_directory=True)
        self._before = {path: path.stat().st_mtime_ns for path in self._matches([])}

    def bring(self, source: Path, target: Path) -> None:
        """Copy a file in, unless it is there unchanged."""
        new = source.stat()
        self._allowance.spend(new.st_size)
        with suppress(OSError):
            if ((old := target.lstat()).st_size, old.st_mtime_ns) == (new.st_size, new.st_mtime_ns):
                return
        shutil.copy2(source, self.vacate(target))

    def vacate(self, target: Path) -> Path:
        self._inside(target.parent).mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        return target

    def editor(self, text: str) -> str:
        """A program for $EDITOR that saves `text`."""
        (draft := self.run / "editor.txt").write_text(text, encoding="utf-8")
        script = self.run / "editor"
        script.write_text(f'#!/bin/sh\nfor file; do :; done\ncat {shlex.quote(str(draft))} > "$file"\n')
        script.chmod(0o700)
        return str(script)

    def outputs(self, wanted: Outputs) -> list[Json]:
        """The files that match, or with no pattern those that this run wrote to `out`."""
        patterns, most = wanted.globs, min(wanted.max_files, MAX_FILES)
        paths = [path for path in self._matches(patterns) if patterns or self._is_fresh(path)]
        if patterns and not paths:
            self.warnings.append(f"No file matches {', '.join(patterns)}.")
        if len(paths) > most:
            self.warnings.append(f"Only the first {most} of {len(paths):,} files are listed.")
        files, room = [], min(wanted.max_total_bytes, MAX_INLINE_TOTAL)
        for path in paths[:most]:
            size = path.stat().st_size
            name = path.relative_to(self.copy if path.is_relative_to(self.copy) else self.root).as_posix()
            media_type = mimetypes.guess_type(path)[0] or "application/octet-stream"
            file: Json = {"name": name, "path": str(path), "size_bytes": size, "mime_type": media_type}
            if wanted.inline and size <= min(room, wanted.max_file_bytes):
                with suppress(UnicodeError, OSError):
                    file["content"] = path.read_text(encoding="utf-8")
                    room -= size
            files.append(file)
        return files

    def _is_fresh(self, path: Path) -> bool:
        return self._before.get(path) != path.stat().st_mtime_ns

    def _matches(self, patterns: list[str]) -> list[Path]:
        found: set[Path] = set()
        for pattern in map(self._expanded, patterns or ["$OUTPUT_DIR", "out"]):
            pattern += "/**" * (self.copy / pattern).is_dir()
            names = islice(glob.iglob(pattern, root_dir=self.copy, recursive=True), 10_000)
            found.update(Path(os.path.realpath(self.copy / name)) for name in names)
        return sorted(p for p in found if p.is_relative_to(self.root) and p.is_file() and not self._is_secret(p))

    def _expanded(self, text: str) -> str:
        from string import Template

        return Template(text).safe_substitute(self.variables())

    def _inside(self, path: Path) -> Path:
        if not (real := Path(os.path.realpath(path))).is_relative_to(self.root):
            raise ToolError(f"{real} is outside the skill's workspace. To use project files, pass them as inputs.")
        return real
