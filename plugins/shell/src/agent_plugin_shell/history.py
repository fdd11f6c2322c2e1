"""The files whose content a reading git command would print without naming them."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path

from agent_core import Session

from .catalogue import has_option
from .syntax import Word

PATIENCE_SECONDS = 3
_PATCH = "-p -u -U -c --patch --patch-with-stat --patch-with-raw --unified --cc --dd --diff-merges --remerge-diff"
_NO_PATCH = re.compile(r"--((num|short)?stat|name-(only|status)|no-patch|quiet|raw|summary)(=.*)?|-s")
_LAYOUT = re.compile(r"--(oneline|format|pretty|graph|relative|line-prefix|(num|short)?stat)(=.*)?")


def is_bare_repository(folder: str) -> bool:
    """A clone can hold such a folder, and git would obey the `config` in it, which can name programs to run."""
    for candidate in (real := Path(os.path.realpath(folder)), *real.parents):
        if (candidate / ".git").exists():
            break
        if (candidate / "HEAD").is_file():
            return True
    return False


def printed_files(session: Session, arguments: list[Word], folder: str) -> list[str] | None:
    """Asks git itself, with the same command reduced to names. None if that takes too long."""
    subcommand, *rest = [word for word in arguments if word.text != "--no-pager"]
    texts = [word.text for word in rest]
    patch = has_option(rest, f"{_PATCH} --binary")
    if subcommand.text in ("diff", "show"):
        patch = patch or not any(map(_NO_PATCH.fullmatch, texts))
    named_blobs = subcommand.text == "show" and texts and all(":" in text for text in texts)
    if subcommand.text not in ("diff", "show", "log") or not patch or named_blobs:
        return []
    git = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "diff.relative=false", subcommand.text]
    options = ["--name-only", "-z", "--format=", *(text for text in texts if not _LAYOUT.fullmatch(text))]
    try:
        listing = subprocess.run(
            [*git, *options],
            cwd=folder,
            env=session.workspace.child_env(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PATIENCE_SECONDS,
        ).stdout
    except subprocess.TimeoutExpired:
        return None
    except (OSError, ValueError):  # There is no git or no such folder, so the command will print nothing either.
        return []
    root = next((each for each in (Path(folder), *Path(folder).parents) if (each / ".git").exists()), Path(folder))
    return [os.path.join(root, os.fsdecode(name)) for name in dict.fromkeys(listing.split(b"\0")) if name]
