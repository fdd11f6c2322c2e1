"""Lets pip install the suite from a checkout or a git URL.

The members are on no index. uv finds them through the workspace, but pip does not, so a wheel that pip builds
from the source tree names them by path. Every other build keeps the plain names.
"""

import os
import re
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class MembersByPath(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if "PIP_BUILD_TRACKER" in os.environ and Path(self.root, "core").is_dir():
            core = self.metadata.core
            for requirements in (core.dependencies, *core.optional_dependencies.values()):
                requirements[:] = map(self._by_path, requirements)

    def _by_path(self, requirement: str) -> str:
        if not (member := re.match(r"agent-(?:core|plugin-([\w-]+))(?:\[.*\])?", requirement)):
            return requirement
        folder = f"plugins/{member[1].replace('-', '_')}" if member[1] else "core"
        return f"{member[0]} @ {Path(self.root, folder).as_uri()}"
