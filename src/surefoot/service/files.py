"""Finding flows in the files that commands are given."""

import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from surefoot.model.errors import InputError, did_you_mean
from surefoot.service.declared import DeclaredFlow

# Always `Flow`. It is passed in, since `Flow.load` calls this module.
F = TypeVar("F", bound=DeclaredFlow)


def locate(reference: str) -> tuple[Path, str]:
    """The file of `FILE` or `FILE:NAME`, and the name."""
    file, _, name = (
        reference.rpartition(":") if ":" in reference and not Path(reference).exists() else (reference, "", "")
    )
    if not (path := Path(file).expanduser()).is_file():
        raise InputError(f"There is no file {path}.")
    return path, name


def load_flows(reference: str, kind: type[F]) -> list[F]:
    """Every flow in the file, or the one that is named."""
    path, name = locate(reference)
    if path.suffix.lower() in (".yaml", ".yml"):
        found = {"": _load_yaml(path, {}, kind)}
    elif path.suffix.lower() == ".py":
        found = {variable: value for variable, value in vars(_import(path)).items() if isinstance(value, kind)}
    else:
        raise InputError(f"{path} is not a .py or .yaml file.")
    if not found:
        raise InputError(f'{path} holds no flow. Declare one at the top level: flow = Flow("name")')
    for flow in found.values():
        flow._file = path.name
    if not name:
        return list(dict.fromkeys(found.values()))
    named = found | {flow.name: flow for flow in found.values()}
    if name not in named:
        raise InputError(
            f'{path} has no flow "{name}".{did_you_mean(name, named)} It has: {_names(list(found.values()))}.'
        )
    return [named[name]]


def load_flow(reference: str, kind: type[F]) -> F:
    """The one flow in the file that is not the child of another, or the one that is named."""
    found = load_flows(reference, kind)
    children = [step.child for flow in found for step in flow._declaration.steps if step.child is not flow]
    flows = [flow for flow in found if flow not in children] or found
    if len(flows) > 1:
        raise InputError(
            f"{reference} holds several flows: {_names(flows)}. Name one, as in {reference}:{flows[0].name}"
        )
    return flows[0]


def _load_yaml(path: Path, loaded: dict[Path, F], kind: type[F]) -> F:
    from surefoot.flows.yaml_flow import read_flow
    from surefoot.flows.yaml_text import MAX_YAML_CHARS
    from surefoot.model.text import decode_text

    if (resolved := path.resolve()) in loaded:
        return loaded[resolved]
    try:
        with path.open("rb") as file:
            data = file.read(4 * MAX_YAML_CHARS + 4)
        declaration, add_steps = read_flow(decode_text(data), str(path), path.stem)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}.") from None

    def load_child(reference: str) -> F:
        beside = path.parent / reference
        is_yaml = beside.suffix.lower() in (".yaml", ".yml") and beside.is_file()
        child = _load_yaml(beside, loaded, kind) if is_yaml else load_flow(str(beside), kind)
        if not is_yaml:
            child._definition()
        return child

    flow = loaded[resolved] = kind(declaration.name)
    flow._declaration, flow._file = declaration, path.name
    # So that `use: jobs:archive` finds a module beside the file, or in the current folder.
    sys.path += [folder for folder in (str(resolved.parent), str(Path.cwd())) if folder not in sys.path]
    add_steps(load_child)
    flow._definition()
    return flow


def _names(flows: list[F]) -> str:
    return ", ".join(dict.fromkeys(flow.name for flow in flows))


def _import(path: Path) -> ModuleType:
    resolved = path.resolve()
    # The module gets the file's name if that is free, so that a neighbour that imports it does not get a second copy.
    name = resolved.stem.replace(".", "_")
    while name in sys.modules or name in sys.stdlib_module_names:
        if getattr(sys.modules.get(name), "__file__", None) == str(resolved):
            return sys.modules[name]
        name += "_"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(resolved)
    sys.path.insert(0, str(resolved.parent))
    try:
        # It is compiled afresh, since cached bytecode misses an edit of the same length within the same second.
        exec(compile(resolved.read_bytes(), resolved, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(resolved)] or [getattr(error, "lineno", 1)]
        raise InputError(f"{path}:{lines[-1]}: cannot be loaded: {type(error).__name__}: {error}") from None
    return module
