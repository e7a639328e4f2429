"""From features and their rankings to metrics/eval.json and metrics/made_from.json."""

from importlib.metadata import version
from pathlib import Path

import pyarrow as pa

from reid_core.config.evaluation import EvaluateSettings, RerankSettings
from reid_core.config.runtime import RuntimeSettings
from reid_core.evaluation.formatting import Metrics
from reid_core.evaluation.pairs import PairStatistics
from reid_core.evaluation.scores import Scores
from reid_core.features.query_gallery import QueryGallery
from reid_core.features.reader import FeatureReader
from reid_core.retrieval.rankings import Rankings
from reid_core.retrieval.task import RetrievalTask, rank_camera_centred, rank_features
from reid_core.storage.formats import value_fingerprint

COLLAPSED_SPREAD = 1e-3
SHORT = 16
JUDGED_BY = ("identity", "camera", "tracklet", "frame", "content_hash")


def summarize(
    rankings: Rankings, settings: EvaluateSettings, roc: dict[str, float] | None
) -> tuple[dict[str, Scores], Metrics]:
    """Return each ranking's scores, and the contents of metrics/eval.json."""
    trapezoid = settings.ap == "trapezoid"
    scores = {name: Scores.of(table, trapezoid) for name, table in rankings.lists.items()}
    metrics: Metrics = {name: ranking.summary() for name, ranking in scores.items()}
    if roc:
        metrics["roc"] = roc
    metrics["queries"] = {
        "scored": len(scores["plain"].queries),
        "skipped": scores["plain"].skipped,
    }
    metrics["protocol"] = rankings.protocol | ({"ap": settings.ap} if trapezoid else {})
    if rankings.spread is not None and rankings.spread < COLLAPSED_SPREAD:
        metrics["collapsed"] = {"median_cosine": round(1 - rankings.spread, 8)}
    return scores, metrics


def score_file(
    source: Path,
    rerank: RerankSettings | None,
    settings: EvaluateSettings,
    runtime: RuntimeSettings,
    normalize: bool = True,
    with_roc: bool = False,
    camera_centred: bool = False,
) -> Metrics:
    """Rank and score a features file."""
    task = RetrievalTask(QueryGallery(source), settings.min_frame_gap, normalize)
    rankings = rank_features(task, rerank, runtime)
    if camera_centred:
        rankings.lists["camera_centred"] = rank_camera_centred(task, runtime)
    roc = PairStatistics.of(task).roc if with_roc else None
    return summarize(rankings, settings, roc)[1]


def provenance(features: FeatureReader, *judged: pa.Table | None) -> dict[str, str]:
    """Return what made these features, most of which DVC's cache cannot see.

    `judged` are the labels of the rows that the metrics are about.
    """
    extraction = features.made_from
    training = extraction["training"]
    tables = [table for table in judged if table is not None]
    test_set = value_fingerprint([table.select(JUDGED_BY).to_pydict() for table in tables])
    return {
        "dataset": extraction["dataset"][:SHORT],
        "test_set": test_set[:SHORT],
        "model": extraction["model"][:SHORT],
        "starting_weights": (training["starting_weights"] or "random")[:SHORT],
        "trained_on": f"{training['device']} in {training['precision']}",
        "extracted_on": f"{extraction['device']} in {extraction['precision']}",
        "torch": training["torch"],
        "timm": training["timm"],
        **{library: version(library) for library in ("numpy", "pillow", "scipy")},
    }
