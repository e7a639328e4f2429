"""From the prepared dataset to features, a batch at a time."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import torch

from reid_core.config.extract import ExtractSettings
from reid_core.config.runtime import RuntimeSettings
from reid_core.data.dataset import LABEL_SCHEMA, Dataset
from reid_core.data.features_format import EMBEDDING, FEATURES_FORMAT, METADATA_KEY, branch_column
from reid_core.data.images import decode_resized
from reid_core.errors import BadInput
from reid_core.models.compute import Compute
from reid_core.models.network import Network
from reid_core.models.store import load_model
from reid_core.progress import Progress
from reid_core.storage.fingerprints import value_fingerprint

TEST_SPLITS = ("query", "gallery", "val")
TRAINING_FACTS = ("starting_weights", "device", "precision", "torch", "timm")
ROWS_PER_GROUP = 4096


def extract_features(
    dataset: Dataset, model: Path, file: Path, settings: ExtractSettings, runtime: RuntimeSettings
) -> None:
    compute = Compute.choose(runtime.device, settings.precision)
    network, description = load_model(model)
    compute.place(network)
    made_from = {
        "dataset": dataset.fingerprint,
        "model": description["fingerprint"],
        "precision": compute.precision,
        "device": compute.device.type,
        "training": {key: description["made_from"].get(key) for key in TRAINING_FACTS},
    }
    about = {"fingerprint": value_fingerprint(made_from), "made_from": made_from}
    schema = _schema(network).with_metadata({METADATA_KEY: FEATURES_FORMAT.encode(about)})

    def batches(progress: Progress) -> Iterator[pa.RecordBatch]:
        for split in TEST_SPLITS:
            for batch in dataset.batches(split, settings.batch_size):
                labels = batch.select(LABEL_SCHEMA.names).columns
                descriptors = _describe(batch, network, compute, runtime.workers)
                yield pa.record_batch(labels + descriptors, schema)
                progress.advance(len(batch))

    with (
        pq.ParquetWriter(file, schema, use_dictionary=False, compression="none") as writer,
        Progress("extract", sum(map(dataset.size, TEST_SPLITS))) as progress,
    ):
        stream = batches(progress)
        while group := list(islice(stream, max(1, ROWS_PER_GROUP // settings.batch_size))):
            writer.write_table(pa.Table.from_batches(group))


def _schema(network: Network) -> pa.Schema:
    branches = len(network.branches)
    columns = [EMBEDDING, *(branch_column(n + 1) for n in range(branches) if branches > 1)]
    vector = pa.list_(pa.float32(), network.dimensions)
    return pa.schema([*LABEL_SCHEMA, *((column, vector) for column in columns)])


def _describe(
    batch: pa.RecordBatch, network: Network, compute: Compute, workers: int | None
) -> list[pa.Array]:
    size = network.architecture
    pixels = decode_resized(batch["image"].to_pylist(), size.height, size.width, workers)
    with torch.inference_mode(), compute.autocast():
        fused, branches = network.describe(torch.from_numpy(pixels).to(compute.device))
    if not fused.isfinite().all():
        raise BadInput(
            f"The model gives features that are not finite in {compute.precision}. "
            "Set extract.precision to float32, or train again at a lower train.lr."
        )
    return [
        pa.FixedSizeListArray.from_arrays(vectors.cpu().numpy().ravel(), network.dimensions)
        for vectors in ([fused, *branches] if len(branches) > 1 else [fused])
    ]
