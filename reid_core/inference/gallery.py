"""Crops to search, with the model that made their vectors."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from numbers import Integral
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from reid_core.data.sources.samples import composed
from reid_core.errors import BadInput
from reid_core.evaluation.calibration import HOW_TO_CALIBRATE, Threshold
from reid_core.inference.galleries import files, new_crops
from reid_core.inference.galleries.index import Index
from reid_core.inference.galleries.live_file import LiveFile, creating
from reid_core.inference.galleries.selection import Label, Selection, as_label
from reid_core.inference.model import Model
from reid_core.inference.pictures import Channels, Picture, Place
from reid_core.inference.reading import embed_request
from reid_core.inference.results import DEFAULT_RATE, Match, Result, Verdict
from reid_core.retrieval.distances import Floats, Indices, Mask

if TYPE_CHECKING:
    from reid_core.inference.stored_crops import StoredCrops

# One label for all crops, or one for each.
Labels: TypeAlias = Label | Iterable[Label | None] | None

SCOPES_KEPT = 16


class Gallery:
    """A Parquet or a live gallery. Each search sees the file as it then is. Threads may share it.

    The first search loads the vectors into memory, if they fit. With `in_memory=False`, each search
    reads them in blocks instead, which is quicker for a single one.
    """

    def __init__(self, path: Place, model: Model, *, in_memory: bool = True) -> None:
        self.path, self._model, self._in_memory = Path(path), model, in_memory
        self._file, self._lock = files.open_file(self.path), Lock()
        files.check_model(self._file, model.info.fingerprint)
        self._index: Index | None = None
        self._crops: StoredCrops | None = None
        self._scopes: dict[object, tuple[Mask, Threshold]] = {}

    @classmethod
    def build(
        cls,
        source: Place,
        path: Place,
        model: Model,
        *,
        labelled: bool | None = None,
        replace: bool = False,
        **settings: Any,
    ) -> Self:
        """Make a Parquet gallery or bring it up to date, as `reid embed` does.

        `settings` are those of `data` that say how to read the source, such as `pattern`.
        """
        from reid_core.inference.embedding import embed_source

        request = embed_request(os.fspath(source), settings, labelled, replace)
        # One process, since others would import the caller's script again.
        embed_source(model, request, Path(path), processes=1)
        return cls(path, model)

    @classmethod
    def create(cls, path: Place, model: Model, *, start_from: Place | None = None) -> Self:
        """Make a live gallery, which is empty or has the crops of a Parquet gallery."""
        if start_from is None:
            with creating(Path(path), model.info.provenance(), model.dimensions):
                pass
        else:
            with closing(files.open_file(Path(start_from))) as earlier:
                files.check_model(earlier, model.info.fingerprint)
                files.copy_to_live(earlier, Path(path))
        return cls(path, model)

    @property
    def made_from(self) -> dict[str, Any]:
        """Return what the gallery records of its model and its source."""
        return self._file.made_from

    @property
    def is_live(self) -> bool:
        """Tell whether crops can be added and removed."""
        return isinstance(self._file, LiveFile)

    @property
    def cameras(self) -> list[str]:
        """Return the names of the cameras that have crops, in order."""
        with self._current() as index:
            return index.cameras()

    def __len__(self) -> int:
        with self._current() as index:
            return index.count

    def add(
        self,
        vectors: NDArray[np.floating],
        *,
        identity: Labels = None,
        camera: Labels = None,
        tracklet: Labels = None,
        frame: int | Iterable[int | None] | None = None,
        pictures: Picture | Iterable[Picture] | None = None,
        channels: Channels | None = None,
    ) -> list[int]:
        """Add all of `embed`'s rows or none, and return their ids once they are safe on the disk.

        A thumbnail is kept of each of `pictures`.
        """
        file = self._live()
        rows = new_crops.vectors_to_store(vectors, file.width)
        records = new_crops.label_records(
            len(rows), identity=identity, camera=camera, tracklet=tracklet, frame=frame
        )
        small = [] if pictures is None else new_crops.thumbnails_of(pictures, channels, len(rows))
        return file.add(records, rows, small)

    def remove(
        self,
        *,
        identity: Label | None = None,
        camera: Label | None = None,
        tracklet: Label | None = None,
        id: int | None = None,
    ) -> int:
        """Remove the crops that have all of these values, and return their number."""
        selection = Selection(identity=identity, camera=camera, tracklet=tracklet, id=id)
        return self._live().remove(selection)

    def forget(
        self,
        *,
        identity: Label | None = None,
        camera: Label | None = None,
        tracklet: Label | None = None,
        id: int | None = None,
    ) -> int:
        """Do what `remove` does, and write the file anew so that none of their bytes is left."""
        selection = Selection(identity=identity, camera=camera, tracklet=tracklet, id=id)
        return self._file.forget(selection)

    def export(self, path: Place) -> None:
        """Write a live gallery as Parquet, without its thumbnails."""
        with closing(LiveFile(self._live().place)) as file:  # so that searches go on meanwhile
            files.copy_to_parquet(file, Path(path))

    def search(
        self,
        queries: NDArray[np.floating] | Selection,
        *,
        top: int = 10,
        camera: Label | Iterable[Label] | None = None,
        same_person: bool = False,
        false_match_rate: float = DEFAULT_RATE,
    ) -> list[Result]:
        """Return a result for each of `embed`'s rows, or with `same_person` for their mean.

        A selection of the gallery's own crops is one query, which never finds their own tracks.
        """
        if not isinstance(top, Integral) or top < 1 or not 0 < false_match_rate < 1:
            raise BadInput("Give a top of 1 or more, and a false-match rate between 0 and 1.")
        with self._current() as index:
            allowed, threshold = self._scope(index, _camera_names(camera), false_match_rate)
            if isinstance(queries, Selection):
                if not len(keys := self._file.find(queries).keys):
                    raise BadInput(f"{self.path} holds no crop with {queries}.")
                queries, same_person = files.vectors_of(self._file, keys), True
                allowed = allowed & index.outside_tracks_of(keys)
            vectors, least = new_crops.unit_rows(queries, self._file.width), threshold.similarity
            if same_person and len(vectors):
                mean = vectors.mean(axis=0, keepdims=True)
                vectors = new_crops.unit_rows(mean, self._file.width)
                # A mean is nearer to strangers too, so it is judged by its crops' mean similarity.
                least = least and least / float(np.linalg.norm(mean))
            if not (index.count and len(vectors)):
                return [Result(None, None, threshold.why_none, []) for _ in vectors]
            found = zip(*index.nearest(vectors, allowed, top), strict=True)
            lists = [_matches(index, rows, cosines, least) for rows, cosines in found]
        nobody: Verdict | None = None if least is None else "unknown"
        return [
            Result(matches[0].verdict if matches else nobody, least, threshold.why_none, matches)
            for matches in lists
        ]

    def thumbnails(self, matches: Sequence[Match]) -> list[bytes | None]:
        """Return a small JPEG of each match, if one was stored or its source still has the crop."""
        from reid_core.inference.stored_crops import StoredCrops

        ids = [match.id for match in matches if match.id is not None]
        stored = self._file.thumbnails(ids) if isinstance(self._file, LiveFile) else {}
        wanted = {match.path: match.content_hash for match in matches if match.path}
        if not self._crops or self._crops.made_from is not self.made_from:  # the file is new
            self._crops = StoredCrops(self.path, self.made_from)
        by_hash = self._crops.thumbnails(wanted)
        return [stored.get(one.id or 0) or by_hash.get(one.content_hash or "") for one in matches]

    def close(self) -> None:
        """Let go of the file and the memory. The last to close a live gallery leaves one file."""
        self._file.close()
        self._index = self._crops = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _live(self) -> LiveFile:
        if not isinstance(self._file, LiveFile):
            raise BadInput(
                f"{self.path} is Parquet, which only `reid embed` updates. Start a live gallery "
                f"from it: `reid serve --gallery FILE.gallery --from {self.path}`, or in Python, "
                "Gallery.create(path, model, start_from=...)."
            )
        return self._file

    @contextmanager
    def _current(self) -> Iterator[Index]:
        """Yield the index, level with one state of the file that lasts for the block."""
        with self._lock, self._file.snapshot():
            index = self._index
            changes = index and self._file.changes(index.version)
            if changes or not index:
                files.check_model(self._file, self._model.info.fingerprint)
                self._index, self._scopes = None, {}  # so that a failure leaves no half of it
                if index and changes and index.can_apply(changes):
                    index.apply(changes)
                else:
                    del index  # frees its memory first
                    index = Index(self._file, self._in_memory)
                self._index = index
            yield index

    def _scope(self, index: Index, cameras: tuple[str, ...], rate: float) -> tuple[Mask, Threshold]:
        """Return the rows to search and their threshold, which hold until the gallery changes."""
        calibration = self._model.calibration
        if (key := (cameras, rate, id(calibration))) not in self._scopes:
            allowed = index.rows_on(cameras if index.count else ())
            if not index.count:
                threshold = Threshold(None, f"{self.path} holds no crops.")
            elif calibration:
                threshold = calibration.threshold(rate, index.crops_per_person(allowed))
            else:
                note = f"This model has no calibration. To get verdicts, {HOW_TO_CALIBRATE}."
                threshold = Threshold(None, note)
            if len(self._scopes) >= SCOPES_KEPT:
                self._scopes.clear()
            self._scopes[key] = allowed, threshold
        return self._scopes[key]


def _camera_names(camera: Label | Iterable[Label] | None) -> tuple[str, ...]:
    if camera is None:
        return ()
    given = camera if isinstance(camera, Iterable) and not isinstance(camera, str) else [camera]
    # A Parquet gallery may hold text that is too long to be added as a label.
    return tuple(
        composed(one) if isinstance(one, str) else as_label("camera", one) for one in given
    )


def _matches(index: Index, rows: Indices, cosines: Floats, least: float | None) -> list[Match]:
    matches = []
    for record, cosine in zip(index.records(rows), cosines.tolist(), strict=True):
        path, identity, camera, tracklet, frame, content_hash, key = record
        cosine = max(-1.0, min(cosine, 1.0))
        verdict: Verdict | None = (
            None if least is None else "match" if cosine >= least else "unknown"
        )
        matches.append(
            Match(path, identity, camera, tracklet, frame, cosine, verdict, content_hash, key)
        )
    return matches
