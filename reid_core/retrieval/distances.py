"""Squared Euclidean distances that are the same, bit for bit, however they are computed.

A matrix library rounds the same product differently in different places, which would rank
identical images by chance and let the block size change a score. So each vector is rounded to
26 bits below its own length, finer than float32 arithmetic resolves. Every partial sum of a dot
product is then a whole number of units below 2^53, which float64 holds exactly in any order.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reid_core.quotas import core_count

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

GRID_BITS = 26
MAX_BLOCK_CELLS = 2**24
SPREAD_PAIRS = 1001
CACHED_VALUES = 2**17  # as many float64 as stay in a core's cache


class Points:
    """Queries, then gallery images, in one numbering. If all are queries, all are the gallery."""

    def __init__(self, count: int, width: int, queries: int) -> None:
        self.count, self.width, self.queries = count, width, queries
        self.gallery = slice(queries % count, count)
        # Point i is grid[i] * units[i], and its squared length is squares[i].
        self.grid = np.empty((count, width), np.int32)
        self.units, self.squares = np.empty((2, count))

    @classmethod
    def of(cls, vectors: NDArray[np.floating], queries: int, normalize: bool) -> Self:
        points = cls(len(vectors), vectors.shape[1], queries)
        with ThreadPoolExecutor(core_count()) as pool:
            parts = spans(0, len(vectors), 2048)
            list(pool.map(lambda rows: points.fill(rows, vectors[rows], normalize), parts))
        return points

    def fill(self, rows: slice | Indices, vectors: NDArray[np.floating], normalize: bool) -> None:
        """Round the vectors to the grid, and store them as these rows."""
        places = np.r_[rows]
        for part in spans(0, len(vectors), CACHED_VALUES // self.width):
            values = vectors[part].astype(np.float64)
            lengths = np.sqrt(np.vecdot(values, values))
            exponents = np.zeros(len(values), int) if normalize else np.frexp(lengths)[1]
            units = np.ldexp(1.0, exponents - GRID_BITS)
            values *= (1 / units / (lengths if normalize else 1))[:, None]
            self.grid[places[part]] = np.rint(values, out=values)
            self.units[places[part]] = units
            self.squares[places[part]] = np.vecdot(values, values) * units**2

    def vectors(self, rows: slice | Indices) -> Floats:
        vectors: Floats = self.grid[rows] * self.units[rows, None]
        return vectors

    def squared_distances(self, rows: slice, columns: slice) -> Floats:
        """Return the exact squared distances from each of `rows` to each of `columns`."""
        distances = np.empty((rows.stop - rows.start, columns.stop - columns.start))
        left = self.vectors(rows)
        for part in spans(0, distances.shape[1], 2048):
            tile = slice(columns.start + part.start, columns.start + part.stop)
            products = left @ self.vectors(tile).T
            distances[:, part] = from_products(
                products, self.squares[rows, None], self.squares[tile]
            )
        return distances

    def pair_distances(self, rows: Indices, columns: Indices) -> Floats:
        """Return the exact squared distance from each of `rows` to the column beside it."""
        products = np.empty(len(rows))
        for part in spans(0, len(rows), CACHED_VALUES // self.width):
            products[part] = np.vecdot(self.vectors(rows[part]), self.vectors(columns[part]))
        distances: Floats = from_products(products, self.squares[rows], self.squares[columns])
        return distances

    def spread(self) -> float:
        """Return how unlike a typical pair is, which for unit vectors is 1 - their cosine."""
        rng = np.random.default_rng(0)
        rows = rng.integers(self.count, size=SPREAD_PAIRS)
        others = (rows + rng.integers(1, max(self.count, 2), SPREAD_PAIRS)) % self.count
        lengths = np.maximum(self.squares[rows] + self.squares[others], np.finfo(float).tiny)
        return float(np.median(self.pair_distances(rows, others) / lengths))

    def blocks(self, rows: int, block_size: int) -> Iterator[slice]:
        """Split the first `rows` points into runs whose distances to all points fit at once."""
        return spans(0, rows, min(block_size, MAX_BLOCK_CELLS // self.count))


def from_products(products: Any, squares: Any, other_squares: Any) -> Any:
    """Return squared distances from dot products in NumPy or torch, overwriting `products`."""
    products *= -2
    products += squares + other_squares
    return products.clip(min=0)


def spans(start: int, stop: int, size: int) -> Iterator[slice]:
    """Yield slices of at most `size` that cover the range."""
    size = max(size, 1)
    return (slice(first, min(first + size, stop)) for first in range(start, stop, size))
