"""What a finished run shows in Prefect: its metrics, its commit and its report."""

import json
import shutil

from flows.pipeline import Pipeline
from reid_core.evaluation.labels import metrics_table, queries_sentence
from tasks.stage import paths


def summarize_run(pipeline: Pipeline, reached: list[str], run_name: str, origin: str) -> str:
    """Markdown. Results of stages that were not `reached` belong to an earlier run."""
    parts = []
    if "evaluate" in reached:
        metrics = json.loads((pipeline.root / paths.METRICS).read_bytes())
        header, *rows = metrics_table(metrics)
        rule = ["---", *["---:"] * (len(header) - 1)]
        parts.append("\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows]))
        parts.append(queries_sentence(metrics))
    else:
        parts.append(f"Stopped after `{reached[-1]}`.")
    parts.append(origin)
    if "report" in reached:
        # Beside the cache, since a worktree is removed and a workspace's report is overwritten.
        kept = pipeline.cache.parent / "reid-reports" / f"{run_name}.html"
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(pipeline.root / paths.REPORT / "index.html", kept)
        parts.append(f"[Report]({kept.as_uri()}), on the machine that ran this: `{kept}`")
    return "\n\n".join(parts)
