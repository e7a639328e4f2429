"""Features as tracks: the rows that have a camera and a tracklet, and each track's mean."""

from pathlib import Path
from threading import Lock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from reid_core.data.conventions import JUNK
from reid_core.data.label_columns import spelling_problems
from reid_core.data.protocol import UNKNOWN, Rows, label_codes
from reid_core.data.tracks import Tracks
from reid_core.errors import BadInput, refuse_any
from reid_core.features.reader import FeatureReader
from reid_core.features.schema import EMBEDDING
from reid_core.progress import say

# Sums of whole numbers are the same in any order, and the reader's threads keep to none.
GRID = 2**24


class TrackedFeatures(FeatureReader):
    """`rows` are those that belong to a track, and `tracked` holds their labels."""

    def __init__(self, source: Path) -> None:
        super().__init__(source, ("camera", "tracklet", EMBEDDING))
        is_tracked = (
            np.asarray(pc.not_equal(self.labels[name], "").fill_null(False))
            for name in ("camera", "tracklet")
        )
        self.rows = np.flatnonzero(np.logical_and(*is_tracked))
        if not len(self.rows):
            raise BadInput(
                f"No row of {source} has both a camera and a tracklet. Embed videos with their "
                "track files, or give both labels in a manifest or a pattern."
            )
        if left_out := len(self.labels) - len(self.rows):
            say(f"Left out: {left_out:,} rows without a camera or a tracklet")
        self.tracked = self.labels.take(self.rows)
        refuse_any(spelling_problems(self.tracked), source)
        self.tracks = Tracks.of(self.tracked)

    def names(self) -> pa.Table:
        """Return each track's camera and tracklet."""
        return self.tracked.select(["camera", "tracklet"]).take(self.tracks.first_rows)

    def means(self, places: Rows | slice = slice(None)) -> NDArray[np.float32]:
        """Return each track's mean unit vector, over these places among `rows`."""
        owners, lock = self.tracks.of_row[places], Lock()
        sums = np.zeros((len(self.tracks), self.width()))

        def add(block: Rows, vectors: NDArray[np.floating]) -> None:
            exact = vectors.astype(np.float64)
            units = np.rint(GRID * exact / np.linalg.norm(exact, axis=1, keepdims=True))
            present, within = np.unique(owners[block], return_inverse=True)
            totals = (
                sparse.csr_array((np.ones(len(block)), (within, np.arange(len(block))))) @ units
            )
            with lock:
                sums[present] += totals

        self.read_vectors(self.rows[places], add)
        sums /= GRID * np.bincount(owners)[:, None]
        return sums.astype(np.float32)

    def identities(self) -> Rows:
        """Return each track's most common identity as a number, or UNKNOWN where it has none."""
        names = self.tracked["identity"]
        people = label_codes(pc.if_else(pc.match_substring_regex(names, f"^{JUNK}$"), None, names))
        pairs, counts = np.unique([self.tracks.of_row, people], axis=1, return_counts=True)
        track, person = pairs[:, np.lexsort((-counts, pairs[0]))]
        found: Rows = person[np.unique(track, return_index=True)[1]]
        # If no name is given twice, the names are those of tracks, and say nothing of people.
        return (
            found
            if np.bincount(found[found >= 0]).max(initial=0) > 1
            else np.full_like(found, UNKNOWN)
        )
