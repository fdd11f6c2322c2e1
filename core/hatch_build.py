"""Records the commit and build time in the package, for `agent --version`."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

RECORD = "agent_core/_build.py"


class BuildRecord(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if version == "editable" or Path(self.root, "src", RECORD).exists():  # an sdist brings its own
            return
        moment = time.gmtime(int(os.environ.get("SOURCE_DATE_EPOCH") or time.time()))
        record = Path(self._scratch.name, "_build.py")
        record.write_text(f'COMMIT = "{self._commit()}"\nBUILT = "{time.strftime("%Y-%m-%dT%H:%M:%SZ", moment)}"\n')
        build_data["force_include"][str(record)] = RECORD if self.target_name == "wheel" else f"src/{RECORD}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()

    def _commit(self) -> str:
        try:
            git = subprocess.run(["git", "rev-parse", "--short=12", "HEAD"], cwd=self.root, capture_output=True)
        except OSError:
            return "unknown"
        return git.stdout.decode().strip() if git.returncode == 0 else "unknown"
