"""Computes a formula as it is printed, so that the two cannot differ.

A formula names lines and metrics. `prior x` is x a year before, and `average x` the mean of the two.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from functools import cache

# A name, and how many years back.
Input = tuple[str, int]

_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Gt: operator.gt,
    ast.LtE: operator.le,
}
_SIGNS = dict(zip(_OPERATORS, ("+", "-", "*", "/", ">", "<="), strict=True))


class Undefined(Exception):
    """An input is missing, or the result would mislead."""


@cache
def _parsed(formula: str) -> ast.expr:
    text = formula.translate({ord("÷"): "/", ord("×"): "*", ord("−"): "-", ord("≤"): "<="})
    return ast.parse(re.sub(r"\b(prior|average) (\w+|\([^()]*\))", r"\1(\2)", text), mode="eval").body


def compute(formula: str, value_of: Callable[[Input], float]) -> float:
    def value(node: ast.expr, back: int) -> float:
        match node:
            case ast.Name(name):
                return value_of((name, back))
            case ast.Call(ast.Name("prior"), [inner]):
                return value(inner, back + 1)
            case ast.Call(ast.Name("average"), [inner]):
                return (_positive(value(inner, back)) + _positive(value(inner, back + 1))) / 2
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                other = value(right, back)
                return _OPERATORS[type(sign)](value(left, back), _positive(other) if type(sign) is ast.Div else other)
        return float(ast.literal_eval(node))

    return value(_parsed(formula), 0)


def for_a_spreadsheet(formula: str, cell_of: Callable[[Input], str]) -> str:
    def text(node: ast.expr, back: int) -> str:
        match node:
            case ast.Name(name):
                return cell_of((name, back))
            case ast.Call(ast.Name("prior"), [inner]):
                return text(inner, back + 1)
            case ast.Call(ast.Name("average"), [inner]):
                return f"AVERAGE({text(inner, back)},{text(inner, back + 1)})"
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return f"({text(left, back)}{_SIGNS[type(sign)]}{text(right, back)})"
        return ast.unparse(node)

    return text(_parsed(formula), 0)


def _positive(value: float) -> float:
    # A share of a loss or of negative equity has a sign that misleads.
    if value <= 0:
        raise Undefined
    return value


def inputs(formula: str) -> list[Input]:
    def named(node: ast.AST, back: int) -> Iterator[Input]:
        if isinstance(node, ast.Name):
            yield node.id, back
        elif isinstance(node, ast.Call):
            for more in (1,) if ast.unparse(node.func) == "prior" else (0, 1):
                yield from named(node.args[0], back + more)
        else:
            for child in ast.iter_child_nodes(node):
                yield from named(child, back)

    return list(dict.fromkeys(named(_parsed(formula), 0)))
