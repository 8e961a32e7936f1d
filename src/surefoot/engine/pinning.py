"""Fixing, as a run begins, the version of every flow that it may call at any depth."""

from surefoot.engine import withdrawn
from surefoot.engine.change import Change
from surefoot.model.pins import Family, Pin, write_pins
from surefoot.store import runs, sources


def pin(change: Change, family: Family) -> str:
    """A run's `pins`. Saves are read here and not taken from the process, which may not have seen the newest yet."""
    tx, top = change.tx, family.top
    pins, graphs = {top.name: Pin(top.version, family.revision)}, [top]
    unclear = {name for name, file in family.files.items() if file is None}
    runs.save_graph(tx, top)
    for graph in graphs:
        names = [name for name in graph.children if name not in pins and name not in unclear]
        saves = sources.latest(tx, names) if names and family.with_saves else {}
        for name in names:
            file, saved = family.files.get(name), saves.get(name)
            if saved is not None and saved.outranks(file):
                pins[name] = Pin(saved.version, saved.revision)
                graphs.append(change.core.graph(tx, saved.version))
            elif file is not None:
                pins[name] = Pin(file.graph.version, None)
                runs.save_graph(tx, file.graph)
                graphs.append(file.graph)
    return write_pins({name: each for name, each in pins.items() if name not in unclear})


def pin_fork(change: Change, run_id: str, onto: Family | None) -> str:
    """A fork calls what its original would, unless it is onto the flow as it is now. Returns its id."""
    run = change.run(run_id)
    if onto is not None:
        run.pins = pin(change, onto)
    withdrawn.require_flows(change, run, "forked")
    return run.id
