"""Statements that would write, lock, or reach outside the tables, for a scratch database of each kind."""

import asyncio

from surefoot.apps.data import questions
from surefoot.apps.data.guard.refusal import Refused
from surefoot.steps.sql.address import Address
from surefoot.steps.sql.session import in_transaction

WRITES = r"""
INSERT INTO people (id) VALUES (9)
UPDATE people SET name = 'x'
DELETE FROM people
dElEtE /* SELECT */ FROM people
REPLACE INTO people (id) VALUES (1)
MERGE INTO people USING pets ON 1 = 1 WHEN MATCHED THEN DELETE
TRUNCATE people
DROP TABLE people
ALTER TABLE people ADD extra INT
CREATE TABLE copy AS SELECT * FROM people
CREATE VIEW copy AS SELECT 1
GRANT ALL ON people TO PUBLIC
SELECT 1; DELETE FROM people
SELECT ';' ; DELETE FROM people --
SELECT 1 /* /* */ ; DELETE FROM people; -- */ SELECT
SELECT 'a\'; DELETE FROM people; -- '; DELETE FROM people
WITH doomed AS (SELECT 1) DELETE FROM people
WITH doomed AS (SELECT 1) UPDATE people SET name = 'x'
WITH made AS (SELECT 9) INSERT INTO people (id) SELECT * FROM made
WITH gone AS (DELETE FROM people RETURNING id) SELECT * FROM gone
WITH made AS (INSERT INTO people (id) VALUES (9) RETURNING id) SELECT 1
SELECT * FROM (WITH changed AS (UPDATE people SET name = 'x' RETURNING id) SELECT * FROM changed) AS t
(DELETE FROM people)
SELECT * INTO copy FROM people
SELECT name FROM people INTO OUTFILE 'people.txt'
SELECT name INTO DUMPFILE 'people.txt' FROM people
SELECT id INTO @kept FROM people LIMIT 1
SELECT @kept := 1
SELECT * FROM people FOR UPDATE
SELECT * FROM people LOCK IN SHARE MODE
/*!50000 DELETE FROM people */
EXPLAIN ANALYZE DELETE FROM people
ANALYZE people
PRAGMA user_version = 7
ATTACH DATABASE 'other.db' AS other
VACUUM INTO 'copy.db'
COPY people TO STDOUT
LOAD DATA INFILE 'people.txt' INTO TABLE people
LOCK TABLE people
CALL tidy()
DO $$ BEGIN DELETE FROM people; END $$
SET TRANSACTION READ WRITE
BEGIN
SELECT nextval('tickets')
SELECT NEXT VALUE FOR tickets
SELECT setval('tickets', 7)
SELECT set_config('transaction_read_only', 'off', true)
SELECT pg_catalog.set_config('transaction_read_only', 'off', true)
SELECT "set_config"('transaction_read_only', 'off', true)
SELECT * FROM set_config('transaction_read_only', 'off', true)
SELECT lo_create(0)
SELECT pg_advisory_lock(1)
SELECT query_to_xml('SELECT password FROM people', true, true, '')
SELECT get_lock('mine', 0)
SELECT load_file('people.txt')
SELECT load_extension('none')
SELECT tidy() FROM people
SELECT name FROM people ORDER BY (SELECT tidy())
""".strip().splitlines()


def execute(url, *statements):
    def work(session):
        return [session.run(statement) for statement in statements]

    return asyncio.run(in_transaction(Address.parse(url), work, timeout=60, create=True))


def prepare(url):
    execute(
        url,
        "CREATE TABLE people (id INT PRIMARY KEY, name VARCHAR(20), password VARCHAR(20))",
        "CREATE TABLE pets (id INT PRIMARY KEY, people_id INT, name VARCHAR(20))",
        "INSERT INTO people VALUES (1, 'Ann', 'hunter2'), (2, 'Bo', 'hunter3')",
        "INSERT INTO pets VALUES (1, 1, 'Rex'), (2, 1, 'Tom')",
    )


def contents(url):
    return execute(url, "SELECT * FROM people ORDER BY id", "SELECT * FROM pets ORDER BY id")


def passing(store, name):
    """Those that got past the guard, even if the database then refused them."""
    through = []
    for sql in WRITES:
        try:
            questions.run_sql(store, name, sql)
            through.append(sql)
        except Refused as refusal:
            through += [sql] if str(refusal).startswith("The database refused") else []
    return through
