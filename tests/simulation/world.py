"""The real planner, engine and SQLite store, under a seeded scheduler and clock, with no threads."""

import contextlib
import random
from collections import Counter
from dataclasses import dataclass, field

from surefoot.engine import limits
from surefoot.engine.core import Core
from surefoot.engine.diagnosis import deadlock, reasons
from surefoot.engine.history import approvals, signals
from surefoot.engine.propagation import propagate
from surefoot.engine.row_cache import RowCache
from surefoot.engine.runs import control, pruner
from surefoot.engine.runs.fork import Forking, fork
from surefoot.engine.runs.retry import retry
from surefoot.engine.runs.submit import Submission, Submissions
from surefoot.engine.tasks import rescuer
from surefoot.engine.tasks.claim import Claimant, claim
from surefoot.engine.tasks.finish import finish
from surefoot.model.errors import Conflict, NotFound, Stopped
from surefoot.model.usage import Budget
from surefoot.model.work import HandedBack
from surefoot.store.migrations.runner import migrate
from surefoot.store.migrations.schema import ENGINE_SCHEMA
from surefoot.store.queries import permits, runs, tasks
from surefoot.store.sqlite.store import SqliteStore
from tests.simulation import agent, flows, invariants

LEASE_SECONDS, SLOTS = 15, 3
_TROUBLED_MOVES, _CALM_MOVES = (30, 60, 150), 2_000
_DECLARED_WAITS = {"signal", "paused", "budget", "limit", "children", "approval", "diverged"}


@dataclass
class Worker:
    me: Claimant
    held: list = field(default_factory=list)  # claim and its work in progress
    frozen_for: int = 0
    cache: RowCache = field(default_factory=RowCache)


