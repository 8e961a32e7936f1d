"""A real engine in this process, and an outside that counts the calls that reach it."""

import contextlib

from surefoot import RunFailed, Usage
from surefoot.model.settings import load_settings
from surefoot.service.cases import Batches, Cases
from surefoot.service.runtime import Runtime
from surefoot.service.service import Service


class Outside:
    def __init__(self):
        self.asked = []
        self.answer = lambda request: f"reply {len(self.asked)}"

    async def ask(self, ctx, request, kind="model"):
        async def call(bill):
            self.asked.append(request)
            bill(Usage("m", 3, 4, 0.01))
            return self.answer(request)

        return await ctx.acall(kind, request, call, worst=Usage("m", 10, 10, 0.1))


class Bench:
    def __init__(self, db_url, **settings):
        self.runtime = Runtime(load_settings(db=db_url, sweep_seconds=0.05, grace_seconds=0, **settings))
        self.runtime.work()
        self.service = Service(self.runtime)
        self.cases, self.batches = Cases(self.service), Batches(self.service)

    def close(self):
        self.runtime.close()

    def submit(self, flow, input=None, **options):
        if not self.runtime.knows(flow):
            self.runtime.register(flow)
        return self.runtime.submit(flow, input, options).result().run_id

    def wait(self, run_id):
        with contextlib.suppress(RunFailed):
            self.runtime.results.output_of(run_id).result(30)
        return run_id

    def keep(self, flow, run_id, name="case"):
        self.cases.put(flow.name, [self.cases.from_run(flow.name, name, self.wait(run_id))], replace=True)
        return self.cases.get(flow.name, [name])[0]

    def record(self, flow, input=None, name="case"):
        return self.keep(flow, self.submit(flow, input), name)

    def add(self, flow, name, **case):
        self.cases.put(flow.name, [{"name": name, **case}], replace=True)

    def run(self, flow, *names, **options):
        return self.batches.report(self.wait(self.batches.start(flow, names, **options).id))

    def one(self, flow, **options):
        (case,) = self.run(flow, **options)["cases"]
        return case

    def sql(self, sql):
        return self.runtime.core.store.read(lambda tx: tx.all(sql))


def verdicts(report):
    return [case["verdict"] for case in report["cases"]]
