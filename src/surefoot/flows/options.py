"""A step's options, as written in Python or YAML, to its stored form and the functions that go with it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from surefoot.model import tags, values
from surefoot.model.errors import UnstorableValue, ValidationIssue, did_you_mean
from surefoot.model.graph import COMPUTED, OWN_KEY, StepSpec
from surefoot.model.validation import step_issue

_AS_WRITTEN = (
    *("stage", "attempts", "timeout", "backoff", "queue", "priority"),
    *("join", "concurrency", "collect", "max_rounds"),
)
OPTIONS = (
    *("use", "with", "after", "when", "catch", "default", "set", "undo", "for_each", "until"),
    *("single_flight", "limit", "rate", "cache", *_AS_WRITTEN),
)
# Other engines' names for our options, to suggest the right one.
_ELSEWHERE = {
    **dict.fromkeys(("needs", "depends_on", "depends"), "after"),
    **dict.fromkeys(("args", "params", "inputs", "input"), "with"),
    **dict.fromkeys(("if", "condition"), "when"),
    **dict.fromkeys(("retries", "retry"), "attempts"),
    **dict.fromkeys(("type", "kind", "run"), "use"),
}


@dataclass(slots=True)
class Declared:
    """A step as it was declared. `functions` maps options to functions, with the step's own under "use"."""

    spec: StepSpec
    functions: dict[str, Callable[..., Any]] = field(default_factory=dict)
    child: Any = None  # a Flow
    issues: list[ValidationIssue] = field(default_factory=list)


def unknown_key(key: str, known: Iterable[str]) -> str:
    names = list(known)
    meant = did_you_mean(key.lower(), names)
    if _ELSEWHERE.get(key) in names:
        meant = f' Did you mean "{_ELSEWHERE[key]}"?'
    return f'there is no option "{key}".' + (meant or f" The options are: {', '.join(names)}.")


def declare(name: str, options: Mapping[str, Any], child: Any = None) -> Declared:
    return _Reader(name, options).read(child)


