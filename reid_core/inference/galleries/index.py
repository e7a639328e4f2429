"""What a search holds in memory of a gallery: its labels, and its vectors where they fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reid_core.config.data import DataSettings
from reid_core.errors import BadInput
from reid_core.inference.galleries.contract import CROP_SCHEMA, Changes, Crops, GalleryFile
from reid_core.inference.galleries.selection import listed
from reid_core.machine import free_memory
from reid_core.retrieval.distances import Floats, Indices, Mask
from reid_core.retrieval.growing import with_room
from reid_core.retrieval.knn import StreamingKnn

if TYPE_CHECKING:
    from reid_core.retrieval.memory_knn import MemoryKnn

BYTES_PER_VALUE, BYTES_OF_LABELS = 5, 600
MAX_SHARE_OF_MEMORY = 0.45  # since growing holds two copies for a moment


class Index:
    """Rows are in the order of their keys. A removed row stays, switched off, until a rebuild."""

    def __init__(self, file: GalleryFile, may_hold_vectors: bool) -> None:
        self._file, self.count, self._rows, whole = file, 0, 0, file.whole()
        self._keys, self._tracks, self._people, self._cameras = np.empty((4, 0), np.intp)
        self._is_held = np.empty(0, bool)
        self._camera_codes: dict[str, int] = {}
        self._group_codes: dict[str, int] = {}  # of tracks and of people
        self._labels, self._records = CROP_SCHEMA.empty_table(), list[Any]()
        self._names_are_guessed = _has_guessed_identities(file.made_from, whole.added.labels)
        self._capacity = int(
            MAX_SHARE_OF_MEMORY * free_memory() / (BYTES_PER_VALUE * file.width + BYTES_OF_LABELS)
        )
        self._memory: MemoryKnn | None = None
        if may_hold_vectors and file.width and len(whole.added.keys) <= self._capacity:
            from reid_core.retrieval import memory_knn  # which loads numba

            self._memory = memory_knn.MemoryKnn(file.width)
        self.apply(whole)

    def can_apply(self, changes: Changes) -> bool:
        """Tell whether to apply the changes, or else to build the index again."""
        rows = self._rows + len(changes.added.keys)
        is_mostly_removed = 2 * (self.count + len(changes.added.keys) - len(changes.removed)) < rows
        outgrows_memory = self._memory and rows > self._capacity
        return not (changes.is_whole or is_mostly_removed or outgrows_memory)

    def apply(self, changes: Changes) -> None:
        """Catch up with the file."""
        self.version = changes.version
        if len(changes.added.keys):
            self._append(changes.added)
        removed = self._rows_of(changes.removed)
        self._is_held[removed] = False
        self.count -= len(removed)
        if self._memory:
            self._memory.erase(removed)
            for row in removed.tolist():
                self._records[row] = None

    def cameras(self) -> list[str]:
        """Return the names of the cameras that have crops, in order."""
        counts = np.bincount(
            self._cameras[self._is_held] + 1, minlength=len(self._camera_codes) + 1
        )
        return sorted(name for name, code in self._camera_codes.items() if counts[code + 1])

    def rows_on(self, cameras: Sequence[str]) -> Mask:
        """Return which rows to search: those of these cameras, or with none named, all."""
        if not cameras:
            return self._is_held[: self._rows]
        if absent := set(cameras) - set(present := self.cameras()):
            known = listed(present) or "unknown: give them in a manifest or a pattern"
            raise BadInput(
                f"{self._file.path} has no camera {listed(absent)}. Its cameras are {known}."
            )
        codes = [self._camera_codes[name] for name in cameras]
        return self._is_held[: self._rows] & np.isin(self._cameras[: self._rows], codes)

    def outside_tracks_of(self, keys: Indices) -> Mask:
        """Return which rows are neither these crops nor in their tracks."""
        return ~np.isin(self._tracks[: self._rows], self._tracks[self._rows_of(keys)])

    def crops_per_person(self, allowed: Mask) -> Indices:
        """Return each person's number of rows. Each track or crop without a name is a person."""
        counts = np.bincount(self._people[: self._rows][allowed])
        return counts[counts > 0]

    def nearest(
        self, queries: Floats, allowed: Mask, top: int
    ) -> tuple[list[Indices], list[Floats]]:
        """Return each query's best rows, one for each track, and their similarities."""
        if self._memory:
            return self._memory.search(queries, self._tracks, allowed, top)
        rows = np.flatnonzero(allowed)
        nearest = StreamingKnn(queries, self._tracks[rows], top)
        self._file.read_vectors(self._keys[rows], nearest.take)
        return [rows[places] for places in nearest.rows], nearest.similarities

    def records(self, rows: Indices) -> list[tuple[Any, ...]]:
        """Return these rows' labels, in the order of `CROP_SCHEMA`."""
        if self._memory:
            return [self._records[row] for row in rows.tolist()]
        return [_as_tuples(self._labels.slice(row, 1))[0] for row in rows.tolist()]

    def _rows_of(self, keys: Indices) -> Indices:
        """A crop that came and went between two searches has no row."""
        rows = self._keys[: self._rows].searchsorted(keys)
        is_within = rows < self._rows
        return np.asarray(rows[is_within][self._keys[rows[is_within]] == keys[is_within]])

    def _append(self, crops: Crops) -> None:
        labels, new = crops.labels, slice(self._rows, self._rows + len(crops.keys))
        self._keys, self._tracks, self._people, self._cameras, self._is_held = (
            with_room(array, new.start, new.stop)
            for array in (self._keys, self._tracks, self._people, self._cameras, self._is_held)
        )
        self._keys[new], self._is_held[new] = crops.keys, True
        self._cameras[new] = _codes(labels["camera"], self._camera_codes)
        self._tracks[new], self._people[new] = self._groups(labels, new)
        self._rows, self.count = new.stop, self.count + len(crops.keys)
        if memory := self._memory:
            self._records += _as_tuples(labels)  # which are quicker to look up than Arrow's rows
            memory.grow_to(new.stop)
            self._file.read_vectors(crops.keys, lambda at, some: memory.put(new.start + at, some))
        else:
            self._labels = pa.concat_tables([self._labels, labels])

    def _groups(self, labels: pa.Table, rows: slice) -> tuple[Indices, Indices]:
        """Return each row's track and person. Named groups are odd, and rows on their own even."""
        identity, camera = labels["identity"], labels["camera"]
        # With the camera and the person, as trackers number their tracks anew on each camera.
        whose = identity.fill_null(""), camera.fill_null(""), labels["tracklet"]
        tracks = _codes(pc.binary_join_element_wise(*whose, "\0"), self._group_codes)
        tracks = np.where(tracks < 0, 2 * np.r_[rows], 2 * tracks + 1)
        if self._names_are_guessed:  # only crops from a source have a path, and so a guess
            identity = pc.if_else(labels["path"].is_null(), identity, None)
        people = _codes(identity, self._group_codes)
        return tracks, np.where(people < 0, tracks, 2 * people + 1)


def _codes(column: pa.ChunkedArray, known: dict[str, int]) -> Indices:
    """Number the labels as `known` does, adding to it. Nulls are -1."""
    encoded = column.combine_chunks().dictionary_encode()
    codes = [known.setdefault(label, len(known)) for label in encoded.dictionary.to_pylist()]
    return np.array([*codes, -1])[np.asarray(encoded.indices.fill_null(-1), np.intp)]


def _as_tuples(labels: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*(column.to_pylist() for column in labels.columns), strict=True))


def _has_guessed_identities(made_from: dict[str, Any], labels: pa.Table) -> bool:
    """Tell whether the identities are names of folders that nobody said were people.

    If a folder holds many people, counting it as one would lower the threshold.
    """
    data = made_from.get("images", {}).get("data")
    if data is None or DataSettings.model_construct(**data).asked_layouts:
        return False
    if labels["identity"].null_count == len(labels):
        return False
    folders = pc.extract_regex(labels["path"], "(?P<folder>[^/]*)/[^/]*$")
    names = pc.utf8_normalize(pc.struct_field(folders, "folder"), "NFC")
    return bool(pc.all(pc.equal(names, labels["identity"])).as_py())
