"""Masks the credentials of a case's HTTP calls when it is shown or exported. They are stored whole, for replays."""

from collections import Counter
from collections.abc import Iterable

from surefoot.cases.shape import Json, input_hash
from surefoot.model import values
from surefoot.model.credentials import Credentials, found_in, known_beforehand
from surefoot.model.graph import Graph
from surefoot.model.masks import Mask


def credentials_of(case: Json) -> Credentials:
    """The credentials that a case lists, and those found in its HTTP calls, stand-in replies, input and signals."""
    recordings = case.get("recordings", {}).values()
    calls = [call for step in recordings for call in step.get("calls", ()) if call["kind"] == "http"]
    outputs = [*(step.get("output") for step in recordings), *case["expect"].get("output", {}).values()]
    replies = [each for each in outputs if isinstance(each, dict) and each.keys() >= {"status", "body"}]
    given = [case["input"], [step.get("signals") for step in recordings]] if calls or replies else []
    return {each["value"]: each["name"] for each in case.get("credentials", ())} | found_in([calls, replies, given])


def in_input(case: Json, graphs: Iterable[Graph]) -> Credentials:
    """The credentials in a case's input that these graphs may send, even if no call has been recorded yet."""
    users = [graph for graph in graphs if graph.http_arguments or graph.children]
    return known_beforehand([each.http_arguments for each in users], case["input"]) if users else {}


def masked(case: Json, known: Credentials) -> Json:
    """A copy of the case with the `known` credentials and its own masked. Names of steps are left as they are."""
    found, case = credentials_of(case) | known, {key: each for key, each in case.items() if key != "credentials"}
    if not found:
        return case
    mask = Mask(_numbered(found, case))
    shown = case | {
        "input": mask(case["input"]),
        "expect": case["expect"]
        | ({"output": _each(mask, case["expect"]["output"])} if "output" in case["expect"] else {}),
        "recordings": {path: _masked_step(mask, step) for path, step in case["recordings"].items()},
    }
    if (as_run := shown.get("inputAsRun")) and as_run.get("for") == input_hash(case):
        shown["inputAsRun"] = as_run | {"for": input_hash(shown)}
    return shown


def _each(mask: Mask, named: Json) -> Json:
    return {name: mask(each, name) for name, each in named.items()}


def _masked_step(mask: Mask, step: Json) -> Json:
    """Mask a step's recordings, but not a call's kind or a signal's name, which a password may happen to equal."""
    shown: Json = mask(step)
    for part, name in (("calls", "kind"), ("signals", "name")):
        for entry, whole in zip(shown.get(part, ()), step.get(part, ()), strict=True):
            entry[name] = whole[name]
    return shown


def _numbered(found: Credentials, case: Json) -> Credentials:
    """Give different tokens of one name different masks, so that a replay notices if the flow sends the wrong one.

    A token that only the flow itself spells out keeps its plain name, by which a replay recognises it.
    """
    steps = case["recordings"].values()
    given = [case["input"], *(call.get("reply") for step in steps for call in step.get("calls", ()))]
    counts, numbered = Counter[str](), {}
    for value, name in Mask(found).present_in(values.encode(given)).items():
        counts[name] += 1
        numbered[value] = name if counts[name] == 1 else f"{name}_{counts[name]}"
    return found | numbered
