"""Features as a test set: which rows are the queries, and which the gallery."""

from pathlib import Path

import numpy as np

from reid_core.data.feature_files import FeatureFiles
from reid_core.errors import BadInput


class Features(FeatureFiles):
    """`rows` are the queries, then the gallery.

    In a file of `val` rows alone, each queries the others, and `gallery` is None.
    """

    def __init__(self, source: Path) -> None:
        super().__init__(source)
        labels, usable = self.labels, ~self.labels["junk"].to_numpy()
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
        unknown = self.rows[labels["camera"].is_null().to_numpy()[self.rows]]
        if 0 < len(unknown) < len(self.rows):
            raise BadInput(
                f"{self.name(unknown[0])} has no camera, though other rows do. "
                "Give every row a camera, or none."
            )
