"""Which gallery images are a query's true matches, and which it ignores."""

from collections import defaultdict
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from reid_core.config.frame_gap import DEFAULT_FRAME_GAP

Rows = NDArray[np.intp]

UNKNOWN = -1


class Protocol:
    """A query never matches its own image, and a null identity matches nothing. Beyond that:

    - With several cameras, it ignores its own person on its own camera, and in its own tracklet.
    - Otherwise it ignores its own tracklet; but where that is the person's only one, it ignores
      just the frames nearer than `min_frame_gap`.

    Without a `gallery`, each image queries all the others.
    """

    def __init__(
        self, query: pa.Table, gallery: pa.Table | None, min_frame_gap: int = DEFAULT_FRAME_GAP
    ) -> None:
        both = query if gallery is None else pa.concat_tables([query, gallery])
        self._queries, self._gap = len(query), min_frame_gap
        self._first_gallery_row = 0 if gallery is None else len(query)
        self._person, self._camera, self._tracklet, self._hash, self._path = (
            _codes(both[name])
            for name in ("identity", "camera", "tracklet", "content_hash", "path")
        )
        self._frame = both["frame"].fill_null(UNKNOWN).to_numpy()
        self.is_cross_camera = bool(self._camera.max(initial=0) > 0)

        rows_of = defaultdict(list)
        for row, person in enumerate(self._person.tolist()[self._first_gallery_row :]):
            if person != UNKNOWN:
                rows_of[person].append(row)
        self._rows_of = {person: np.array(rows, np.intp) for person, rows in rows_of.items()}
        people, tracklets = np.unique(np.stack([self._person, self._tracklet]), axis=1)
        self._tracks = np.bincount(people[people != UNKNOWN])
        named = tracklets[tracklets != UNKNOWN]
        if self.is_cross_camera and len(np.unique(named)) < len(named):
            # Two people share a name, so each camera numbers its own, and the camera rule suffices.
            self._tracklet = np.full_like(self._tracklet, UNKNOWN)

    def judge(self, query: int) -> tuple[Rows, Rows]:
        """The gallery rows that are true matches, and those to ignore."""
        rows = self._rows_of.get(self._person[query], np.empty(0, np.intp))
        others = rows + self._first_gallery_row

        def same(codes: Rows) -> NDArray[np.bool_]:
            return np.asarray((codes[others] == codes[query]) & (codes[query] != UNKNOWN))

        ignored = (others == query) | same(self._hash)
        if self.is_cross_camera:
            ignored |= same(self._camera)
        elif self._hash[query] == UNKNOWN:
            ignored |= same(self._path)
        if self._by_frames(query):
            frames = self._frame[others]
            ignored |= (frames == UNKNOWN) | (abs(frames - self._frame[query]) < self._gap)
        else:
            ignored |= same(self._tracklet)
        return rows[~ignored], rows[ignored]

    @cached_property
    def scorable(self) -> int:
        """How many queries have a true match."""
        return sum(len(self.judge(query)[0]) > 0 for query in range(self._queries))

    @cached_property
    def name(self) -> str:
        if self.is_cross_camera:
            return "cross-camera"
        return "frame-gap" if any(map(self._by_frames, range(self._queries))) else "single-camera"

    def description(self) -> dict[str, str | int]:
        gap = {"min_frame_gap": self._gap} if self.name == "frame-gap" else {}
        return {"name": self.name, **gap}

    def why_nothing_scores(self) -> str:
        if not any(person in self._rows_of for person in self._person[: self._queries]):
            cause = "no query's identity is in the gallery. Check that both spell identities alike"
        elif self.name == "cross-camera":
            cause = (
                "no query has a match from another camera and tracklet. Add such images, or "
                "leave the cameras out to score within them"
            )
        elif self.name == "frame-gap":
            cause = f"no query has a match {self._gap} frames away. Lower evaluate.min_frame_gap"
        else:
            cause = "nobody has a second image in another tracklet. Add some, or give frames"
        return f"No query can be scored: {cause}."

    def _by_frames(self, query: int) -> bool:
        person = self._person[query]
        known = person != UNKNOWN and self._frame[query] != UNKNOWN
        return bool(known and not self.is_cross_camera and self._tracks[person] == 1)


def _codes(column: pa.ChunkedArray) -> Rows:
    """Equal values get equal numbers, counting from 0."""
    codes = column.combine_chunks().dictionary_encode().indices.fill_null(UNKNOWN)
    return np.asarray(codes, np.intp)
