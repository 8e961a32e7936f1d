"""Templates and expressions: compiled once, and searched for the names that they use."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from jinja2 import Template, TemplateSyntaxError, meta, nodes
from jinja2.visitor import NodeTransformer

from surefoot.flows.sandbox import MAX_TURNS, SANDBOX, plain, turns_left
from surefoot.model import tags
from surefoot.model.errors import PermanentError
from surefoot.model.limits import MAX_VALUE_BYTES

_VALUE = "value"


class TemplateFailed(PermanentError):
    code = "template_failed"


@dataclass(frozen=True, slots=True)
class Compiled:
    source: str
    template: Template
    keeps_type: bool
    names: frozenset[str]
    keys: frozenset[tuple[str, str]]  # such as ("steps", "fetch")

    def evaluate(self, names: Mapping[str, Any]) -> Any:
        turns_left.set([MAX_TURNS])
        if self.keeps_type:
            return plain(vars(self.template.make_module(dict(names)))[_VALUE])
        pieces, size = [], 0
        for piece in self.template.generate(names):
            pieces.append(piece)
            if (size := size + len(piece)) > MAX_VALUE_BYTES:
                raise ValueError(f"it builds a text of more than {MAX_VALUE_BYTES // 2**20} MB")
        return "".join(pieces)


class _Bounds(NodeTransformer):
    """The sandbox has no hook for loops or for `~`, so they are routed through filters of ours."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = nodes.Filter(node.iter, "counted", [], [], None, None, lineno=node.lineno)
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        return nodes.Filter(node.nodes[0], "bounded", node.nodes[1:], [], None, None, lineno=node.lineno)


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def as_template(expression: str) -> str:
    """Put braces round an expression, unless its author already has."""
    bare = not expression.lstrip().startswith(("{{", "{%"))
    return f"{{{{ {expression} }}}}" if bare else expression


@lru_cache(maxsize=4096)
def compiled(source: str) -> Compiled:
    """Compile a template. Raise ValueError, saying why, if it is not valid."""
    try:
        tree = SANDBOX.parse(source)
        if any(tree.find_all((nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends))):
            raise ValueError("a template cannot load another")
        only = _only_expression(tree)
        if only is not None:
            tree = nodes.Template([nodes.Assign(nodes.Name(_VALUE, "store"), only, lineno=1)], lineno=1)
        tree = _Bounds().visit(tree).set_environment(SANDBOX)
        names = frozenset(meta.find_undeclared_variables(tree))
        return Compiled(source, SANDBOX.from_string(tree), only is not None, names, frozenset(_keys(tree, names)))
    except TemplateSyntaxError as error:
        raise ValueError((error.message or "it is not valid").rstrip(".")) from None
    except (RecursionError, SyntaxError, MemoryError):
        raise ValueError("it is nested too deeply") from None


def _only_expression(tree: nodes.Template) -> nodes.Expr | None:
    if len(tree.body) != 1 or not isinstance(output := tree.body[0], nodes.Output):
        return None
    parts = [part for part in output.nodes if not (isinstance(part, nodes.TemplateData) and not part.data.strip())]
    return parts[0] if len(parts) == 1 and not isinstance(parts[0], nodes.TemplateData) else None


def _keys(tree: nodes.Template, names: frozenset[str]) -> Iterator[tuple[str, str]]:
    called = {id(call.node) for call in tree.find_all(nodes.Call)}
    for node in tree.find_all((nodes.Getattr, nodes.Getitem)):
        owner = getattr(node, "node", None)
        if isinstance(owner, nodes.Name) and owner.name in names and id(node) not in called:
            if isinstance(node, nodes.Getattr):
                yield owner.name, node.attr
            elif isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const):
                yield owner.name, str(node.arg.value)


def templates_in(value: Any, *path: str | int) -> Iterator[tuple[tuple[str | int, ...], str]]:
    if isinstance(value, str) and is_template(value):
        yield path, value
    elif isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from templates_in(each, *path, key)


def render(value: Any, names: Mapping[str, Any], step: str) -> Any:
    """Render each template in a value, once. A result is never rendered again, so a run's text stays text."""
    if isinstance(value, dict):
        return tags.container({key: render(each, names, step) for key, each in value.items()}, like=value)
    if isinstance(value, list):
        return tags.container([render(each, names, step) for each in value], like=value)
    if not (isinstance(value, str) and is_template(value)):
        return value
    try:
        return compiled(value).evaluate(names)
    except PermanentError:
        raise
    except Exception as error:
        reason = str(error).replace("'dict object' has no attribute", "there is no key").rstrip(".")
        reason = reason.replace("'None' has no attribute", "a value is none, as a skipped step's is, so it has no")
        shown = value.strip() if len(value) <= 200 else value[:200] + "…"
        raise TemplateFailed(f'Step "{step}" cannot evaluate {shown}: {reason}.') from None
