"""Fixing, as a run begins, the version of every flow that it may call at any depth."""

from surefoot.engine.transaction import Transaction
from surefoot.model.pins import Family, Pin, write_pins
from surefoot.store.queries import graphs, sources


def pin(txn: Transaction, family: Family) -> str:
    """A run's `pins`. Saves are read here and not taken from the process, which may not have seen the newest yet."""
    tx, top = txn.sql, family.top
    pins, reached = {top.name: Pin(top.version, family.revision)}, [top]
    unclear = {name for name, file in family.files.items() if file is None}
    graphs.save(tx, top)
    for graph in reached:
        names = [name for name in graph.children if name not in pins and name not in unclear]
        saves = sources.latest(tx, names) if names and family.with_saves else {}
        for name in names:
            file, saved = family.files.get(name), saves.get(name)
            if saved is not None and saved.outranks(file):
                pins[name] = Pin(saved.version, saved.revision)
                reached.append(graphs.load(tx, saved.version))
            elif file is not None:
                pins[name] = Pin(file.graph.version, None)
                graphs.save(tx, file.graph)
                reached.append(file.graph)
    return write_pins({name: each for name, each in pins.items() if name not in unclear})
