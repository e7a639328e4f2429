"""For each query, the top of its list and the exact rank of every true match."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from reid_core.progress import Progress
from reid_core.retrieval.distances import Floats, Points, nearest_first
from reid_core.retrieval.protocol import Protocol
from reid_core.retrieval.rankings_file import RANKING_SCHEMA

TOP = 20


def rank(
    points: Points,
    protocol: Protocol,
    rerank: Callable[[slice, Floats], Floats] | None,
    block_size: int,
) -> dict[str, pa.Table]:
    """The `plain` ranking, and the `reranked` one if `rerank` maps squared distances to its own."""
    plain: list[dict[str, object]] = []
    reranked: list[dict[str, object]] = []
    with Progress("rank", points.queries, "queries") as progress:
        for queries in points.blocks(points.queries, block_size):
            squared = points.query_to_gallery(queries)
            if rerank:
                reranked += _lists(rerank(queries, squared), queries, protocol)
            plain += _lists(np.sqrt(squared, out=squared), queries, protocol)
            progress.advance(len(squared))
    found = {"plain": plain, "reranked": reranked}
    return {
        name: pa.Table.from_pylist(rows, RANKING_SCHEMA) for name, rows in found.items() if rows
    }


def _lists(distances: Floats, queries: slice, protocol: Protocol) -> Iterator[dict[str, object]]:
    """Ignored images take no place in a list; equal distances rank in gallery order."""
    for query, row in enumerate(distances, queries.start):
        matches, ignored = protocol.judge(query)
        row[ignored] = np.inf
        top = min(TOP, len(row) - len(ignored))
        order = nearest_first(row, max(top, 1), reach=row[matches].max(initial=0))
        is_match = np.zeros(len(row), bool)
        is_match[matches] = True
        places = np.flatnonzero(is_match[order])
        yield {
            "top_rows": order[:top].astype(np.int32),
            "top_distances": row[order[:top]].astype(np.float32),
            "match_rows": order[places].astype(np.int32),
            "match_ranks": (places + 1).astype(np.int32),
        }
