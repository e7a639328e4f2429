"""Which gallery images are a query's true matches, and which it ignores."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from reid_core.errors import BadInput

Rows = NDArray[np.intp]


class Protocol:
    """A query ignores its own identity where the camera, or the image itself, is the same.

    A null identity is a distractor and matches nothing.
    """

    def __init__(self, query: pa.Table, gallery: pa.Table) -> None:
        by_identity = defaultdict(list)
        for row, identity in enumerate(gallery["identity"].to_pylist()):
            if identity is not None:
                by_identity[identity].append(row)
        rows_of = {identity: np.array(rows, np.intp) for identity, rows in by_identity.items()}
        nobody = np.empty(0, np.intp)
        self._same_person = [rows_of.get(own, nobody) for own in query["identity"].to_pylist()]
        self._origins = [
            _shared_codes(query[column], gallery[column]) for column in ("camera", "content_hash")
        ]
        if not any(len(self.judge(index)[0]) for index in range(len(query))):
            raise BadInput(self._why_nothing_scores())

    def judge(self, query: int) -> tuple[Rows, Rows]:
        """The gallery rows that are true matches, and those to ignore."""
        rows = self._same_person[query]
        ignored = np.zeros(len(rows), bool)
        for of_query, of_gallery in self._origins:
            if of_query[query] >= 0:
                ignored |= of_gallery[rows] == of_query[query]
        return rows[~ignored], rows[ignored]

    def _why_nothing_scores(self) -> str:
        if any(len(rows) for rows in self._same_person):
            return (
                "No query can be scored: each one's identity is in the gallery only as the same "
                "image or from the same camera, and those are ignored. Add gallery images of "
                "these people from another camera."
            )
        return (
            "No query can be scored: no query's identity is in the gallery. "
            "Check that both sides spell identities alike."
        )


def _shared_codes(query: pa.ChunkedArray, gallery: pa.ChunkedArray) -> tuple[Rows, Rows]:
    """Equal values get equal numbers on both sides; null gets -1."""
    both = pa.chunked_array(query.chunks + gallery.chunks, pa.string()).combine_chunks()
    codes = both.dictionary_encode().indices.fill_null(-1).to_numpy()
    return codes[: len(query)], codes[len(query) :]
