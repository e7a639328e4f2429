"""A table, CSV or Parquet, with a row for each image."""

import os
import posixpath
from functools import partial
from pathlib import Path

from reid_core.config.data import MANIFEST_SUFFIXES
from reid_core.data.sources.files import SPREADSHEET_SUFFIXES, inside
from reid_core.data.sources.labelling import labelled_sample
from reid_core.data.sources.manifest_table import ANY_CROPS, LABELLED, NoHeader, read_rows
from reid_core.data.sources.samples import Found, Listing, Sample, Source, composed
from reid_core.errors import BadInput


def find(source: Source) -> list[Found]:
    """Find the named manifest, or else each table that has the needed columns."""
    if named := source.settings.manifest:
        name = source.named_file("data.manifest", named)
        return [Found(name, partial(_read, source, name))]
    found = []
    for name in sorted(source.files):
        if name.lower().endswith(SPREADSHEET_SUFFIXES):
            source.near_misses.append(f"{name} is not read. To use it, save it as CSV UTF-8.")
        elif name.lower().endswith(MANIFEST_SUFFIXES) and _may_be_one(source, name):
            found.append(Found(name, partial(_read, source, name)))
    return found


def _may_be_one(source: Source, name: str) -> bool:
    try:
        next(read_rows(source.files, name, [], LABELLED), None)
    except BadInput as error:
        # Passing over a faulty manifest would hide the cause, which reading it will name.
        if isinstance(error, NoHeader) or not _mentions_the_columns(source, name):
            source.near_misses.append(str(error))
            return False
    return True


def _mentions_the_columns(source: Source, name: str) -> bool:
    try:
        letters = source.files[name]().replace(b"\0", b"").lower()
    except OSError:
        return False
    return b"path" in letters and (b"identity" in letters or b"tracklet" in letters)


def _read(source: Source, name: str) -> Listing:
    listing = Listing()
    seen: dict[tuple[str, str | None], Sample] = {}
    kind = LABELLED if source.needs_identities else ANY_CROPS
    for place, cells in read_rows(source.files, name, listing.notes, kind):
        try:
            path = _path(source, posixpath.dirname(name), cells)
            sample = labelled_sample(
                path, source.reader(path, listing), cells, source.needs_identities
            )
        except ValueError as error:
            listing.problems.append(f"{name}, {place}: {error}")
            continue
        earlier = seen.setdefault((path, sample.split), sample)
        if earlier is sample:
            listing.samples.append(sample)
        elif earlier == sample:
            listing.dropped["repeated rows"] += 1
        else:
            listing.problems.append(f"{name}, {place}: {path} has other labels above. Keep one.")
    return listing


def _path(source: Source, folder: str, cells: dict[str, str]) -> str:
    if cells.get("surplus"):
        raise ValueError("it has more cells than the header. Quote a cell that holds a separator.")
    given = composed(cells.get("path", "").strip())
    if not given:
        raise ValueError("it has no path.")
    if os.path.isabs(given):
        real, top = Path(given).parent.resolve(), Path(source.settings.source).resolve()
        if real.is_relative_to(top):
            return (real.relative_to(top) / Path(given).name).as_posix()
    path = inside(folder, given)
    if path is None:
        raise ValueError(f"{given} leaves the source. Give paths from the manifest's folder.")
    return path
