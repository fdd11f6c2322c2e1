"""Decimal arithmetic on a parsed expression. Nothing is executed."""

import ast
import decimal
import operator
from collections.abc import Callable
from decimal import Decimal

from agent_core import ToolError

from .numerals import exact
from .results import Calculation

MAX_LENGTH = 2_000
_DIGITS = 1_000


def _floor(value: Decimal) -> Decimal:
    return value.to_integral_value(decimal.ROUND_FLOOR)


def _round(value: Decimal, places: Decimal = Decimal(0)) -> Decimal:
    context = decimal.getcontext().copy()  # Rounding that was asked for leaves the result exact.
    return value.quantize(Decimal(1).scaleb(-places), decimal.ROUND_HALF_UP, context)


def _approximate(function: Callable[..., Decimal]) -> Callable[..., Decimal]:
    """Logarithms and roots to a thousand digits are slow, and only fifteen are shown."""

    def call(*arguments: Decimal) -> Decimal:
        with decimal.localcontext(prec=50) as narrow:
            result = function(*arguments)
        decimal.getcontext().flags[decimal.Inexact] |= narrow.flags[decimal.Inexact]
        return result

    return call


def _power(base: Decimal, exponent: Decimal) -> Decimal:
    return base**exponent if exponent == _floor(exponent) else _approximate(operator.pow)(base, exponent)


def _modulo(left: Decimal, right: Decimal) -> Decimal:
    rest = left % right  # Decimal takes the sign of the left side; Python and spreadsheets take the right's.
    return rest + right if rest and (rest < 0) != (right < 0) else rest


_OPERATORS: dict[type[ast.AST], Callable[..., Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: lambda left, right: (left - _modulo(left, right)) / right,
    ast.Mod: _modulo,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Decimal]] = {
    "abs": abs,
    "round": _round,
    "floor": _floor,
    "ceil": lambda value: -_floor(-value),
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "sqrt": _approximate(Decimal.sqrt),
    "exp": _approximate(Decimal.exp),
    "ln": _approximate(Decimal.ln),
    "log10": _approximate(Decimal.log10),
}
_CONSTANTS = {"pi": Decimal("3.14159265358979323846264338328"), "e": Decimal("2.71828182845904523536028747135")}
_HELP = f"Use numbers without thousands separators, + - * / // % ** ( ), pi, e and {', '.join(_FUNCTIONS)}."


def calculate(expression: str) -> Calculation:
    if len(expression) > MAX_LENGTH:
        raise ToolError(f"The expression is longer than {MAX_LENGTH:,} characters. Calculate it in parts.")
    source = " ".join(expression.translate({ord("^"): "**", ord("×"): "*", ord("÷"): "/", ord("−"): "-"}).split())
    with decimal.localcontext(decimal.Context(_DIGITS, Emax=_DIGITS - 1, Emin=-_DIGITS, flags=[])) as context:
        context.traps[decimal.Underflow] = True
        try:
            value = +_evaluate(ast.parse(source, mode="eval").body, source.encode())
            if not value.is_finite():
                raise decimal.InvalidOperation
        except (SyntaxError, TypeError, ValueError):
            raise ToolError(f"Cannot read {expression[:200]!r}. {_HELP}") from None
        except (RecursionError, MemoryError):
            raise ToolError("The expression has too many steps. Calculate it in parts.") from None
        except ZeroDivisionError:
            raise ToolError("The expression divides by zero.") from None
        except (decimal.Overflow, decimal.Underflow):
            raise ToolError(f"The result needs more than {_DIGITS:,} digits.") from None
        except decimal.InvalidOperation:
            raise ToolError("The result is undefined, like 0/0 or the root of a negative number.") from None
        if inexact := context.flags[decimal.Inexact]:
            value = decimal.Context(max(15, value.adjusted() + 3) if value.adjusted() < 25 else 15).plus(value)
        return {"expression": expression, "result": exact(value), "exact": not inexact}


def _evaluate(node: ast.expr, source: bytes) -> Decimal:
    match node:
        case ast.Constant(value=number) if type(number) is int:
            return Decimal(number)
        case ast.Constant(value=float()):
            return Decimal(source[node.col_offset : node.end_col_offset].decode())  # The digits as they were typed.
        case ast.Name(id=name) if name in _CONSTANTS:
            decimal.getcontext().flags[decimal.Inexact] = True
            return _CONSTANTS[name]
        case ast.UnaryOp(op=sign, operand=operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_evaluate(operand, source))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_evaluate(left, source), _evaluate(right, source))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in _FUNCTIONS:
            return _FUNCTIONS[name](*(_evaluate(argument, source) for argument in arguments))
    raise ToolError(f"{ast.unparse(node)[:200]!r} is not arithmetic. {_HELP}")
