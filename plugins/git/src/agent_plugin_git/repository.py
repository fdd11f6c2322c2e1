"""Running git in the user's repository, so that it starts none of the repository's own programs unasked."""

from __future__ import annotations

import os
from pathlib import Path

from agent_core import Agent, AgentError, ConfigError
from agent_core.kit import process

_SECONDS = 600
_LARGEST_OUTPUT = 50_000_000
_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # set when a git hook has started us


class Repository:
    def __init__(self, agent: Agent, folder: Path) -> None:
        self.folder = folder
        inherited = agent.secrets.child_env(())
        self._env = {name: value for name, value in inherited.items() if name not in _REDIRECTING}
        self._env |= {**process.UNATTENDED, "GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1"}
        self._settings = {"core.hooksPath": os.devnull, "core.fsmonitor": "false", "core.quotePath": "false"}

    @classmethod
    async def around(cls, agent: Agent, folder: Path, needed_by: str) -> Repository:
        """The repository that holds the folder, with its top as `folder`."""
        repository = cls(agent, folder)
        try:
            repository.folder = Path(await repository.git("rev-parse", "--show-toplevel"))
        except AgentError as error:
            raise ConfigError(f"{needed_by} needs a git repository, and found none at {folder}: {error}") from None
        if not agent.settings.trust.trusted:
            filters = await repository.ask("config", "--local", "--includes", "--name-only", "--get-regexp", "^filter")
            for driver in {name.rpartition(".")[0] for name in filters.splitlines()}:
                repository._settings |= {f"{driver}.{key}": "" for key in ("clean", "smudge", "process", "required")}
        return repository

    async def git(self, *arguments: str) -> str:
        env = self._env | {"GIT_CONFIG_COUNT": str(len(self._settings))}
        for index, (key, value) in enumerate(self._settings.items()):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        job = await process.run(["git", *arguments], cwd=self.folder, env=env, timeout=_SECONDS, limit=_LARGEST_OUTPUT)
        if job.exit_code != 0:
            raise AgentError(job.stderr.take().strip() or f"git {arguments[0]} failed: {process.outcome(job)}.")
        return job.stdout.take().removesuffix("\n")

    async def ask(self, *arguments: str) -> str:
        """Empty if git fails, as it does for what is not there."""
        try:
            return await self.git(*arguments)
        except AgentError:
            return ""

    async def commit(self, name: str) -> str:
        """The id of the commit with that name, if there is one."""
        return await self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
