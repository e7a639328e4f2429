"""The ROC of plain distances over all pairs that the protocol does not ignore, in blocks.

Genuine pairs are the positives. The curve can rise only at a genuine pair's distance, so counting
the impostors within each of those gives it exactly.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray

from reid_core.evaluation.scores import percent
from reid_core.machine import in_threads
from reid_core.progress import Progress
from reid_core.retrieval.distances import Floats, Points, spans
from reid_core.retrieval.protocol import Protocol

TILE_CELLS, MOST_QUERIES_AT_ONCE = 2**23, 512
REPORTED_RATES = ("1e-2", "1e-3", "1e-4", "1e-5")
CURVE_RATES = tuple(10 ** (tenths / 10) for tenths in range(-70, 1))


@dataclass(frozen=True)
class Roc:
    impostors_within: NDArray[np.int64]  # each genuine pair's distance, nearest pair first
    impostor_pairs: int

    @classmethod
    def of(cls, points: Points, protocol: Protocol, block_size: int) -> Self:
        genuine: list[Floats] = []
        ignored: list[Floats] = []
        for queries in spans(0, points.queries, block_size):
            for own, pairs in zip((genuine, ignored), protocol.judge_block(queries), strict=True):
                rows, others = pairs.queries + queries.start, pairs.rows + points.gallery.start
                own.append(points.pair_distances(rows, others))
        thresholds = np.sort(np.concatenate(genuine))

        def count_within(distances: Floats) -> NDArray[np.int64]:
            distances.sort()
            return np.searchsorted(distances, thresholds, side="right")

        # Distances are exact, so one person's pairs can be counted with the rest and taken away.
        same_person = np.concatenate([*genuine, *ignored])
        within, gallery = -count_within(same_person), points.gallery

        def count_block(queries: slice) -> NDArray[np.int64]:
            tiles = spans(gallery.start, gallery.stop, TILE_CELLS // (queries.stop - queries.start))
            counts = (count_within(points.squared_distances(queries, own).ravel()) for own in tiles)
            return reduce(np.add, counts)

        blocks = list(spans(0, points.queries, min(block_size, MOST_QUERIES_AT_ONCE)))
        with Progress("roc", points.queries, "queries") as progress:
            for queries, counts in zip(blocks, in_threads(count_block, blocks), strict=True):
                within += counts
                progress.advance(queries.stop - queries.start)
        return cls(within, points.queries * (gallery.stop - gallery.start) - len(same_person))

    def true_positive_rate(self, false_positive_rate: float) -> float:
        """In percent: the best that a threshold gives without passing that rate."""
        allowed = false_positive_rate * self.impostor_pairs * (1 + 1e-12)
        return percent(np.mean(self.impostors_within <= allowed))

    def can_measure(self, false_positive_rate: float) -> bool:
        return false_positive_rate * self.impostor_pairs >= 1

    def curve(self) -> dict[float, float]:
        return {
            rate: self.true_positive_rate(rate) for rate in CURVE_RATES if self.can_measure(rate)
        }

    def summary(self) -> dict[str, float]:
        rates = (rate for rate in REPORTED_RATES if self.can_measure(float(rate)))
        return {
            **{f"tpr_at_{rate}": self.true_positive_rate(float(rate)) for rate in rates},
            "genuine_pairs": len(self.impostors_within),
            "impostor_pairs": self.impostor_pairs,
        }
