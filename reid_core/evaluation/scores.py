"""Retrieval scores from the ranks of each query's true matches."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

DECIMALS = 4


@dataclass(frozen=True)
class Scores:
    """One value for each query that has a true match; `queries` says which those are."""

    queries: NDArray[np.intp]
    skipped: int
    first_rank: NDArray[np.int32]
    average_precision: NDArray[np.float64]
    inverse_negative_penalty: NDArray[np.float64]

    @classmethod
    def of(cls, ranking: pa.Table, trapezoid: bool = False) -> Self:
        """With n matches at ranks r_1 < … < r_n: AP = mean(i / r_i), and INP = n / r_n.

        The `trapezoid` AP averages each precision with that of the rank before, 1 at the top.
        """
        lists = ranking["match_ranks"].combine_chunks()
        counts = lists.value_lengths().to_numpy()
        queries = np.flatnonzero(counts)
        counts, ranks = counts[queries], lists.flatten().to_numpy()
        starts = np.cumsum(counts) - counts
        found = np.arange(1, len(ranks) + 1) - np.repeat(starts, counts)
        precision = found / ranks
        if trapezoid:
            before = np.where(ranks > 1, (found - 1) / np.maximum(ranks - 1, 1), 1)
            precision = (precision + before) / 2
        return cls(
            queries=queries,
            skipped=len(ranking) - len(queries),
            first_rank=ranks[starts],
            average_precision=np.add.reduceat(precision, starts) / counts,
            inverse_negative_penalty=counts / ranks[starts + counts - 1],
        )

    def cmc(self, rank: int) -> float:
        """The percentage of queries with a true match among their first `rank`."""
        return percent(np.mean(self.first_rank <= rank))

    def summary(self) -> dict[str, float]:
        return {
            "mAP": percent(self.average_precision.mean()),
            **{f"rank{rank}": self.cmc(rank) for rank in (1, 5, 10)},
            "mINP": percent(self.inverse_negative_penalty.mean()),
        }


def percent(share: float | np.floating) -> float:
    return round(100 * float(share), DECIMALS)
