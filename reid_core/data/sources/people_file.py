"""A table that says which person each track is, as `reid link` writes it and a user corrects it."""

import re
from dataclasses import replace

from reid_core.data.sources.manifest_table import Header, read_rows
from reid_core.data.sources.samples import Listing, Source, composed
from reid_core.data.spreadsheets import as_typed

PEOPLE_COLUMNS = ("camera", "tracklet", "person")
HEADER = Header(
    PEOPLE_COLUMNS, (set(PEOPLE_COLUMNS),), "needs columns called camera, tracklet and person."
)

Track = tuple[str | None, ...]


def apply_people(source: Source, given: str, listing: Listing) -> None:
    """Give each listed track its person. Any other, and one whose person is empty, has none."""
    name = source.named_file("data.people", given)
    tracks: set[Track] = {(sample.camera, sample.tracklet) for sample in listing.samples}
    unpadded: dict[Track, list[Track]] = {}
    for track in tracks:
        unpadded.setdefault(_unpadded(track), []).append(track)
    people: dict[Track, str] = {}
    for place, cells in read_rows(source.files, name, listing.notes, HEADER):
        *named, person = (composed(as_typed(cells.get(key, "").strip())) for key in PEOPLE_COLUMNS)
        found = [tuple(named)] if tuple(named) in tracks else unpadded.get(tuple(named), [])
        if len(found) != 1:
            listing.problems.append(
                f"{name}, {place}: the source has no tracklet {named[1]!r} on camera {named[0]!r}. "
                "Remove the row; or, if a spreadsheet changed it, open the columns as text."
            )
        elif people.setdefault(found[0], person) != person:
            listing.problems.append(f"{name}, {place}: that track has another person above.")
    listing.samples = [
        # One person may be in several sequences, so those no longer decide the split.
        replace(one, identity=people.get((one.camera, one.tracklet)) or None, sequence=None)
        for one in listing.samples
    ]
    listing.notes.append(
        f"The identities are those of {name}. Where nobody has checked a model's links, a score "
        "on them shows agreement with that model, not accuracy."
    )


def _unpadded(track: Track) -> Track:
    """Return the labels as a spreadsheet saves them, which turns 007 into 7."""
    return tuple(label and re.sub("^0+(?=[0-9]+$)", "", label) for label in track)
