"""Embedding a labelled source's test set with any model, without touching a stage."""

import tempfile
from pathlib import Path

import pyarrow as pa

from reid_core.config.data import DataSettings
from reid_core.data.dataset import LABEL_SCHEMA
from reid_core.data.preparation.dataset_report import inspect_source
from reid_core.data.preparation.formatting import announce
from reid_core.errors import BadInput
from reid_core.features.schema import EMBEDDING, as_lists, features_writer
from reid_core.inference.model import BATCHES_PER_RUN, Model
from reid_core.progress import Progress
from reid_core.storage.spool import Spool


def embed_test_set(
    model: Model, settings: DataSettings, min_frame_gap: int, workers: int | None, out: Path
) -> None:
    """Write the features of the queries and the gallery, split and checked as prepare would."""
    with tempfile.TemporaryFile(dir=out.parent) as file:
        spool = Spool(file)
        report = inspect_source(settings, min_frame_gap, workers, spool, scratch=out.parent)
        announce(report)
        if report.protocol is None:
            raise BadInput(
                f"Nobody in {settings.source} has an identity, so nothing can be scored. "
                "Name a few tracks' people in data.people."
            )
        test_set = pa.concat_tables([report.splits["query"], report.splits["gallery"]])
        made_from = {"model": model.info.fingerprint}
        with (
            features_writer(out, [EMBEDDING], model.dimensions, made_from) as writer,
            Progress("embed", len(test_set)) as progress,
        ):
            for group in test_set.to_batches(BATCHES_PER_RUN * model.batch_size):
                vectors = as_lists(model.embed(spool.contents(group)))
                columns = [*group.select(LABEL_SCHEMA.names).columns, vectors]
                writer.write_table(pa.table(columns, schema=writer.schema))
                progress.advance(len(group))
