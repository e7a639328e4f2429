"""`reid score` and `reid eval`: the commands that score without running a stage."""

import json
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from reid_cli.console import AsJson, Assignments, features_place, print_table
from reid_cli.model_choice import ModelPath, Pixels, Rev, Size, load_model
from reid_cli.workspace import params_for_source, workspace_params
from reid_core.errors import BadInput
from reid_core.evaluation.formatting import Metrics, metrics_table, queries_sentence, roc_sentence

CameraCentred = Annotated[
    bool, Option("--camera-centred", help="Also rank with each camera's mean removed.")
]


def score(
    features: Annotated[
        Path,
        Argument(help="A Parquet file of embeddings, or a folder of them.", parser=features_place),
    ],
    rerank: Annotated[
        bool, Option("--rerank", help="Also re-rank. Implied by --k1, --k2 and --lambda.")
    ] = False,
    k1: Annotated[int | None, Option(help="Reciprocal neighbours.")] = None,
    k2: Annotated[int | None, Option(help="Neighbours averaged.")] = None,
    lambda_: Annotated[
        float | None, Option("--lambda", help="Share of the plain distance.")
    ] = None,
    camera_centred: CameraCentred = False,
    normalize: Annotated[bool, Option(help="Scale each embedding to length 1.")] = True,
    roc: Annotated[bool, Option("--roc", help="Add true-positive rates at 1e-2 to 1e-5.")] = False,
    trapezoid: Annotated[bool, Option("--trapezoid", help="The Market-1501 authors' AP.")] = False,
    as_json: AsJson = False,
) -> None:
    """Score anyone's embeddings: mAP, Rank-k and mINP.

    Settings that are not given come from params.yaml, or outside a workspace are the defaults.
    """
    from reid_core.config.evaluation import EvaluateSettings, RerankSettings
    from reid_core.config.overrides import apply_overrides
    from reid_core.config.runtime import RuntimeSettings
    from reid_core.evaluation.metrics import score_file

    options = {"k1": k1, "k2": k2, "lambda": lambda_}
    given = {f"rerank.{key}": value for key, value in options.items() if value is not None}
    form = {"evaluate.ap": "trapezoid"} if trapezoid else {}
    _, current = workspace_params()
    params = apply_overrides(
        {name: current.get(name, {}) for name in ("rerank", "evaluate", "runtime")}, given | form
    )
    settings = RerankSettings.parse(params["rerank"], "rerank") if rerank or given else None
    scoring, runtime = EvaluateSettings(**params["evaluate"]), RuntimeSettings(**params["runtime"])
    metrics = score_file(features, settings, scoring, runtime, normalize, roc, camera_centred)
    _print(metrics, as_json)


def evaluate(
    source: Annotated[str, Argument(help="A labelled folder, zip, manifest or s3:// address.")],
    model: ModelPath = None,
    rev: Rev = None,
    rerank: Annotated[bool, Option("--rerank", help="Also re-rank.")] = False,
    camera_centred: CameraCentred = False,
    assignments: Assignments = None,
    pixels: Pixels = None,
    size: Size = None,
    as_json: AsJson = False,
) -> None:
    """Score any model on any labelled source, split as `reid check` shows. No stage is touched."""
    from reid_core.config.evaluation import EvaluateSettings, RerankSettings
    from reid_core.config.runtime import RuntimeSettings
    from reid_core.data.sources.location import check_source
    from reid_core.evaluation.metrics import score_file
    from reid_core.inference.scoring import embed_test_set

    sections = {assignment.partition(".")[0].strip() for assignment in assignments or []}
    for section in sections - {"data", "evaluate", "rerank"}:
        raise BadInput(f"`{section}` has no effect here. Settings of data, evaluate and rerank do.")
    params, data = params_for_source(source, assignments or [])
    check_source(data.source)
    scoring, runtime = EvaluateSettings(**params["evaluate"]), RuntimeSettings(**params["runtime"])
    reranking = RerankSettings(**params["rerank"]) if rerank or "rerank" in sections else None
    loaded = load_model(model, rev, pixels=pixels, size=size)
    with tempfile.TemporaryDirectory() as folder:
        features = Path(folder, "features.parquet")
        embed_test_set(loaded, data, scoring.min_frame_gap, runtime.workers, features)
        metrics = score_file(features, reranking, scoring, runtime, camera_centred=camera_centred)
    _print(metrics, as_json)


def _print(metrics: Metrics, as_json: bool) -> None:
    if as_json:
        print(json.dumps(metrics, indent=2))
    else:
        print_table(metrics_table(metrics))
        print(queries_sentence(metrics), *roc_sentence(metrics), sep="\n")
