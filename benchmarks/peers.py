"""Surefoot, LangGraph and DBOS on the same workloads, in interleaved rounds, beside the raw commit floor.

Each peer is installed on first use into an environment of its own under .tools.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

import scratch
from harness import SIZES, Figures

HERE = Path(__file__).resolve().parent
SCRIPTS = {"surefoot": "workloads.py", "langgraph": "peer_langgraph.py", "dbos": "peer_dbos.py", "floor": "floor.py"}
PEERS = {
    "langgraph": ["langgraph==1.3.6", "langgraph-checkpoint-sqlite==3.1.2", "langgraph-checkpoint-postgres==3.2.0"],
    "dbos": ["dbos==3.9.0"],
}
TARGETS = {
    "sqlite": {"chain": 1.8, "fanout": 6, "many": 12, "latency": 1.5},
    "postgresql": {"chain": 1.3, "fanout": 5, "many": 6, "latency": 1.2},
}
UNITS = {"chain": "steps/s", "fanout": "steps/s", "many": "runs/s", "latency": "ms", "agents": "calls/s"}
ADD_POSTGRES = (
    "To measure PostgreSQL, name a server where you may create databases:\n"
    "  TEST_POSTGRES_URL=postgresql://USER:PASSWORD@HOST:5432/postgres make bench"
)


def python(name: str) -> str:
    """The interpreter for an engine's script. A peer is installed if it is not there at the pinned versions."""
    if name not in PEERS:
        return sys.executable
    home, wanted = HERE.parent / ".tools" / f"peer-{name}", ["psycopg[binary]", *PEERS[name]]
    interpreter, installed = str(home / "bin/python"), home / "installed.json"
    if not installed.exists() or json.loads(installed.read_text()) != wanted:
        print(f"Installing {name} in {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", home], check=True)
        install = ["pip", "install", "--quiet", "--compile-bytecode", "--python", interpreter, *wanted]
        subprocess.run([sys.executable, "-m", "uv", *install], check=True)
        installed.write_text(json.dumps(wanted))
    return interpreter


def measure(name: str, kind: str, workload: str, *options: str) -> Figures:
    command = [python(name), "-B", str(HERE / SCRIPTS[name]), "--workload", workload, *options]
    with scratch.database(kind) as url:
        done = subprocess.run([*command, "--db", url], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join([name, *options])} failed on {workload}:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def best_variant(name: str, kind: str, workload: str, *options: str) -> str:
    """Each peer is compared at its best, which one pass of each variant finds."""
    figures = {}
    deltas = ("sync-delta", "async-delta") if (name, workload) == ("langgraph", "agents") else ()
    for variant in ("sync", "async", *deltas):
        try:
            figures[variant] = measure(name, kind, workload, *options, "--variant", variant, "--repeat", "1")["value"]
        except RuntimeError as error:
            print(error, file=sys.stderr)
    if not figures:
        sys.exit(f"No variant of {name} could run {workload} on {kind}.")
    best = (min if workload == "latency" else max)(figures, key=figures.__getitem__)
    print(f"{name} runs {workload} on {kind} as {best}. One pass of each gave {figures}", file=sys.stderr)
    return best


def advantage(rounds: dict[str, list[Figures]], figure: str, *, less_is_better: bool, target: float | None) -> str:
    """How many times better Surefoot is than the better peer of the same round, and the target."""
    ratios = []
    for one_round in zip(*rounds.values(), strict=True):
        ours, *theirs = (figures[figure] for figures in one_round)
        ratios.append(min(theirs) / ours if less_is_better else ours / max(theirs))
    ratio = statistics.median(ratios)
    verdict = "" if target is None else f"{target}×{'' if ratio >= target else ', missed'}"
    return f"{ratio:.2f}× ({min(ratios):.2f} to {max(ratios):.2f}) | {verdict}"


def compare(kind: str, workload: str, count: int, size: int | None) -> None:
    sized = ["--size", str(size or SIZES[workload])]
    options = {"surefoot": sized} | {
        name: [*sized, "--variant", best_variant(name, kind, workload, *sized)] for name in PEERS
    }
    names, floors = list(options), []
    rounds: dict[str, list[Figures]] = {name: [] for name in names}
    for number in range(count):
        floors.append(measure("floor", kind, "commit")["value"])
        for name in names[number % 3 :] + names[: number % 3]:
            rounds[name].append(measure(name, kind, workload, *options[name]))

    def medians(figure: str) -> list[float]:
        return [statistics.median(figures[figure] for figures in rounds[name]) for name in names]

    def row(unit: str, *cells: str) -> None:
        print(f"| {kind} | {workload}, {unit} | {' | '.join(cells)} |", flush=True)

    timed = workload == "latency"
    ratio = advantage(rounds, "value", less_is_better=timed, target=TARGETS[kind].get(workload))
    floor = f"{statistics.median(floors):,.0f}"
    row(UNITS[workload], *(f"{value:,.{timed:d}f}" for value in medians("value")), floor, ratio)
    if workload == "agents":
        ratio = advantage(rounds, "bytes", less_is_better=True, target=None)
        row("MB stored", *(f"{value / 1e6:,.1f}" for value in medians("bytes")), "", ratio)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", choices=scratch.KINDS, nargs="+", help="by default, both if PostgreSQL can be reached")
    parser.add_argument("--workload", choices=SIZES, nargs="+", default=SIZES)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--size", type=int, help="for a quick check; the targets are for the default sizes")
    given = parser.parse_args()
    kinds = given.db or scratch.KINDS
    if "postgresql" in kinds and (problem := scratch.postgres_problem()):
        if given.db:
            sys.exit(f"PostgreSQL cannot be used: {problem}\n{ADD_POSTGRES}")
        print(f"Measuring SQLite only. PostgreSQL cannot be used: {problem}\n{ADD_POSTGRES}\n", file=sys.stderr)
        kinds = ["sqlite"]
    for name in PEERS:
        python(name)
    print("| Database | Workload | Surefoot | LangGraph | DBOS | Floor, commits/s | To the better peer | Target |")
    print("|---" * 8 + "|")
    for kind in kinds:
        for workload in given.workload:
            compare(kind, workload, given.rounds, given.size)
