"""The verbs. Each runs inside one transaction, on a `Transaction`, and starts no threads."""
