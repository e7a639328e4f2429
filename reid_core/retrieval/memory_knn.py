"""Exact search among vectors that stay in memory and grow in number.

Each vector v is also held as bytes, v = step·codes + e, which are a quarter as much to read. With
the query in bytes too, a product errs by at most |e_v| + (|v| + |e_v|)·|e_q|. Only the few rows
that this bound cannot rule out are read in full.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reid_core.quotas import core_count
from reid_core.retrieval.distances import Floats, Indices, Mask, spans
from reid_core.retrieval.engines.kernels import compiled, quantised, summed_freely
from reid_core.retrieval.engines.products import byte_levels, byte_product
from reid_core.retrieval.growing import with_room
from reid_core.retrieval.knn import StreamingKnn, best_of_each_group

SLACK = 1e-5  # covers the scan's float32 arithmetic
MAX_TOP = 256  # the scan keeps its lists by insertion, which is slow for long ones
QUERIES_AT_ONCE = 256
# From this many queries, a matrix product beats plain loops. Each has its own best tile of rows.
MIN_QUERIES_FOR_PRODUCT, PRODUCT_TILE, LOOP_TILE = 4, 1024, 65_536
MIN_PRODUCTS_PER_THREAD = 4_000_000  # fewer take less time than waking a thread


class MemoryKnn:
    def __init__(self, width: int) -> None:
        self._count, self._levels = 0, byte_levels(width)
        self._vectors, self._codes = np.empty((0, width), np.float32), np.empty((0, width), np.int8)
        self._steps, self._errors = np.empty((2, 0), np.float32)
        self._pool = ThreadPoolExecutor(core_count())

    def grow_to(self, count: int) -> None:
        """Make room for rows, which `put` must then fill."""
        self._vectors, self._codes, self._steps, self._errors = (
            with_room(array, self._count, count)
            for array in (self._vectors, self._codes, self._steps, self._errors)
        )
        self._count = count

    def put(self, rows: Indices, vectors: NDArray[np.floating]) -> None:
        """Store vectors of length 1 or less. Several threads may call this for different rows."""
        self._vectors[rows] = vectors = np.require(vectors, np.float32, ["C", "W"])
        self._codes[rows], self._steps[rows], self._errors[rows] = quantised(vectors, self._levels)

    def erase(self, rows: Indices) -> None:
        """Overwrite these rows with zeros."""
        self._vectors[rows] = self._codes[rows] = 0

    def search(
        self, queries: Floats, groups: Indices, allowed: Mask, top: int
    ) -> tuple[list[Indices], list[Floats]]:
        """Return what `StreamingKnn` would of the allowed rows: their rows and similarities."""
        if top > MAX_TOP:
            nearest = StreamingKnn(queries, groups, top)
            for block in spans(0, self._count, LOOP_TILE):
                rows = block.start + np.flatnonzero(allowed[block])
                nearest.take(rows, self._vectors[rows])
            return nearest.rows, nearest.similarities
        all_rows, all_similarities = [], []
        for block in spans(0, len(queries), QUERIES_AT_ONCE):
            asked, rows, cosines = self._candidates(queries[block], groups, allowed, top)
            best = best_of_each_group(asked, rows, cosines, groups[rows], top)
            edges = asked[best].searchsorted(np.arange(block.stop - block.start + 1)).tolist()
            rows, cosines = rows[best], cosines[best]
            all_rows += [rows[start:stop] for start, stop in pairwise(edges)]
            all_similarities += [cosines[start:stop] for start, stop in pairwise(edges)]
        return all_rows, all_similarities

    def _candidates(
        self, queries: Floats, groups: Indices, allowed: Mask, top: int
    ) -> tuple[Indices, Indices, Floats]:
        """Return the queries, rows and exact similarities of pairs that include all the best."""
        codes, steps, errors = quantised(queries, self._levels)
        asked = steps, errors.astype(np.float32)
        by_product = len(queries) >= MIN_QUERIES_FOR_PRODUCT
        columns = np.ascontiguousarray(codes.T) if by_product else codes
        multiply = byte_product if by_product else _byte_dots
        stored = self._steps, self._errors, groups, allowed

        def scan(part: slice) -> tuple[Any, Any, Any]:
            bounds = np.full((len(queries), top), -np.inf, np.float32)
            leaders = bounds, np.full(bounds.shape, -1)
            tiles = spans(part.start, part.stop, PRODUCT_TILE if by_product else LOOP_TILE)
            found = [
                _hopeful(multiply(self._codes[tile], columns), tile.start, stored, asked, leaders)
                for tile in tiles
            ]
            pairs, highest = map(np.concatenate, zip(*found, strict=True))
            return _exact(pairs, highest, bounds, queries, self._vectors)  # type: ignore[no-any-return]

        worthwhile = self._count * codes.size // MIN_PRODUCTS_PER_THREAD
        threads = max(1, min(core_count(), worthwhile))
        first, *others = spans(0, self._count, -(-self._count // threads))
        futures = [self._pool.submit(scan, part) for part in others]
        parts = [scan(first), *(future.result() for future in futures)]
        asked_by, rows, cosines = map(np.concatenate, zip(*parts, strict=True))
        return asked_by, rows, cosines


@compiled
def _byte_dots(codes: Any, queries: Any) -> Any:
    products = np.empty((len(codes), len(queries)), np.int32)
    for row in range(len(codes)):
        for query in range(len(queries)):
            total = np.int32(0)
            for k in range(codes.shape[1]):
                # Without the casts, numba would add in 64 bits, at a quarter of the speed.
                total = np.int32(total + np.int32(codes[row, k]) * np.int32(queries[query, k]))
            products[row, query] = total
    return products


@compiled
def _hopeful(products: Any, first: int, stored: Any, asked: Any, leaders: Any) -> Any:
    """Return the pairs of a tile that may be among the best, with the highest that each can be.

    `leaders` holds each query's best groups so far, by the lowest that they can be.
    """
    (steps, errors, groups, allowed), (query_steps, query_errors) = stored, asked
    bounds, leading_groups = leaders
    pairs, highest = np.empty((products.size, 2), np.intp), np.empty(products.size, np.float32)
    cutoffs, count = bounds[:, -1].copy(), 0
    for place in range(len(products)):
        row, any_hope = first + place, False
        step, error, length = (
            steps[row],
            errors[row] + np.float32(SLACK),
            errors[row] + np.float32(1 + SLACK),
        )
        for query in range(len(cutoffs)):  # on its own, so that it is vectorised
            rough = np.float32(products[place, query]) * step * query_steps[query]
            any_hope |= rough + (error + length * query_errors[query]) >= cutoffs[query]
        if not (any_hope and allowed[row]):
            continue
        for query in range(len(cutoffs)):
            rough = np.float32(products[place, query]) * step * query_steps[query]
            margin = error + length * query_errors[query]
            if rough + margin >= cutoffs[query]:
                pairs[count, 0], pairs[count, 1], highest[count] = query, row, rough + margin
                count += 1
                if rough - margin > cutoffs[query]:
                    _promote(bounds, leading_groups, query, rough - margin, groups[row])
                    cutoffs[query] = bounds[query, -1]
    return pairs[:count].copy(), highest[:count].copy()


@compiled
def _promote(bounds: Any, groups: Any, query: int, bound: Any, group: int) -> None:
    """Put a group in its place in a query's falling list, which holds each group once."""
    place = bounds.shape[1] - 1
    for earlier in range(place):
        if groups[query, earlier] == group:
            place = earlier
    if bound > bounds[query, place]:
        while place and bounds[query, place - 1] < bound:
            bounds[query, place] = bounds[query, place - 1]
            groups[query, place] = groups[query, place - 1]
            place -= 1
        bounds[query, place], groups[query, place] = bound, group


@summed_freely
def _exact(pairs: Any, highest: Any, bounds: Any, queries: Any, vectors: Any) -> Any:
    asked, rows, count = np.empty(len(pairs), np.intp), np.empty(len(pairs), np.intp), 0
    cosines = np.empty(len(pairs))
    for pair in range(len(pairs)):
        query, row = pairs[pair, 0], pairs[pair, 1]
        if highest[pair] >= bounds[query, -1]:
            total = 0.0
            for k in range(vectors.shape[1]):
                total += vectors[row, k] * queries[query, k]
            asked[count], rows[count], cosines[count] = query, row, total
            count += 1
    return asked[:count], rows[:count], cosines[:count]
