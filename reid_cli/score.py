"""`reid score`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from reid_core.evaluation.labels import metrics_table


def score(
    features: Annotated[Path, Argument(help="A Parquet file of embeddings, or a folder of them.")],
    rerank: Annotated[
        bool, Option("--rerank", help="Also re-rank. Implied by --k1, --k2 and --lambda.")
    ] = False,
    k1: Annotated[int | None, Option(help="Reciprocal neighbours.", show_default="20")] = None,
    k2: Annotated[int | None, Option(help="Neighbours averaged.", show_default="6")] = None,
    lambda_: Annotated[
        float | None, Option("--lambda", help="Share of the plain distance.", show_default="0.3")
    ] = None,
    normalize: Annotated[bool, Option(help="Scale each embedding to length 1.")] = True,
    as_json: Annotated[bool, Option("--json", help="Print one JSON value.")] = False,
) -> None:
    """Score anyone's embeddings: mAP, Rank-k and mINP."""
    from reid_core.config.rerank import RerankSettings
    from reid_core.evaluation.score_file import score_file

    options = {"k1": k1, "k2": k2, "lambda": lambda_}
    given = {key: value for key, value in options.items() if value is not None}
    settings = RerankSettings.parse(given, "rerank") if rerank or given else None
    metrics = score_file(features, settings, normalize)
    if as_json:
        print(json.dumps(metrics, indent=2))
    else:
        _print_table(metrics)


def _print_table(metrics: dict[str, dict[str, float]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    (corner, *labels), *rows = metrics_table(metrics)
    table = Table(corner, *(Column(label, justify="right") for label in labels))
    for row in rows:
        table.add_row(*row)
    Console().print(table)
    print(
        "{scored} queries scored, {skipped} skipped for lack of a match".format(
            **metrics["queries"]
        )
    )
