"""One pass over all query and gallery pairs: their distances, by camera, and their odd ones out."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from reid_core.retrieval.comparison import Comparison
from reid_core.retrieval.distances import Floats, Indices, nearest_first

BINS, FARTHEST = 100, 2.0  # between unit vectors
MOST_CAMERAS = 24


@dataclass(frozen=True, order=True)
class Pair:
    distance: float
    query: int
    gallery: int


@dataclass(frozen=True)
class PairStatistics:
    edges: Floats
    counts: dict[str, NDArray[np.int64]]
    # From a query's camera and a gallery camera to mAP against that camera's images alone.
    camera_scores: dict[tuple[str, str], float]
    closest_strangers: list[Pair]
    farthest_matches: list[Pair]


def pair_statistics(comparison: Comparison, shown: int, block_size: int) -> PairStatistics:
    points, protocol = comparison.points(), comparison.protocol
    query, gallery = comparison.features.query, comparison.features.gallery
    assert gallery is not None
    people, others = query["identity"].to_pylist(), gallery["identity"].to_pylist()
    cameras = query["camera"].to_pylist()
    by_camera = _largest_cameras(gallery) if protocol.is_cross_camera else {}
    distractors = np.flatnonzero(gallery["identity"].is_null())
    genuine, impostors = np.zeros((2, BINS), np.int64)
    precisions, strangers, matched = defaultdict(list), [], []
    for queries in points.blocks(points.queries, block_size):
        for index, row in enumerate(np.sqrt(points.query_to_gallery(queries)), queries.start):
            matches, ignored = protocol.judge(index)
            own = row[matches]
            genuine += _histogram(own)
            impostors += _histogram(row) - _histogram(own) - _histogram(row[ignored])
            row[ignored] = np.inf
            for camera, rows in by_camera.items() if cameras[index] in by_camera else ():
                if len(found := np.flatnonzero(np.isin(rows, matches, kind="table"))):
                    precisions[cameras[index], camera].append(_average_precision(row[rows], found))
            if len(matches):
                matched.append(Pair(float(own.max()), index, int(matches[own.argmax()])))
            row[matches] = row[distractors] = np.inf
            if people[index] is not None and np.isfinite(row.min()):
                strangers.append(Pair(float(row.min()), index, int(row.argmin())))

    def varied(pairs: list[Pair]) -> list[Pair]:
        """The first for each pair of people."""
        firsts: dict[frozenset[str], Pair] = {}
        for pair in pairs:
            firsts.setdefault(frozenset((people[pair.query], others[pair.gallery])), pair)
        return list(firsts.values())[:shown]

    return PairStatistics(
        edges=np.linspace(0, FARTHEST, BINS + 1),
        counts={"Same person": genuine, "Different people": impostors},
        camera_scores={key: 100 * float(np.mean(own)) for key, own in precisions.items()},
        closest_strangers=varied(sorted(strangers)),
        farthest_matches=varied(sorted(matched, reverse=True)),
    )


def _largest_cameras(gallery: pa.Table) -> dict[str, Indices]:
    names, codes, sizes = np.unique(
        gallery["camera"].to_pylist(), return_inverse=True, return_counts=True
    )
    largest = np.argsort(-sizes, kind="stable")[:MOST_CAMERAS]
    return {str(names[code]): np.flatnonzero(codes == code) for code in largest}


def _histogram(distances: Floats) -> NDArray[np.int64]:
    bins = np.minimum((distances * (BINS / FARTHEST)).astype(np.intp), BINS - 1)
    return np.bincount(bins, minlength=BINS)


def _average_precision(distances: Floats, matches: Indices) -> float:
    ranks = 1 + np.flatnonzero(
        np.isin(nearest_first(distances, 1, distances[matches].max()), matches)
    )
    return float(np.mean(np.arange(1, len(ranks) + 1) / ranks))
