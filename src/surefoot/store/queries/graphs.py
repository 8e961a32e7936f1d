"""The stored versions of flows."""

from collections import OrderedDict

from surefoot.model.graph import Graph
from surefoot.store.base import Tx

_MOST_CACHED = 256
# A version is the hash of its graph, so one cache is right for every database that the process opens.
_cache: OrderedDict[str, Graph] = OrderedDict()


def save(tx: Tx, graph: Graph) -> None:
    if not tx.often("SELECT 1 FROM sf_flows WHERE version = ?", graph.version):
        insert = "INSERT INTO sf_flows VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
        tx.run(insert, graph.version, graph.name, tx.now, graph.body_of is not None, graph.text)


def load(tx: Tx, version: str) -> Graph:
    sql = "SELECT graph FROM sf_flows WHERE version = ?"
    return _cache.get(version) or remember(Graph.parse(tx.all(sql, version)[0][0]), version)


def cached(version: str) -> Graph | None:
    return _cache.get(version)


def remember(graph: Graph, version: str | None = None) -> Graph:
    _cache[version or graph.version] = graph
    if len(_cache) > _MOST_CACHED:
        _cache.popitem(last=False)
    return graph


def newest_versions(tx: Tx, flow: str, limit: int) -> list[str]:
    sql = "SELECT version FROM sf_flows WHERE name = ? AND NOT is_body ORDER BY created_at DESC LIMIT ?"
    return [version for (version,) in tx.all(sql, flow, limit)]


def flow_names(tx: Tx) -> list[str]:
    sql = "SELECT name FROM sf_flows UNION SELECT flow FROM sf_cases UNION SELECT flow FROM sf_declarations"
    return [name for (name,) in tx.all(sql)]
