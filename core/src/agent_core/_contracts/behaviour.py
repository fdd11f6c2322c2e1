"""The functions and types with which a program shapes an agent."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable
from types import UnionType
from typing import TYPE_CHECKING, Any, TypeAlias

from .._base.generics import Deps, Output
from .._base.messages import Json
from .tools import ToolContext

Objection: TypeAlias = str | Awaitable[str | None] | None
Guard: TypeAlias = Callable[[str], Objection]
"""A function of some text, sync or async, that returns None or the reason for blocking it."""

if TYPE_CHECKING:
    from typing import _SpecialForm

    ToolGuard: TypeAlias = Callable[[ToolContext[Deps]], Objection]
    Validator: TypeAlias = Callable[[Output, Deps], Objection]
    Instructions: TypeAlias = str | os.PathLike[str] | Callable[[Deps], str | Awaitable[str]]
    OutputType: TypeAlias = type[Output] | Json | UnionType | _SpecialForm
else:
    ToolGuard = Validator = Instructions = OutputType = Any
