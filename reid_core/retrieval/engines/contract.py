"""What re-ranking and scoring ask of an engine."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from reid_core.retrieval.distances import Floats, Indices, Points
from reid_core.retrieval.protocol import Pairs

if TYPE_CHECKING:
    from scipy import sparse

TOP = 20
# Re-ranked distances are whole numbers of this part of 1, so that equal ones tie whatever the
# order in which they were summed.
RERANKED_STEPS = 1e12


@dataclass(frozen=True)
class Reweighting:
    """For a block of queries, a re-ranked distance is slope·squared distance + offset - bonus."""

    slopes: Floats
    offset: float
    bonus: "sparse.csr_array"  # queries x gallery, with sorted indices


def reranked_steps(squared: Any, slopes: Any, offset: float, bonus: Any) -> Any:
    """Of NumPy's arrays or torch's."""
    return ((squared * slopes + offset - bonus) * RERANKED_STEPS).round()


@dataclass(frozen=True)
class Ranked:
    """Equal values rank in gallery order, and ignored images take no place."""

    top_rows: Indices  # queries x at most TOP
    top_values: Floats  # squared distances, or re-ranked steps; infinite past a list's end
    match_ranks: Indices  # from 1, for each of the true matches


class Engine(Protocol):
    points: Points
    threads: int  # how many blocks to rank at once

    def extremes(self, count: int) -> tuple[Indices, Floats]:
        """Each point's `count` nearest, itself first, and the squared distance to its farthest."""

    def pair_distances(self, rows: Indices, columns: Indices) -> Floats:
        """Squared, as `Points.pair_distances` gives them."""

    def query_blocks(self) -> Iterator[slice]: ...

    def rank(
        self, queries: slice, matches: Pairs, ignored: Pairs, ways: list[Reweighting | None]
    ) -> list[Ranked]:
        """One result for each of `ways`, where None is the plain distance."""
