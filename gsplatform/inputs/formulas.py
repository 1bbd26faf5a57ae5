"""Arithmetic on traits, such as `severity * incidence / 100`. Formulas are parsed and walked, never run."""

import ast
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gsplatform.errors import InputError

LONGEST_FORMULA = 300
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
FUNCTIONS: dict[str, np.ufunc] = {
    "sqrt": np.sqrt,
    "log": np.log,
    "log10": np.log10,
    "exp": np.exp,
    "abs": np.absolute,
    "min": np.minimum,
    "max": np.maximum,
}
CONSTANTS = {"pi": np.pi}
_NAME = re.compile(r"`([^`]+)`|(?<![\w.])([^\W\d]\w*)\b(?!\s*\()")


class Formula:
    """A formula over named traits. A name that is not one plain word goes in backticks."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._names: list[str] = []
        try:
            if len(text) > LONGEST_FORMULA:
                raise SyntaxError
            # Names are swapped out first, since `yield` is a word of Python's own.
            self._tree = ast.parse(_NAME.sub(self._placeholder, text).replace("^", "**").strip(), mode="eval").body
            self.evaluate(dict.fromkeys(self.traits, 1.0))
        except (SyntaxError, ValueError, OverflowError):
            raise InputError(
                f'The formula "{text[:LONGEST_FORMULA]}" cannot be read. It can hold traits, numbers, pi, brackets, '
                f"+ - * / ^ and {', '.join(FUNCTIONS)}, in up to {LONGEST_FORMULA} characters."
            ) from None

    def _placeholder(self, match: re.Match[str]) -> str:
        self._names.append(match[1] or match[2])
        return f"_{len(self._names) - 1}"

    @property
    def traits(self) -> list[str]:
        """The traits that the formula reads."""
        return [name for name in dict.fromkeys(self._names) if name not in CONSTANTS]

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        """Work the formula out. Where it is undefined the result is NaN or infinite."""
        with np.errstate(all="ignore"):
            return self._walk(self._tree, {**values, **CONSTANTS})

    def _walk(self, node: ast.expr, values: Mapping[str, Any]) -> Any:
        match node:
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.Name(id=name):
                return values[self._names[int(name[1:])]]
            case ast.BinOp(left=left, op=operator, right=right) if type(operator) in OPERATORS:
                return OPERATORS[type(operator)](self._walk(left, values), self._walk(right, values))
            case ast.UnaryOp(op=operator, operand=operand) if type(operator) in OPERATORS:
                return OPERATORS[type(operator)](self._walk(operand, values))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in FUNCTIONS:
                if len(arguments) == FUNCTIONS[name].nin:
                    return FUNCTIONS[name](*(self._walk(argument, values) for argument in arguments))
        raise SyntaxError
