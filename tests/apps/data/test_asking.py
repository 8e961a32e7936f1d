import asyncio
import csv
import io
import json
import sqlite3

import pytest

from surefoot import Conflict, Engine, Flow, RunFailed
from surefoot.apps.data import flows, questions, sources
from surefoot.apps.data.asking.queries import statement_in
from surefoot.apps.data.selection.fields import describe_fields
from surefoot.apps.data.shape import Catalogue, Column, Source, Table
from surefoot.testing import ClockedEngine
from tests.apps.data.shop import TOKEN, add, presented, replying, understood
from tests.steps.site import reply

DISABLE = {"operation": "editUser", "arguments": {"path": {"id": 7}, "body": {"status": "停用"}}}


def test_labels_become_codes_and_codes_become_labels(shop):
    sql = "```sql\nSELECT status AS s, count(*) FROM orders WHERE status IN ('已付款', 3) GROUP BY 1;\n```"
    asked = shop.ask("各状态订单数", understood("statistics"), sql, presented("见表。", "然后呢？"))
    assert [row[0] for row in asked["rows"]] == ["已付款", "已发货"] and "IN (2, 3)" in asked["sql"]
    assert (asked["answer"], asked["followUps"], asked["chart"]["type"]) == ("见表。", ["然后呢？"], "bar")
    assert "订单状态" in shop.prompt(1) and "2=已付款" in shop.prompt(1) and "已发货" in shop.prompt(2)
    assert "orders.user_id = users.id" in shop.prompt(1) and "password" not in shop.prompt(1)


@pytest.mark.parametrize(
    "written",
    [
        "Here it is:\r\n```SQL\r\nSELECT 1\r\n```\r\nIt counts.",
        "```sql SELECT 1```",
        '```json\n{"sql": "SELECT 1"}\n```',
        "<think>Perhaps ```sql\nSELECT 2\n```? No.</think>\nSELECT 1",
    ],
)
def test_the_statement_is_taken_from_what_surrounds_it(written):
    assert statement_in(written) == "SELECT 1"


def test_the_user_gets_200_rows_and_the_model_50(shop):
    asked = shop.ask("All orders", understood("list"), "SELECT 'row' || id FROM orders LIMIT 9999", presented())
    assert (len(asked["rows"]), asked["truncated"]) == (200, True) and "truncated, 300 rows in all" in asked["answer"]
    assert '"row50"' in shop.prompt(2) and '"row51"' not in shop.prompt(2)


def test_a_question_changes_nothing_whatever_the_model_writes(shop, tmp_path):
    before = (tmp_path / "sample.db").read_bytes()
    written = ["DELETE FROM orders", "SELECT 1; DROP TABLE users", "WITH x AS (SELECT 1) UPDATE users SET status = 1"]
    asked = shop.ask("How many orders?", understood("statistics"), *written)
    assert (asked["state"], asked["error"]["step"], len(shop.provider.bills)) == ("error", "guard", 4)
    assert (tmp_path / "sample.db").read_bytes() == before and not shop.site.requests


def test_a_fault_goes_back_and_is_audited_with_the_nearest_field(shop):
    asked = shop.ask("Amounts?", understood("list"), *["SELECT amout FROM orders"] * 3)
    assert 'Did you mean "amount"?' in shop.prompt(2) and 'Did you mean "amount"?' in asked["error"]["message"]
    assert {"step": "guard", "field": "amout", "suggestion": "amount"}.items() <= asked["notes"][-1]["data"].items()


def test_what_the_database_refuses_goes_back_too(shop):
    asked = shop.ask("Ids", understood("list"), "SELECT id FROM users, orders", "SELECT 1", "not JSON", "nor this")
    assert "ambiguous" in shop.prompt(2) and (asked["sql"], asked["rows"]) == ("SELECT 1", [[1]])


def test_a_retry_sees_a_column_that_has_been_shown(shop):
    async def show_and_retry(run, asked):
        assert "is hidden" in asked["error"]["message"]
        sources.set_hidden(shop.store, "sample", ["users.password"], hides=False)
        await run.retry()

    replies = [understood("list"), *["SELECT DISTINCT password FROM users"] * 3, presented()]
    assert shop.ask("Passwords", *replies, then=show_and_retry)["rows"] == [["invented"]]


