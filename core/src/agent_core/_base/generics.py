"""The type parameters of the public classes. Each is `Any` when it is left out."""

from __future__ import annotations

from types import GenericAlias
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # Python 3.11 has no defaults for them, and only a type checker needs those
    from typing_extensions import TypeVar

    Deps = TypeVar("Deps", default=Any)
    Output = TypeVar("Output", default=Any)
    Other = TypeVar("Other", default=Any)
    Result = TypeVar("Result", default=Any, covariant=True)
    Function = TypeVar("Function", default=Any, covariant=True)
else:
    from typing import TypeVar

    Deps, Output, Result = TypeVar("Deps"), TypeVar("Output"), TypeVar("Result", covariant=True)
    Other, Function = TypeVar("Other"), TypeVar("Function", covariant=True)


class Defaulted:
    """List it before `Generic`, so that `Agent[Shop]` may leave out a parameter at run time too."""

    if not TYPE_CHECKING:
        __class_getitem__ = classmethod(GenericAlias)
