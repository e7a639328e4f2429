"""report: one page that works offline."""

import json

from reid_core.config.report import ReportSettings
from reid_core.data.dataset import Dataset
from reid_core.progress import say
from reid_core.report.charts import cmc_chart, loss_chart, validation_chart
from reid_core.report.page import render_page
from reid_core.report.ranked_lists import sample_ranked_lists
from reid_core.retrieval.rankings_file import Rankings
from tasks.stage import paths
from tasks.stage.runner import Stage, main


def report(stage: Stage) -> None:
    settings = stage.settings("report", ReportSettings)
    dataset = Dataset(paths.DATASET)
    page = render_page(
        dataset.description,
        json.loads(paths.METRICS.read_bytes()),
        {
            "Training loss": loss_chart(paths.TRAIN_CURVE),
            "Validation": validation_chart(paths.TRAIN_CURVE),
            "CMC": cmc_chart(paths.CMC_CURVE),
        },
        sample_ranked_lists(dataset, Rankings.read(paths.RANKINGS).lists, settings),
    )
    folder = stage.output(paths.REPORT)
    folder.mkdir()
    (folder / "index.html").write_text(page, encoding="utf-8")
    say(f"The report is {paths.REPORT / 'index.html'}")


if __name__ == "__main__":
    main("report", report)
