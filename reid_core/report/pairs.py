"""One pass over all query and gallery pairs: their distances, by camera, and their odd ones out."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from reid_core.progress import Progress
from reid_core.retrieval.comparison import Comparison
from reid_core.retrieval.distances import Floats, Indices, Points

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
    camera_of = gallery["camera"].to_pylist()
    for index, row in enumerate(_rows(points, block_size)):
        matches, ignored = protocol.judge(index)
        own = row[matches]
        genuine += _histogram(own)
        impostors += _histogram(row) - _histogram(own) - _histogram(row[ignored])
        row[ignored] = np.inf
        seen_by = np.array([camera_of[match] for match in matches])
        for camera, rows in by_camera.items() if cameras[index] in by_camera else ():
            if camera in seen_by:
                found = np.searchsorted(rows, matches[seen_by == camera])
                precisions[cameras[index], camera].append(_average_precision(row[rows], found))
        if len(matches):
            matched.append(Pair(float(own.max()), index, int(matches[own.argmax()])))
        row[matches] = row[distractors] = np.inf
        if people[index] is not None and np.isfinite(row[nearest := row.argmin()]):
            strangers.append(Pair(float(row[nearest]), index, int(nearest)))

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


def _rows(points: Points, block_size: int) -> Iterator[Floats]:
    with Progress("pairs", points.queries, "queries") as progress:
        for queries in points.blocks(points.queries, block_size):
            for row in points.squared_distances(queries, points.gallery):
                yield np.sqrt(row, out=row)
            progress.advance(queries.stop - queries.start)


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
    head = np.flatnonzero(distances <= distances[matches].max())
    is_match = np.zeros(len(distances), bool)
    is_match[matches] = True
    ranks = 1 + np.flatnonzero(is_match[head[distances[head].argsort(stable=True)]])
    return float(np.mean(np.arange(1, len(ranks) + 1) / ranks))