def test_an_unclear_question_waits_for_the_user(shop):
    async def answer(run, asked):
        assert asked["waitingFor"] == {"type": "clarification", "question": "Best what?"}
        await replying("the dearest product")(run, asked)

    replies = [understood("unclear", question="Best what?"), understood("detail"), "SELECT max(price) FROM products"]
    asked = shop.ask("The best?", *replies, presented(), then=answer)
    assert asked["rows"] == [[299]] and "the dearest product" in shop.prompt(2)


def test_500_tables_and_300_columns_work_by_selection(shop, tmp_path):
    filler = ",\n".join(f"metric_{n} REAL" for n in range(299))
    with sqlite3.connect(tmp_path / "wide.db") as db:
        tables = "".join(f"CREATE TABLE ledger_{n} (id INTEGER PRIMARY KEY, memo TEXT);" for n in range(499))
        db.executescript(f"BEGIN; {tables} CREATE TABLE zz ({filler},\nf300 INT -- 退货原因（1破损 2发错）\n); COMMIT")
    add(shop.store, "wide", f"sqlite:///{tmp_path}/wide.db")
    asked = shop.ask("各退货原因有多少？", understood("statistics"), "SELECT f300 FROM zz", presented(), source="wide")
    assert asked["state"] == "finished" and "1=破损, 2=发错" in shop.prompt(1)
    assert max(len(shop.prompt(0)), len(shop.prompt(1))) < 4_000


@pytest.mark.parametrize(
    ("question", "needed"),
    [
        ("各性别的退款金额是多少？", {"f1", "f2"}),
        ("What is the refund amount by gender?", {"f1", "f2"}),
        ("The amount in each department", {"dept", "amount_0"}),
    ],
)
def test_a_word_that_many_columns_have_does_not_crowd_out_the_rest(question, needed):
    columns = [Column("title", "TEXT", "text")]
    columns += [Column(f"amount_{n}", "REAL", "number", "金额") for n in range(200)]
    columns += [Column(f"at_{n}", "DATE", "time") for n in range(100)]
    columns += [
        Column("f1", "INT", "number", "性别（0男 1女 2未知），以开户时登记的证件为准"),
        Column("f2", "REAL", "number", "退款金额，含税，不含已经冲销的部分"),
        Column("dept", "TEXT", "text"),
    ]
    known = Catalogue(Source("s", "sqlite", "", None, {}), {"wide": Table("wide", None, columns)})
    shown = describe_fields(known, ["wide"], question, 60)["columns"]["wide"]
    assert len(shown) == 60 and {"title", "at_0", *needed} <= set(shown)


def test_the_user_is_asked_something_even_if_the_model_asks_nothing(shop):
    assert "具体" in shop.ask("那个呢？", understood("unclear"))["waitingFor"]["question"]


def test_a_label_of_two_codes_is_not_guessed_in_a_change(shop):
    add(shop.store, "sample", shop.url, notes={"labels": {"users.status": {"0": "停用", "1": "停用"}}})
    by_code = {"operation": "editUser", "arguments": {"path": {"id": 7}, "body": {"status": 0}}}
    asked = shop.ask("Disable user 7", understood("change"), DISABLE, by_code)
    assert asked["request"]["json"] == {"status": 0} and "body.status" in shop.prompt(2)