class World:
    """One database, emptied for each seed."""

    def __init__(self, path):
        self.store = SqliteStore(path, lambda: self.now)
        self.now = 0.0
        self.store._writer.execute("PRAGMA synchronous = OFF")
        migrate(self.store, [ENGINE_SCHEMA])
        names = self.store.read(lambda tx: tx.all("SELECT name FROM sqlite_master WHERE type = 'table'"))
        self._tables = [name for (name,) in names if name != "sf_schemas"]

    def play(self, seed):
        """Returns the events, which the seed alone decides."""
        self.store.write(lambda tx: [tx.run(f"DELETE FROM {table}") for table in self._tables])
        self.rng, self.now = random.Random(seed), 1_700_000_000.0
        self.core = Core(self.store, random.Random(seed))
        self.graphs, self.tokens, self.dead, self.trace = {}, {}, set(), []
        self.effects, self.billed = Counter(), Counter()
        self.code, self.acted_on, self.acted_under = agent.Code(), {}, {}
        self.answered, self.approved = set(), set()
        self.lingering = {}  # claims whose code outlives their attempt
        self.tops = [flows.random_graph(self.rng, self.graphs) for _ in range(self.rng.randint(1, 2))]
        self.workers = [self._start_worker(), self._start_worker("b")]
        self.run_ids = [self._submit(graph) for graph in self.tops]
        try:
            for _ in range(self.rng.choice(_TROUBLED_MOVES)):
                self._troubled_move()
            self._calm_down()
        except Exception as error:
            error.add_note(f"Replay it with: python -m tests.simulation --first {seed} --seeds 1")
            raise
        return self.trace

    def apply(self, command, cache=None):
        written = self.store._writer.total_changes
        result, effects = self.core.apply(command, cache=cache)
        self.trace += [(event.run_id, event.kind, event.step) for event in effects.events]
        # Reserving, billing and deleting write no event.
        if self.store._writer.total_changes != written:
            self.store.read(lambda tx: invariants.check(self, tx))
        return result

    def cache_for(self, held):
        return next(worker.cache for worker in self.workers if worker.me.id == held.row.owner)

    def write(self, held, command):
        answer = self.apply(command, self.cache_for(held))
        assert self.tokens[held.step_id] == held.token, "a stale worker's write is refused"
        return answer

    def _start_worker(self, name="a"):
        queue_keys = {queue_key for graph in self.graphs.values() for queue_key in graph.queue_keys}
        return Worker(Claimant(f"{name}{len(self.dead)}", LEASE_SECONDS, queue_keys, None, lambda *_: True))

    def _submit(self, graph):
        submission = Submission(graph, "{}", "same", budget=Budget(self.rng.choice([None, 100, 150, 250])))
        return self.apply(lambda txn: Submissions(txn, [submission], bool).submit(submission).run_id)

    def _troubled_move(self):
        rng, self.now = self.rng, self.now + self.rng.random()
        worker = rng.choice(self.workers)
        worker.frozen_for = max(0, worker.frozen_for - 1)
        move = rng.choices(
            ["work", "claim", "sweep", "crash", "freeze", "lose", "wait", "operate", "deploy", "answer"],
            [40, 14, 6, 1, 2, 2, 3, 6, 3, 3],
        )[0]
        if self.lingering and rng.random() < 0.1:
            self._end_lingering()
        if move == "operate":
            self._operate()
        elif move == "deploy":
            self._deploy(worker)
        elif move == "answer":
            self._answer()
        elif move == "wait":
            self._pass_time(rng.choice([5, 20, 60]))
        elif move == "crash":
            self.dead.add(worker.me.id)
            self.workers[self.workers.index(worker)] = self._start_worker("c")
        elif worker.frozen_for:
            return
        elif move == "freeze":
            worker.frozen_for = rng.randint(2, 6)
            self._pass_time(2 * LEASE_SECONDS)
            for other in (each for each in self.workers if not each.frozen_for):
                self._sweep(other)
                self._claim(other)
        elif move == "sweep":
            self._sweep(worker)
        elif move == "claim" or not worker.held:
            self._claim(worker, loses_reply=move == "lose")
        else:
            self._work(worker, troubled=True, loses_reply=move == "lose")

    def _deploy(self, worker):
        """New instructions, or another question, which the next such deploy takes back. One worker is replaced."""
        system, question = self.code
        self.code = self.rng.choice([agent.Code(system + 1, question), agent.Code(system, 1 - question)])
        for held, _ in worker.held:
            self.apply(lambda txn, held=held: finish(txn, held, HandedBack()), worker.cache)
        self.dead.add(worker.me.id)
        self.workers[self.workers.index(worker)] = self._start_worker("d")

    def _answer(self):
        if asked := self.store.read(lambda tx: tx.all("SELECT id, step_id, request FROM sf_approvals ORDER BY id")):
            (id, *question), is_yes = self.rng.choice(asked[-3:]), self.rng.random() < 0.7
            with contextlib.suppress(Conflict):
                self.apply(lambda txn: approvals.decide(txn, id, is_yes))
                assert id not in self.answered, "an approval is answered once"
                self.answered.add(id)
                self.approved |= {tuple(question)} if is_yes else set()

    def _end_lingering(self):
        """False if all of it was on workers that have died, whose permits are left to sweeps."""
        key = next((key for key, held in self.lingering.items() if held.row.owner not in self.dead), None)
        if key is not None:
            self.apply(lambda txn: limits.free_left(txn, self.lingering[key]))
            del self.lingering[key]
        return key is not None

    def _pass_time(self, seconds):
        self.now += seconds
        for worker in (each for each in self.workers if each.held and not each.frozen_for):
            ids = [held.step_id for held, _ in worker.held]
            self.store.write(lambda tx, me=worker.me, ids=ids: tasks.renew(tx, me.id, ids, tx.now + LEASE_SECONDS))

    def _take(self, worker, claimed, *, loses_reply=False):
        for each in claimed:
            assert each.token > self.tokens.get(each.step_id, 0), "every claim raises the token"
            self.tokens[each.step_id] = each.token
            if not loses_reply:
                worker.held.append((each, flows.perform(self, worker.me, each)))
        return bool(claimed)

    def _claim(self, worker, *, loses_reply=False):
        room = SLOTS - len(worker.held)
        if room <= 0:
            return False
        claimed = self.apply(lambda txn: claim(txn, worker.me, room, look=True)[0], worker.cache)
        return self._take(worker, claimed, loses_reply=loses_reply)

    def _work(self, worker, *, troubled=False, loses_reply=False):
        """Some steps go on, and those that end are committed together, as a worker's committer would."""
        ended = []
        for pair in [pair for pair in worker.held if not troubled or self.rng.random() < 0.7]:
            try:
                if troubled and self.rng.random() < 0.02:
                    raise StopIteration(HandedBack())
                next(pair[1])
            except (StopIteration, Stopped) as end:
                worker.held.remove(pair)
                ended += [(pair[0], end.value)] if isinstance(end, StopIteration) else []

        def commit(txn):
            txn.lock(held.root_id for held, _ in ended)
            accepted = [held for held, outcome in ended if finish(txn, held, outcome)]
            assert all(self.tokens[held.step_id] == held.token for held in accepted), "a stale outcome is refused"
            propagate(txn)
            # With its wake-up dropped, a worker sees only what its own commit has readied.
            look = not troubled or self.rng.random() < 0.5
            return accepted, claim(txn, worker.me, max(1, SLOTS - len(worker.held)), look=look)[0]

        if ended:
            self._take(worker, self.apply(commit, worker.cache)[1], loses_reply=loses_reply)
        if ended and loses_reply:
            accepted, claimed = self.apply(commit, worker.cache)
            assert accepted == [], "repeating a commit doubles nothing"
            self._take(worker, claimed)

    def _sweep(self, worker):
        found = self.store.read(lambda tx: rescuer.look(tx, worker.me, self.dead.__contains__, lambda _: True))
        if found.need_a_write:
            self.apply(lambda txn: rescuer.sweep(txn, found, LEASE_SECONDS))
        if blocked := self.store.read(deadlock.suspects):
            self.apply(lambda txn: deadlock.end_if_blocked(txn, blocked[0]))

    def _operate(self):
        id = self.rng.choice(self.run_ids)
        below = self.store.read(lambda tx: runs.tree_ids(tx, [id]))
        actions = [
            lambda txn: control.pause(txn, id),
            lambda txn: control.resume(txn, id),
            lambda txn: control.resume(txn, id, Budget(100_000)),
            lambda txn: control.resume(txn, id, restart_step=True),
            lambda txn: control.terminate(txn, self.rng.choice(below), skip_undo=self.rng.random() < 0.3),
            lambda txn: signals.send(txn, id, "go", "1"),
            lambda txn: signals.send(txn, id, "go", "1", self.rng.choice(["s0", "s1"])),
            lambda txn: retry(txn, id),
            lambda txn: pruner.delete(txn, id),
            lambda txn: self.run_ids.append(fork(txn, id, Forking(["s1"]))),
        ]
        with contextlib.suppress(Conflict, NotFound):
            self.apply(self.rng.choices(actions, [3, 3, 1, 3, 2, 5, 5, 8, 1, 1])[0])

    def _calm_down(self):
        """No more faults: every run must end, or reach a wait that it has declared."""
        for worker in self.workers:
            worker.frozen_for = 0
        for _ in range(_CALM_MOVES):
            if busy := [worker for worker in self.workers if worker.held]:
                self._work(self.rng.choice(busy))
                continue
            if self._end_lingering():
                continue
            seen = len(self.trace)
            had_left = self.store.read(permits.left)
            self._sweep(self.workers[0])
            if self._claim(self.workers[0]) or len(self.trace) > seen or had_left:
                continue
            if not (moments := self.store.read(_moments_to_come)):
                break
            self._pass_time(max(0.0, min(moments) - self.now) + 0.001)
        else:
            raise AssertionError("the runs come to rest")
        assert not self.store.read(permits.left), "a dead worker's permits are freed"
        for run in self.store.read(lambda tx: runs.by_ids(tx, self.run_ids)):
            if run.ended_at is None:
                codes = {each["code"] for each in self.store.read(lambda tx, run=run: reasons.why(tx, run))["reasons"]}
                assert codes <= _DECLARED_WAITS and codes != {"children"}, f"a run at rest has a declared wait: {codes}"


def _moments_to_come(tx):
    return list(filter(None, [tasks.next_timer(tx), permits.next_expiry(tx), *tasks.earliest_lease_ends(tx).values()]))
