"""An offline case runs its transactions, sees its own writes, and leaves none behind."""

import datetime
import decimal
import uuid

import pytest

from surefoot import Context, Flow, Schema, withholding


def tables(db):
    serial = "INTEGER PRIMARY KEY" if db.dialect == "sqlite" else "INTEGER GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
    random = "(hex(randomblob(8)))" if db.dialect == "sqlite" else "gen_random_uuid()"
    blob = "BLOB" if db.dialect == "sqlite" else "BYTEA"
    db.execute(f"CREATE TABLE orders (id {serial}, item TEXT UNIQUE, scan {blob}, tag TEXT DEFAULT {random})")


def shop():
    return Flow("shop", schemas=[Schema("shop", [tables])])


def order(item):
    sql = "INSERT INTO orders (item, scan) VALUES (:item, :scan) RETURNING id"
    return lambda db: db.execute(sql, {"item": item, "scan": b"\x00\xff" + item.encode()}).fetchone()["id"]


def item_of(id):
    def read(db):
        item, scan = db.execute("SELECT item, scan FROM orders WHERE id = :id", {"id": id}).fetchone()
        assert bytes(scan) == b"\x00\xff" + item.encode()
        return item

    return read


def items(db):
    return [item for (item,) in db.execute("SELECT item FROM orders ORDER BY item")]


def outcome(bench, flow, expect=None, **options):
    bench.runtime.register(flow)
    bench.add(flow, "case", expect={"output": expect} if expect else {})
    case = bench.one(flow, **options)
    return case["verdict"], case["message"]


def test_a_case_sees_its_own_rows_under_their_ids_and_leaves_none(each_bench):
    flow = shop()

    @flow.step
    def place(ctx: Context):
        return [ctx.transact(item, order(item)) for item in ("tea", "jam")]

    @flow.step(for_each="steps.place", after="place")
    def look(ctx: Context, item: int):
        ctx.transact("extra", order(f"extra {ctx.read(item_of(item))}"))
        return ctx.read(item_of(item))

    @flow.step
    def count(ctx: Context, look: list[str]):
        return [look, ctx.read(items)]

    expected = {"count": [["tea", "jam"], ["extra jam", "extra tea", "jam", "tea"]]}
    for _ in range(2):
        assert outcome(each_bench, flow, expected) == ("passed", None)
        assert each_bench.sql("SELECT * FROM orders") == []
    assert outcome(each_bench, flow, expected, live=True) == ("passed", None)
    assert len(each_bench.sql("SELECT * FROM orders")) == 4


def test_the_next_case_does_not_see_the_writes_of_the_last(each_bench):
    flow = shop()
    flow.add("place", lambda ctx: [ctx.read(items), bool(ctx.transact("tea", order("tea")))])
    each_bench.runtime.register(flow)
    for name in "ab":
        each_bench.add(flow, name, expect={"output": {"place": [[], True]}})
    report = each_bench.run(flow)
    assert [case["verdict"] for case in report["cases"]] == ["passed", "passed"]
    each_bench.service.runs.delete(report["id"])
    assert each_bench.sql("SELECT * FROM sf_checkpoints") == []


def test_a_failed_transaction_is_forgotten_and_a_caught_error_is_not_in_the_way(each_bench):
    flow = shop()

    def twice(db):
        order("tea")(db)
        db.execute("SAVEPOINT again")
        with pytest.raises(Exception, match=r"(?i)unique"):
            order("tea")(db)
        db.execute("ROLLBACK TO again")
        return order("jam")(db)

    @flow.step
    def place(ctx: Context):
        with pytest.raises(ZeroDivisionError):
            ctx.transact("lost", lambda db: order("lost")(db) / 0)
        jam = ctx.transact("twice", twice)
        with pytest.raises(Exception, match=r"read.?only"):
            ctx.read(order("in a read"))
        return [ctx.read(items), ctx.read(item_of(jam))]

    assert outcome(each_bench, flow, {"place": [["jam", "tea"], "jam"]}) == ("passed", None)


def test_a_write_that_cannot_be_made_again_alike_is_refused(each_bench):
    flow = shop()

    @flow.step
    def place(ctx: Context):
        ctx.transact("tea", lambda db: db.execute("INSERT INTO orders (item) VALUES ('a') RETURNING tag").fetchone()[0])
        return ctx.read(items)

    verdict, message = outcome(each_bench, flow)
    assert verdict == "failed_step"
    assert "now returns other values" in message


def test_a_secret_in_a_write_is_not_stored(each_bench, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_TOKEN", "hunter2-o'clock")
    flow = shop()

    @flow.step
    def place(ctx: Context):
        id = ctx.transact("tea", order(ctx.secret("token")))
        return ctx.read(item_of(id)) == ctx.secret("token")

    assert outcome(each_bench, flow, {"place": True}) == ("passed", None)
    assert "hunter2" not in str(each_bench.sql("SELECT value FROM sf_checkpoints UNION SELECT body FROM sf_values"))


def test_what_the_case_has_read_can_still_be_withheld(each_bench):
    flow = shop()

    @flow.step
    async def look(ctx: Context):
        await withholding.note_reading(ctx, [("orders", "item")], spares=())

    assert outcome(each_bench, flow) == ("passed", None)
    assert len(each_bench.sql("SELECT * FROM sf_readings")) == 1


def test_postgresql_parameters_keep_their_types(each_bench, db_url):
    if db_url.startswith("sqlite"):
        pytest.skip("SQLite has no such types")
    from psycopg.types.json import Jsonb

    now = datetime.datetime.now(datetime.UTC)
    given = {"a": now, "b": decimal.Decimal("1.50"), "c": uuid.uuid4(), "d": [1, 2], "e": float("inf"), "f": ["it's"]}
    flow = shop()

    @flow.step
    def keep(ctx: Context):
        sql = "CREATE TABLE kept AS SELECT :a a, :b b, :c c, :d d, :e e, CAST(:f AS text[]) f, :g g"
        ctx.transact("make", lambda db: db.execute(sql, given | {"g": Jsonb({"k": "\\"})}).rowcount)
        assert ctx.read(lambda db: db.execute("SELECT * FROM kept").fetchone()) == (*given.values(), {"k": "\\"})

    assert outcome(each_bench, flow) == ("passed", None)
