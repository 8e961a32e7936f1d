"""Hard limits. Each is listed in docs/guarantees.md."""

# A run's steps go in one transaction, which must end well inside a lease.
MAX_STEPS = 50_000
# The graph is stored whole and held by every worker that runs it.
MAX_EDGES = 1_000_000
# A value is in memory several times over while it is encoded and written.
MAX_VALUE_BYTES = 64 * 1024 * 1024
# Under the depth at which JSON readers and Pydantic give up.
MAX_VALUE_DEPTH = 200
# Names of flows, steps and stages appear in indexes, metrics and tables.
MAX_NAME_CHARS = 200
# Keys are indexed, and PostgreSQL refuses index entries of more than about 2,700 bytes.
MAX_KEY_BYTES = 2_000
# Lists show errors, so each of message and traceback is cut to this, keeping both ends.
MAX_ERROR_CHARS = 32_000
# A longer value is stored apart from the scheduling rows, which are rewritten at every transition.
INLINE_VALUE_CHARS = 512
# Beyond a year, a timeout or back-off is a mistake in units.
MAX_SECONDS = 366 * 86_400
# A run's priority and its step's are added, and the sum must fit the column.
MAX_PRIORITY = 1_000_000
# How deeply child runs may nest. Each transition updates counters at every level.
MAX_DEPTH = 32
# The steps of a run and all its children, which one transaction must be able to delete.
MAX_TREE_STEPS = 1_000_000
# A loop's items are stored in one transaction, and its outputs are one value.
MAX_ITEMS = 100_000
# Past this many in one attempt, a throttle is an error like any other.
MAX_THROTTLES = 30
# A step that gets further between its errors regains its attempts, but only so often without a wait in between.
MAX_REGAINS = 100
# A service that asks for a longer pause than a day is refusing, not throttling.
MAX_THROTTLE_SECONDS = 86_400
# Taking a permit reads the permits of its key.
MAX_PERMITS = 10_000
