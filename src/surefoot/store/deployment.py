"""Facts about the database as a whole."""

import hashlib

from surefoot.store.base import Store, Tx


def name(store: Store) -> str:
    """Return the name that keeps this deployment's Redis keys and broker queues apart from those of others."""

    def read(tx: Tx) -> str:
        place = _place(tx) if tx.dialect == "postgresql" else store.address
        return f"{tx.all('SELECT id FROM sf_deployment')[0][0]} {place}"

    return hashlib.sha256(store.read(read).encode()).hexdigest()[:12]


def _place(tx: Tx) -> str:
    """Identify the database and its cluster. A restored dump is then a new deployment, and a standby is not."""
    ((database, may_ask),) = tx.all(
        "SELECT current_database(), has_function_privilege('pg_control_system()', 'EXECUTE')"
    )
    return f"{database} {tx.all('SELECT system_identifier FROM pg_control_system()')[0][0] if may_ask else ''}"


def durability_faults(tx: Tx) -> list[str]:
    if tx.dialect != "postgresql":
        return []
    off = tx.all("SELECT name FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'off'")
    return [f"PostgreSQL has {name} = off, so a crash can lose finished steps. Turn it on." for (name,) in off]


def server_version(tx: Tx) -> str:
    postgres = tx.dialect == "postgresql"
    found = tx.all("SELECT current_setting('server_version')" if postgres else "SELECT sqlite_version()")[0][0]
    return f"{'PostgreSQL' if postgres else 'SQLite'} {found.split()[0]}"


def write_faults(tx: Tx) -> list[str]:
    if tx.dialect != "postgresql":
        return []
    ((standby, read_only, may_create, user, schema),) = tx.all(
        "SELECT pg_is_in_recovery(), current_setting('default_transaction_read_only') = 'on',"
        " has_schema_privilege(current_schema(), 'CREATE'), current_user, quote_ident(current_schema())"
    )
    faults = ["This server is a standby. Point SUREFOOT_DB at the primary."] if standby else []
    if read_only:
        faults.append("Transactions are read-only here. Turn default_transaction_read_only off for this user.")
    ours = tx.all(
        "SELECT bool_and(has_table_privilege(oid, privilege)) FROM pg_class,"
        " unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) privilege"
        " WHERE relkind = 'r' AND starts_with(relname, 'sf_')"
        " AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())"
    )[0][0]
    if ours is None and not may_create:
        faults.append(f'User "{user}" may not create tables. Run: GRANT CREATE ON SCHEMA {schema} TO "{user}"')
    elif ours is False:
        grant = f'GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO "{user}"'
        faults.append(f'User "{user}" may not read and write the engine\'s tables. Run: {grant}')
    return faults
