"""From a source of crops to a gallery file, embedding only the images that it does not yet hold."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reid_core.config.data import DataSettings
from reid_core.data.dataset import LABEL_SCHEMA
from reid_core.data.label_columns import with_column
from reid_core.data.preparation.loading import load_or_refuse
from reid_core.data.sources.samples import Listing
from reid_core.errors import BadInput
from reid_core.features.reader import FeatureReader
from reid_core.inference.crops import open_crops
from reid_core.inference.galleries import forgotten
from reid_core.inference.galleries.files import check_parquet_output
from reid_core.inference.galleries.parquet_file import write_gallery
from reid_core.inference.journal import Journal, journal_place, remove_journals
from reid_core.inference.model import Model
from reid_core.inference.reading import EmbedRequest, source_name, would_lose
from reid_core.progress import Progress, say
from reid_core.storage.formats import content_hash, value_fingerprint
from reid_core.storage.outputs import updating
from reid_core.storage.spool import Spool

BATCHES_PER_ENTRY = 4


@dataclass(frozen=True)
class EmbedSummary:
    crops: int
    embedded: int
    dropped: int  # of the earlier file's paths


def embed_source(model: Model, request: EmbedRequest, out: Path, processes: int) -> EmbedSummary:
    """Make a gallery or bring it up to date, and leave it as it is if that fails."""
    check_parquet_output(out)
    with updating(out) as out:
        earlier = FeatureReader(out) if out.exists() and out.stat().st_size else None
        recorded = earlier.made_from["images"] if earlier else None
        settings, labelled = request.resolve(recorded)
        made_from = model.info.provenance()
        made_from["images"] = {"data": settings.model_dump(), "labelled": labelled}
        if marks := earlier and earlier.made_from.get(forgotten.KEY):
            made_from[forgotten.KEY] = marks
        reusable = earlier if earlier and _alike(earlier.made_from, made_from) else None
        held = reusable.labels["content_hash"].to_pylist() if reusable else []
        known = {image: row for row, image in enumerate(held)}
        with ExitStack() as stack:
            with _blaming_the_change(out, None if request.replace else recorded, settings):
                layout, listing = stack.enter_context(open_crops(settings, labelled, out))
            # Every fault is found before the slow part.
            loaded = load_or_refuse(listing, settings, Spool(None), processes, known)
            offered = gallery_labels(loaded)
            labels = forgotten.without_forgotten(offered, marks or ())
            if left_out := len(offered) - len(labels):
                say(f"{left_out:,} crops are left out, since `reid forget` erased their people.")
            if earlier and not request.replace:
                _check_nothing_is_lost(out, earlier, labels, settings, request)
            people = len(labels["identity"].drop_null().unique())
            say(f"Layout: {layout}; {len(labels):,} crops, {people:,} identities")
            if layout == "folders" and not settings.asked_layouts:
                say("If each folder is one person, --set data.layout=folders lowers the threshold.")
            if earlier and not reusable:
                say(f"{out} is from another model or precision, so every crop is embedded again.")
            if earlier and earlier.made_from == made_from and earlier.labels.equals(labels):
                return EmbedSummary(len(labels), 0, 0)
            with _journal(out, model) as journal:
                hashes = labels["content_hash"].to_pylist()
                if reusable:
                    _carry_over(
                        reusable, {one: known[one] for one in hashes if one in known}, journal
                    )
                embedded = _embed_the_rest(model, labels, listing, journal)
                write_gallery(
                    out,
                    labels,
                    lambda rows: journal.vectors(hashes[rows]),
                    model.dimensions,
                    made_from,
                )
    return EmbedSummary(
        len(labels), embedded, _count_absent(earlier.labels, labels, "path") if earlier else 0
    )


@contextmanager
def _blaming_the_change(
    out: Path, recorded: Mapping[str, Any] | None, settings: DataSettings
) -> Iterator[None]:
    """The recorded settings may not fit another source, and then the source is the cause."""
    try:
        yield
    except BadInput as error:
        if recorded and recorded["data"]["source"] != settings.source:
            lost = f"its crops from {source_name(recorded['data'])}"
            raise BadInput(
                f"{would_lose(out, lost)} Read with that source's settings: {error}"
            ) from error
        raise


def _check_nothing_is_lost(
    out: Path,
    earlier: FeatureReader,
    labels: pa.Table,
    settings: DataSettings,
    request: EmbedRequest,
) -> None:
    """A source that has only moved loses nothing, and one that stays may drop deleted crops."""
    before = earlier.made_from["images"]["data"]
    is_another = source_name(before) != source_name(settings.model_dump())
    if is_another and (lost := _count_absent(earlier.labels, labels, "content_hash")):
        raise would_lose(out, f"{lost:,} crops from {source_name(before)}")
    for name in ("identity", "camera", "tracklet") if request.labelled is not False else ():
        had_some = earlier.labels[name].null_count < len(earlier.labels)
        if had_some and labels[name].null_count == len(labels):
            raise would_lose(out, f"every {name}, since the source now gives none")


def _count_absent(earlier: pa.Table, now: pa.Table, column: str) -> int:
    return len(earlier) - int(np.sum(np.asarray(pc.is_in(earlier[column], now[column]))))


def _alike(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return all(one[key] == other[key] for key in ("model", "precision"))


def gallery_labels(table: pa.Table) -> pa.Table:
    """Return loaded samples' labels, with each crop that has no other split in the gallery."""
    splits = table["split"].fill_null("test")
    splits = pc.if_else(pc.equal(splits, "test"), "gallery", splits)
    return with_column(table.select(LABEL_SCHEMA.names), "split", splits)


@contextmanager
def _journal(out: Path, model: Model) -> Iterator[Journal]:
    """Yield the journal, which outlives a failure for the next run to go on from."""
    key = value_fingerprint([model.info.fingerprint, model.info.precision])
    with journal_place(out, key).open("a+b") as file:
        yield Journal(file, model.dimensions)
    remove_journals(out)


def _carry_over(earlier: FeatureReader, rows: dict[str, int], journal: Journal) -> None:
    hashes, lock = [image for image in rows if image not in journal], Lock()

    def take(places: Any, vectors: Any) -> None:
        with lock:
            journal.add([hashes[place] for place in places], vectors)

    earlier.read_vectors(np.array([rows[image] for image in hashes], np.intp), take)


def _embed_the_rest(model: Model, labels: pa.Table, listing: Listing, journal: Journal) -> int:
    paths = zip(labels["content_hash"].to_pylist(), labels["path"].to_pylist(), strict=True)
    missing = {image: path for image, path in paths if image not in journal}
    readers = {sample.path: sample.read for sample in listing.samples}
    hashes, step = list(missing), BATCHES_PER_ENTRY * model.batch_size
    with Progress("embed", len(hashes)) as progress:
        for start in range(0, len(hashes), step):
            part = hashes[start : start + step]
            contents = (_reread(missing[image], readers[missing[image]], image) for image in part)
            journal.add(part, model.embed(contents))
            progress.advance(len(part))
    return len(hashes)


def _reread(path: str, read: Callable[[], bytes], expected_hash: str) -> bytes:
    with suppress(OSError):
        if content_hash(content := read()) == expected_hash:
            return content
    raise BadInput(f"{path} changed while this ran. Run it again: the work so far is kept.")
