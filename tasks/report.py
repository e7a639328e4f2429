"""report: one page that works offline."""

import json

from reid_core.config.params import Params, complete_params
from reid_core.config.report import ReportSettings
from reid_core.data.dataset import Dataset
from reid_core.data.features import Features
from reid_core.evaluation.per_query import QueryScores
from reid_core.progress import say
from reid_core.report.run_report import Run, run_report
from reid_core.retrieval.rankings_file import Rankings
from tasks.stage import paths
from tasks.stage.runner import Stage, main


def load_run(params: Params) -> Run:
    curves = (paths.TRAIN_CURVE, paths.CMC_CURVE, paths.ROC_CURVE)
    return Run(
        params={section: values for section, values in params.items() if section != "runtime"},
        dataset=Dataset(paths.DATASET),
        model=paths.MODEL,
        features=Features(paths.FEATURES),
        rankings=Rankings.read(paths.RANKINGS),
        metrics=json.loads(paths.METRICS.read_bytes()),
        provenance=json.loads(paths.PROVENANCE.read_bytes()),
        queries=QueryScores.parse(paths.QUERY_SCORES.read_bytes()),
        curves={path.stem: path.read_bytes() for path in curves},
    )


def report(stage: Stage) -> None:
    run = load_run(complete_params(stage.inputs.params))
    page = run_report(run, stage.settings("report", ReportSettings), stage.runtime.block_size)
    folder = stage.output(paths.REPORT)
    folder.mkdir()
    (folder / "index.html").write_text(page, encoding="utf-8")
    say(f"The report is {paths.REPORT / 'index.html'}")


if __name__ == "__main__":
    main("report", report)