class _Reader:
    def __init__(self, name: str, options: Mapping[str, Any]) -> None:
        # An option that is null counts as not given, except `default`, for which null is a real value.
        self._options = {key: value for key, value in options.items() if value is not None or key == "default"}
        self._name = name
        self._functions: dict[str, Callable[..., Any]] = {}
        self._issues: list[ValidationIssue] = []

    def _refuse(self, option: str, message: str, *path: str) -> None:
        self._issues.append(step_issue(self._name, message, option, *path))

    def read(self, child: Any) -> Declared:
        given = self._options
        for key in (key for key in given if key not in OPTIONS):
            self._refuse(key, unknown_key(key, OPTIONS))
        fields = {name: tags.untagged(given[name]) for name in _AS_WRITTEN if name in given}
        after, catch = self._names("after"), self._names("catch")
        if both := set(after) & set(catch):
            self._refuse("catch", f'"{min(both)}" is in both after and catch, and one edge cannot be both.')
        if child is None:
            fields["use"] = self._use("use", given.get("use"))
        if given.keys() - {"use", "after", *_AS_WRITTEN}:
            fields |= self._language() | self._guards() | self._cache()
        spec = StepSpec(
            self._name, tuple(dict.fromkeys(after + catch)), catch=catch, child=child and child.name, **fields
        )
        self._refuse_misreadings(spec)
        return Declared(spec, self._functions, child, self._issues)

    def _refuse_misreadings(self, spec: StepSpec) -> None:
        """Refuse options that are valid as written, but never do what their author meant."""
        for option, text in (("default", spec.default), ("stage", spec.stage), ("queue", spec.queue)):
            if isinstance(text, str) and "{{" in text:
                advice = " To compute one, use a step that has catch." if option == "default" else ""
                self._refuse(option, f"{option} is taken as written, and cannot be a template.{advice}")
        if spec.use in ("wait", "approval") and spec.timeout is not None and spec.args != values.encode(COMPUTED):
            args = values.decode(spec.args)
            if not (isinstance(args, dict) and "timeout" in args):
                self._refuse("timeout", "a step's timeout does not count time spent waiting. Put timeout in with.")

    def _language(self) -> dict[str, Any]:
        given = self._options
        if not isinstance(given.get("set", {}), Mapping):
            self._refuse("set", "set must map variables' names to their values.")
            del given["set"]
        if not (isinstance(given.get("for_each", ""), str | list | tuple | range) or callable(given["for_each"])):
            self._refuse("for_each", "for_each must be a list, or an expression that gives one.")
        items = list(given["for_each"]) if isinstance(given.get("for_each"), range) else given.get("for_each")
        return {
            "when": self._text("when", given.get("when")),
            "until": self._text("until", given.get("until")),
            "args": self._json("with", given.get("with")),
            "default": self._json("default", given["default"]) or "null" if "default" in given else None,
            "sets": self._json("set", given.get("set")),
            "for_each": self._json("for_each", items),
            "undo": self._undo(given.get("undo")),
        }

    def _names(self, option: str) -> tuple[str, ...]:
        given = self._options.get(option, ())
        listed = given if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]
        return tuple(str(getattr(each, "__name__", each)) for each in listed)

    def _use(self, option: str, given: Any) -> str | None:
        if callable(given):
            self._functions[option] = given
        elif isinstance(given, str):
            return given.strip()
        elif given is None:
            self._refuse(option, f'{"its undo" if option == "undo" else "it"} needs "use": a kind, or module:function.')
        else:
            self._refuse(option, f"{given!r:.60} is not a function.")
        return None

    def _text(self, option: str, given: Any) -> str | None:
        if callable(given):
            self._functions[option] = given
            return COMPUTED
        if isinstance(given, list | dict):
            self._refuse(option, f"{option} must be text. If it starts with a bracket or a brace, put it in quotes.")
            return COMPUTED
        return None if given is None else str(given)

    def _json(self, option: str, given: Any) -> str | None:
        if callable(given) and option in ("with", "for_each"):
            given = self._text(option, given)
        try:
            return None if given is None else values.pack(given, option)
        except UnstorableValue as error:
            self._refuse(option, str(error))
            return None

    def _undo(self, given: Any) -> str | None:
        if given is None:
            return None
        parts = self._parts("undo", given if isinstance(given, Mapping) else {"use": given}, ("use", "with"))
        return self._json("undo", {"use": self._use("undo", parts.get("use")), "with": parts.get("with")})

    def _parts(
        self, option: str, given: Any, known: tuple[str, ...], required: tuple[str, ...] = ()
    ) -> Mapping[str, Any]:
        if not isinstance(given, Mapping):
            self._refuse(option, f"{option} takes: {', '.join(known)}.")
            return {}
        for key in (key for key in given if key not in known):
            self._refuse(option, f"in {option}, {unknown_key(key, known)}", key)
        for key in (key for key in required if given.get(key) is None):
            self._refuse(option, f'{option} needs "{key}".')
        return given

    def _guards(self) -> dict[str, Any]:
        given = self._options
        fields: dict[str, Any] = {"single_flight": self._text("single_flight", given.get("single_flight"))}
        for option, known in (("limit", ("key", "max")), ("rate", ("key", "max", "per"))):
            if option in given:
                is_bare = tags.json_type(given[option]) is int and option == "limit"
                written = {"max": given[option]} if is_bare else given[option]
                parts = self._parts(option, written, known, known[1:])
                fields |= {f"{option}_{name}": tags.untagged(parts.get(name)) for name in known}
                fields[f"{option}_key"] = self._text(option, parts.get("key")) or OWN_KEY
        return fields

    def _cache(self) -> dict[str, Any]:
        given = self._options.get("cache", False)
        parts = {} if isinstance(given, bool) else self._parts("cache", given, ("ttl", "version"))
        version = None if parts.get("version") is None else str(parts["version"])
        return {"cache": given is not False, "cache_ttl": tags.untagged(parts.get("ttl")), "cache_version": version}