def test_a_change_is_sent_only_as_approved_and_with_one_key(shop, tmp_path):
    add(shop.store, "sample", shop.url, notes={"api": {"idempotency": "Idempotency-Key"}})
    shop.site.replies = [reply(503, TOKEN.encode()), reply(body={"id": 7, "password": "x", "echo": TOKEN})]

    async def approve(run, asked):
        with pytest.raises(Conflict, match="not the digest"):
            await questions.answer(asked["engine"], run.id, questions.Reply(approved=True, digest="another"))
        await run.signal("approval", {"approved": True, "digest": asked["request"]["digest"]})
        (listed,) = await asked["engine"].approvals()
        assert not shop.site.requests and listed["id"] == asked["waitId"]
        shown = {name: listed["request"][name] for name in ("question", "method", "url", "json")}
        assert shown == {
            "question": "停用 user07",
            "method": "PUT",
            "url": asked["request"]["url"],
            "json": {"status": 1},
        }
        await asked["engine"].approve(listed["id"])

    misspelt = {"operation": "editUser", "arguments": {"path": {"id": 7}, "body": {"status": 1, "statsu": 1}}}
    lookup = {"lookup": "SELECT id FROM users WHERE login = 'user07'"}
    asked = shop.ask("停用 user07", understood("change", "user"), lookup, misspelt, DISABLE, then=approve)
    assert "[7]" in shop.prompt(2) and 'Did you mean "status"?' in shop.prompt(3) and "getUser" not in shop.prompt(1)
    assert asked["response"] == {"status": 200, "body": {"id": 7, "password": "***", "echo": "***"}}
    first, second = shop.site.requests
    assert (second.method, second.path, json.loads(second.body)) == ("PUT", "/api/users/7", {"status": 1})
    assert first.headers["Idempotency-Key"] == second.headers["Idempotency-Key"] and TOKEN in first.headers["X-Tenant"]
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]


def test_a_stored_run_that_waits_for_its_approval_as_a_signal_is_still_answered(shop, tmp_path):
    by_signal = tmp_path / "ask.yaml"
    by_signal.write_text((flows.FOLDER / "ask.yaml").read_text().replace("changes:confirm", "changes:approval"))

    async def sign_without_the_digest(run, asked):
        await run.signal("approval", {"approved": True})

    asked = shop.ask(
        "Disable 7", understood("change"), DISABLE, flow=Flow.load(by_signal), then=sign_without_the_digest
    )
    assert "neither approves" in str(asked["notes"]) and not shop.site.requests

    async def reply():
        async with Engine(shop.store.settings.db, flows=[flows.ask_flow()]) as engine:
            yes = questions.Reply(approved=True, digest=asked["request"]["digest"], wait=asked["waitId"])
            await questions.answer(engine, asked["runId"], yes)
            return await engine.get(asked["runId"]).result()

    assert asyncio.run(reply())["send"]["response"]["status"] == 200 and len(shop.site.requests) == 1


def test_a_change_that_nobody_answers_fails_and_a_retry_asks_again(shop):
    shop.script(understood("change"), DISABLE)

    async def work():
        async with ClockedEngine(shop.store.settings.db, **shop.provider.settings()) as engine:
            run = await engine.submit(flows.ask_flow(), {"source": "sample", "question": "Disable user 7"})
            await engine.advance(86_401)
            with pytest.raises(RunFailed, match="Nobody answered"):
                await run.result()
            await run.retry()
            await engine.advance(0)
            assert not shop.site.requests
            await engine.approve((await engine.approvals())[0]["id"])
            await run.result()

    asyncio.run(work())
    assert len(shop.site.requests) == 1


def test_a_rejected_change_and_a_forked_approval_send_nothing(shop):
    replies = ["Disable user 7", understood("change"), DISABLE]
    assert "nothing was changed" in shop.ask(*replies, then=replying(approved=False))["answer"]

    async def forge(run, asked):
        await run.terminate()
        approval = {"approved": True, "digest": asked["request"]["digest"], "runId": run.id}
        return await run.fork(outputs={"approval": approval})

    assert "not approved in this run" in shop.ask(*replies, then=forge)["error"]["message"]
    add(shop.store, "bare", shop.url)
    assert "OpenAPI document" in shop.ask(*replies[:2], source="bare")["error"]["message"]
    assert not shop.site.requests
    shop.site.replies = [reply(403, {"msg": "no"})]
    assert "refused the request with status 403" in shop.ask(*replies, then=replying(approved=True))["error"]["message"]


def test_csv_cells_stay_text():
    risky = ["=1+1", " +1", "-2+3", "@SUM(A1)", "\tx", "007", "110101199001011234", "1E5", "3-4"]
    row = [*risky, 'a,"b"\n茶', -5, None]
    written = questions.as_csv({"columns": ["=name"], "rows": [row]})
    assert list(csv.reader(io.StringIO(written.decode("utf-8-sig"), newline=""))) == [
        ["'=name"],
        [*(f"'{cell}" for cell in risky), 'a,"b"\n茶', "-5", ""],
    ]
