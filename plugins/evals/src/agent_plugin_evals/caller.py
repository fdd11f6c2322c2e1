"""What the program that calls an agent gives to each run."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any

from agent_core import Agent, Approver, ConfigError, describe_error, new_id, resolve
from pydantic import PydanticUserError, TypeAdapter

from .sets import Case, explained


@dataclass(frozen=True)
class Caller:
    user: str | None = None
    deps: Any = None
    approver: Approver | None = None
    output_type: Any = None

    def user_for(self, case: Case) -> str:
        return case.user or self.user or f"eval-{new_id()}"

    async def deps_for(self, case: Case, agent: Agent) -> Any:
        """Made anew where that is possible, so that one trial does not see what another changed."""
        data = case.model_copy(deep=True).deps if case.deps is not None else None
        if inspect.isroutine(self.deps) or inspect.isclass(self.deps):
            try:
                make: Any = self.deps
                return await resolve(make() if data is None else make(data))
            except Exception as error:
                raise ConfigError(f"Case {case.id}: making its deps failed: {describe_error(error)}") from error
        if data is None:
            if agent.deps_type and self.deps is None and agent.deps is None and not case.is_trace:
                raise ConfigError(f"Case {case.id}: the agent needs deps. Give the case `deps:`, or pass --deps.")
            return self.deps
        try:
            with explained(f"Case {case.id}, deps"):
                return TypeAdapter(agent.deps_type).validate_python(data) if agent.deps_type else data
        except PydanticUserError:
            raise ConfigError(
                f"Case {case.id}: the agent's deps cannot be made from data. Pass a function that does, with --deps."
            ) from None
