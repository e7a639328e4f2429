"""Calibrating any model on labelled people, or on tracks that are known to be different people."""

import tempfile
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reid_core.config.data import DataSettings
from reid_core.data.dataset import Dataset
from reid_core.data.preparation.loading import load_or_refuse
from reid_core.data.protocol import Rows, label_codes
from reid_core.data.sources.recognise import open_listing
from reid_core.data.tracks import Tracks
from reid_core.errors import BadInput
from reid_core.evaluation.calibration import CALIBRATION_FORMAT, Calibration
from reid_core.evaluation.calibration_fit import MOST_PEOPLE, choose_images, fit
from reid_core.inference.model import BATCHES_PER_RUN, Model
from reid_core.progress import Progress, say
from reid_core.retrieval.distances import Points, spans
from reid_core.storage.formats import MODEL_FORMAT
from reid_core.storage.outputs import check_output, saving
from reid_core.storage.spool import Spool


def calibrate_on(
    model: Model, settings: DataSettings, processes: int, trained_on: pa.Array
) -> Calibration:
    """Measure how alike strangers look to the model.

    It tells apart too well the people that it learned. So a labelled `train` split is left out, and
    so is anyone who has an image with one of the content hashes `trained_on`.
    """
    with tempfile.TemporaryFile() as file:
        spool = Spool(file)
        table = _unseen(_read(settings, spool, processes), trained_on, settings)
        # A tracker gives one person many tracks, so only those seen at once surely differ.
        is_tracked = table["sequence"].null_count == 0 or table["identity"].null_count == len(table)
        table, people, differ = _tracks(table) if is_tracked else _people(table)
        if people.max(initial=0) < 1:
            raise BadInput(
                f"{settings.source} shows no two people who are known to differ. Give identities, "
                "or tracks with frames, of which some are on one camera at the same time."
            )
        chosen = choose_images(people)
        points = Points(len(chosen), model.dimensions, len(chosen))
        with Progress("embed", len(chosen)) as progress:
            for part in spans(0, len(chosen), BATCHES_PER_RUN * model.batch_size):
                points.fill(part, model.embed(spool.contents(table.take(chosen[part]))), True)
                progress.advance(part.stop - part.start)
    if differ is not None:
        differ = differ[np.ix_(kept := np.unique(people[chosen]), kept)]
    return fit(points, people[chosen], model.info.fingerprint, differ)


def _read(settings: DataSettings, spool: Spool, processes: int) -> pa.Table:
    with open_listing(settings, None) as (layout, listing):
        listing.refuse_names_that_are_not_text()
        samples = [one for one in listing.samples if not (one.split == "train" and one.identity)]
        listing.dropped["images of the split `train`"] = len(listing.samples) - len(samples)
        listing.samples = samples
        table = load_or_refuse(listing, settings, spool, processes)
    say(f"Layout: {layout}; {len(table):,} crops")
    return table


def _unseen(table: pa.Table, trained_on: pa.Array, settings: DataSettings) -> pa.Table:
    is_seen = np.asarray(pc.is_in(table["content_hash"], trained_on))
    if not is_seen.any():
        return table
    track = pc.binary_join_element_wise(table["camera"].fill_null(""), table["tracklet"], "\n")
    owners = label_codes(pc.coalesce(table["identity"], track, table["path"]))
    is_seen = np.isin(owners, owners[is_seen])
    if is_seen.all():
        raise BadInput(
            f"The model was trained on all of {settings.source}, so it would make too few false "
            "matches there. Calibrate on other people or footage."
        )
    say(f"Left out: {is_seen.sum():,} images of people or tracks that the model was trained on")
    return table.filter(~is_seen)


def training_hashes(model: Model, stored_model: Path, dataset: Path) -> pa.Array:
    """Return the content hashes of a run's training images, if `model` is that run's."""
    with suppress(BadInput, KeyError):  # there is no such run here
        about, data = MODEL_FORMAT.read(stored_model), Dataset(dataset)
        # A model that the run only scored was trained on other data.
        trained = about["made_from"].get("training_data", "")
        is_ours = about["fingerprint"] == model.info.fingerprint
        if is_ours and trained == data.training_provenance()["training_data"]:
            return data.labels("train")["content_hash"].combine_chunks()
    return pa.array([], pa.string())


def _people(table: pa.Table) -> tuple[pa.Table, Rows, None]:
    table = table.filter(pc.field("identity").is_valid())
    return table, label_codes(table["identity"]), None


def _tracks(table: pa.Table) -> tuple[pa.Table, Rows, NDArray[np.bool_] | None]:
    """Return the tracks that were seen at once with another, and which pairs of them were."""
    table = table.filter(pc.field("tracklet").is_valid())
    if not len(table):
        return table, np.empty(0, np.intp), None
    tracks = Tracks.of(table)
    # In the order of time, so that a sample keeps the pairs together.
    in_order = np.lexsort((tracks.starts, tracks.clips)).tolist()
    accompanied = (track for track in in_order if tracks.at_once_with(track).any())
    kept = np.sort(np.fromiter(islice(accompanied, MOST_PEOPLE), np.intp))
    rows = np.flatnonzero(np.isin(tracks.of_row, kept))
    differ = np.array([tracks.at_once_with(track)[kept] for track in kept], bool)
    say(f"Strangers are the {differ.sum() // 2:,} pairs of tracks that were on one camera at once.")
    return table.take(rows), np.searchsorted(kept, tracks.of_row[rows]), differ


def check_calibration_output(file: Path) -> None:
    """Refuse a place at which a calibration may not be written."""

    def is_one(_: Path) -> bool:
        with file.open("rb") as stream:
            return f'"format": "{CALIBRATION_FORMAT.kind}"'.encode() in stream.read(64)

    check_output(file, "a calibration", is_one)


def save_calibration(file: Path, calibration: Calibration) -> None:
    """Write the calibration atomically."""
    check_calibration_output(file)
    with saving(file) as partial:
        partial.write_text(calibration.encode(), encoding="utf-8")
