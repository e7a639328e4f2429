"""The ROC of plain distances over all pairs that the protocol does not ignore, in blocks.

Genuine pairs are the positives. The curve can rise only at a genuine pair's distance, so counting
the impostors within each of those gives it exactly.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from reid_core.evaluation.scores import percent
from reid_core.retrieval.distances import Points
from reid_core.retrieval.protocol import Protocol

REPORTED_RATES = ("1e-2", "1e-3", "1e-4", "1e-5")
CURVE_RATES = tuple(10 ** (tenths / 10) for tenths in range(-70, 1))


@dataclass(frozen=True)
class Roc:
    impostors_within: NDArray[np.int64]  # each genuine pair's distance, nearest pair first
    impostor_pairs: int

    @classmethod
    def of(cls, points: Points, protocol: Protocol, block_size: int) -> Self:
        judged = [protocol.judge(query) for query in range(points.queries)]
        genuine = np.sort(
            np.concatenate(
                [
                    points.squared_distances(
                        slice(query, query + 1), matches + points.gallery.start
                    )[0]
                    for query, (matches, _) in enumerate(judged)
                ]
            )
        )
        within, pairs = np.zeros(len(genuine), np.int64), 0
        for queries in points.blocks(points.queries, block_size):
            block = points.query_to_gallery(queries)
            for row, (matches, ignored) in zip(block, judged[queries], strict=True):
                row[matches] = row[ignored] = np.inf
            impostors = block.ravel()
            impostors.sort()
            within += np.searchsorted(impostors, genuine, side="right")
            pairs += int(np.searchsorted(impostors, np.inf))
        return cls(within, pairs)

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
