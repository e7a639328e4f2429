"""Features as a test set: which rows are the queries, and which the gallery."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reid_core.data.conventions import JUNK, camera_in_path, market_identities
from reid_core.data.label_columns import spelling_problems, unused_columns_note, with_column
from reid_core.errors import BadInput, refuse_any
from reid_core.features.reader import LABEL_COLUMNS, FeatureReader
from reid_core.features.schema import EMBEDDING
from reid_core.progress import say


class QueryGallery(FeatureReader):
    """`rows` are the queries, then the gallery.

    In a file of `val` rows alone, each queries the others, and `gallery` is None.
    """

    def __init__(self, source: Path) -> None:
        super().__init__(source)
        is_junk = pc.match_substring_regex(self.labels["identity"], f"^{JUNK}$").fill_null(False)
        labels = with_column(
            self.labels, "identity", pc.if_else(is_junk, None, self.labels["identity"])
        )
        usable = ~is_junk.to_numpy()
        if not self.made_from:
            labels = self._by_conventions(labels, source)
        query = np.flatnonzero(self.is_in("query"))
        gallery = np.flatnonzero(self.is_in("gallery") & usable)
        if self.is_in("val").all() and usable.any():
            query = np.flatnonzero(usable)
        elif not (len(query) and len(gallery)):
            absent = "gallery" if len(query) else "query"
            raise BadInput(f"No query can be scored: {source} has no `{absent}` rows. Add some.")
        self.query = labels.take(query)
        self.gallery = labels.take(gallery) if len(gallery) else None
        self.rows = np.concatenate([query, gallery])
        refuse_any(spelling_problems(labels.take(self.rows)), source)
        unknown = self.rows[labels["camera"].is_null().to_numpy()[self.rows]]
        if 0 < len(unknown) < len(self.rows):
            raise BadInput(
                f"{self.name(unknown[0])} has no camera, though other rows do. "
                "Give every row a camera, or none."
            )

    def _by_conventions(self, labels: pa.Table, source: Path) -> pa.Table:
        """Read another toolkit's labels as prepare would, and say what is passed over."""
        if unused := sorted(self.columns - {*LABEL_COLUMNS, EMBEDDING}):
            say(unused_columns_note(unused, source))
        if "path" not in self.columns:
            return labels
        paths, identities = labels["path"].fill_null("").to_pylist(), labels["identity"].to_pylist()
        numbers = market_identities(zip(paths, identities, strict=True))
        people = [numbers.get(identity, identity) for identity in identities]
        labels = with_column(labels, "identity", pa.array(people, pa.string()))
        if "camera" not in self.columns and any(
            cameras := list(map(camera_in_path, paths, identities))
        ):
            say(f"{source} has no `camera` column, so the cameras are read from its paths.")
            labels = with_column(labels, "camera", pa.array(cameras, pa.string()))
        return labels
