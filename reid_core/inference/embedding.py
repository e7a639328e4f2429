"""From a source of crops to a gallery file, embedding only the images that it does not yet hold."""

import glob
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reid_core.config.data import DataSettings
from reid_core.data.dataset import LABEL_SCHEMA
from reid_core.data.feature_files import FeatureFiles
from reid_core.data.features_format import (
    EMBEDDING,
    ROWS_PER_GROUP,
    as_lists,
    features_writer,
)
from reid_core.data.preparation.loading import Spool, load_samples
from reid_core.data.sources.samples import Listing
from reid_core.errors import BadInput, bullets
from reid_core.inference.crops import open_crops
from reid_core.inference.journal import Journal
from reid_core.inference.model import Model
from reid_core.progress import Progress, say
from reid_core.storage.atomic import atomically, writing
from reid_core.storage.fingerprints import content_hash, value_fingerprint
from reid_core.storage.locks import exclusively

BATCHES_PER_ENTRY = 4


@dataclass(frozen=True)
class Outcome:
    crops: int
    embedded: int
    dropped: int  # of the earlier file's paths


def embed_source(
    model: Model, settings: DataSettings, out: Path, labelled: bool, processes: int
) -> Outcome:
    """`settings.source` is absolute, since the file records it as the place of the images."""
    out, facts = out.resolve(), model.facts
    made_from = {
        "model": facts.fingerprint,
        "precision": facts.precision,
        "onnx": facts.feeding,
        "images": {"data": settings.model_dump(), "labelled": labelled},
    }
    with (
        open_crops(settings, labelled, leave_out=out) as (layout, listing),
        writing(out),
        exclusively(out.with_name(f".{out.name}.lock"), f"writing {out}"),
    ):
        earlier = _earlier(out)
        reusable = earlier is not None and _alike(earlier.made_from(), made_from)
        if earlier and not reusable:
            say(f"{out} is from another model or precision, so every crop is embedded again.")
        held = earlier.labels["content_hash"].to_pylist() if earlier and reusable else []
        known = {own: row for row, own in enumerate(held)}
        labels = _checked_labels(listing, settings, processes, known)
        people = len(labels["identity"].drop_null().unique())
        say(f"Layout: {layout}; {len(labels):,} crops, {people:,} identities")
        is_current = earlier and earlier.made_from() == made_from
        if earlier and is_current and earlier.labels.select(LABEL_SCHEMA.names).equals(labels):
            return Outcome(len(labels), 0, 0)
        with _journal(out, model) as journal:
            hashes = labels["content_hash"].to_pylist()
            if earlier:
                _carry_over(earlier, {own: known[own] for own in hashes if own in known}, journal)
            embedded = _embed_the_rest(model, labels, listing, journal)
            _write(out, labels, journal, model.dimensions, made_from)
    kept = pc.is_in(earlier.labels["path"], labels["path"]) if earlier else []
    return Outcome(len(labels), embedded, len(kept) - int(np.sum(np.asarray(kept))))


def _earlier(out: Path) -> FeatureFiles | None:
    if not out.exists():
        return None
    try:
        if out.is_file() and "images" in (earlier := FeatureFiles(out)).made_from():
            return earlier
    except BadInput as error:
        raise BadInput(f"{out} is in the way. Delete it, or name another file. {error}") from error
    raise BadInput(f"{out} exists, and `reid embed` did not make it. Name another file.")


def _alike(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return all(one[key] == other[key] for key in ("model", "precision"))


def _checked_labels(
    listing: Listing, settings: DataSettings, processes: int, known: dict[str, int]
) -> pa.Table:
    """Every fault is found here, before the slow part."""
    loaded = load_samples(listing.samples, Spool(None), processes, 2 * processes, known)
    unreadable = [f"{path} cannot be read: {why}" for path, why in loaded.unreadable.items()]
    if listing.problems:
        raise BadInput(f"Correct these in {settings.source}:{bullets(listing.problems)}")
    if unreadable and not settings.skip_unreadable:
        raise BadInput(
            f"Replace these images, or add --set data.skip_unreadable=true:{bullets(unreadable)}"
        )
    if not len(loaded.table):
        raise BadInput(f"{settings.source} holds no usable image. Name a folder or a zip of crops.")
    for reason, count in (listing.dropped + loaded.dropped).items():
        say(f"Left out: {count:,} {reason}")
    for line in unreadable:
        say(f"Skipped, as {line}")
    splits = loaded.table["split"].fill_null("test")
    splits = pc.if_else(pc.equal(splits, "test"), "gallery", splits)
    return loaded.table.select(LABEL_SCHEMA.names).set_column(1, "split", splits)


@contextmanager
def _journal(out: Path, model: Model) -> Iterator[Journal]:
    """It outlives a failure, for the next run to go on from."""
    key = value_fingerprint([model.facts.fingerprint, model.facts.precision])[:16]
    with out.with_name(f".{out.name}.{key}.journal").open("a+b") as file:
        yield Journal(file, model.dimensions)
    for journal in out.parent.glob(f".{glob.escape(out.name)}.{'?' * len(key)}.journal"):
        journal.unlink()


def _carry_over(earlier: FeatureFiles, rows: dict[str, int], journal: Journal) -> None:
    hashes, lock = [own for own in rows if own not in journal], Lock()

    def take(places: Any, vectors: Any) -> None:
        with lock:
            journal.add([hashes[place] for place in places], vectors)

    earlier.read_vectors(np.array([rows[own] for own in hashes], np.intp), take)


def _embed_the_rest(model: Model, labels: pa.Table, listing: Listing, journal: Journal) -> int:
    paths = zip(labels["content_hash"].to_pylist(), labels["path"].to_pylist(), strict=True)
    missing = {own: path for own, path in paths if own not in journal}
    readers = {sample.path: sample.read for sample in listing.samples}
    hashes, step = list(missing), BATCHES_PER_ENTRY * model.batch_size
    with Progress("embed", len(hashes)) as progress:
        for start in range(0, len(hashes), step):
            part = hashes[start : start + step]
            contents = (_reread(missing[own], readers[missing[own]], own) for own in part)
            journal.add(part, model.embed(contents))
            progress.advance(len(part))
    return len(hashes)


def _reread(path: str, read: Callable[[], bytes], expected_hash: str) -> bytes:
    with suppress(OSError):
        if content_hash(content := read()) == expected_hash:
            return content
    raise BadInput(f"{path} changed while this ran. Run it again: the work so far is kept.")


def _write(
    out: Path, labels: pa.Table, journal: Journal, width: int, made_from: dict[str, Any]
) -> None:
    with (
        atomically(out) as partial,
        features_writer(partial, [EMBEDDING], width, made_from) as writer,
    ):
        for start in range(0, len(labels), ROWS_PER_GROUP):
            own = labels.slice(start, ROWS_PER_GROUP)
            vectors = as_lists(journal.vectors(own["content_hash"].to_pylist()))
            writer.write_table(pa.table([*own.columns, vectors], schema=writer.schema))
