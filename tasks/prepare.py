"""prepare: the source's images and labels, checked, as Parquet."""

from reid_core.config.data import DataSettings
from reid_core.data.sources.prepare import prepare_dataset
from reid_core.progress import say
from tasks.stage import paths
from tasks.stage.runner import Stage, main


def prepare(stage: Stage) -> None:
    source = stage.settings("data", DataSettings).source
    description = prepare_dataset(source, stage.output(paths.DATASET), stage.runtime.workers)
    for split, counts in description["splits"].items():
        say(f"{split}: " + ", ".join(f"{n:,} {what}" for what, n in counts.items() if n))
    for reason, count in description["dropped"].items():
        say(f"left out as {reason}: {count:,} images")


if __name__ == "__main__":
    main("prepare", prepare)
