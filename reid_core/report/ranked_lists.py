"""A seeded sample of queries, each with the pictures at the top of its lists."""

import io
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from reid_core.config.report import ReportSettings
from reid_core.data.dataset import Dataset
from reid_core.data.images import decode
from reid_core.evaluation.scores import Scores

SHOWN_RANKINGS = ("plain", "reranked")
SHOWN_RESULTS = 10
THUMBNAIL_SIZE = (64, 128)


@dataclass(frozen=True)
class Picture:
    path: str
    identity: str | None
    camera: str | None
    jpeg: bytes


@dataclass(frozen=True)
class Result:
    picture: Picture
    distance: float
    is_match: bool


@dataclass(frozen=True)
class RankedLists:
    query: Picture
    results: dict[str, list[Result]]


def sample_ranked_lists(
    dataset: Dataset, rankings: dict[str, pa.Table], settings: ReportSettings
) -> list[RankedLists]:
    scored = Scores.of(rankings["plain"]).queries
    chosen = sorted(np.random.default_rng(settings.seed).permutation(scored)[: settings.queries])
    lists = {
        int(query): {name: rankings[name].slice(query, 1).to_pylist()[0] for name in SHOWN_RANKINGS}
        for query in chosen
    }
    tops = (one["top_rows"][:SHOWN_RESULTS] for own in lists.values() for one in own.values())
    gallery = _pictures(dataset, "gallery", (row for top in tops for row in top))
    queries = _pictures(dataset, "query", lists)
    return [
        RankedLists(
            queries[query],
            {
                name: [
                    Result(gallery[row], distance, row in one["match_rows"])
                    for row, distance in zip(
                        one["top_rows"][:SHOWN_RESULTS], one["top_distances"], strict=False
                    )
                ]
                for name, one in own.items()
            },
        )
        for query, own in lists.items()
    ]


def _pictures(dataset: Dataset, split: str, rows: Iterable[int]) -> dict[int, Picture]:
    labels = dataset.labels(split).select(["path", "identity", "camera"])
    pictures = {}
    for row, content in dataset.images(split, rows).items():
        jpeg = io.BytesIO()
        decode(content).resize(THUMBNAIL_SIZE).save(jpeg, "JPEG", quality=85)
        pictures[row] = Picture(**labels.slice(row, 1).to_pylist()[0], jpeg=jpeg.getvalue())
    return pictures
