"""Cutting tracked boxes out of their frames."""

import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from PIL import Image

from reid_core.data.images import crop, decode, encode_jpeg
from reid_core.data.sources.samples import LeftOut, Listing, Source
from reid_core.data.sources.video import DamagedVideo, read_frames
from reid_core.progress import Progress
from reid_core.storage.spool import Spool

FRAMES_KEPT_DECODED = 16

Reader = Callable[[], bytes]


class Box(NamedTuple):
    frame: int
    track: int
    left: float
    top: float
    width: float
    height: float


class Cropper:
    """Gives a reader for each box. `first` is the boxes' number for the first frame."""

    def __init__(self, source: Source, listing: Listing) -> None:
        self._source, self._listing = source, listing
        self._picture = lru_cache(FRAMES_KEPT_DECODED)(lambda read: decode(read()))

    def from_frames(self, files: dict[int, str], boxes: list[Box], first: int) -> list[Reader]:
        """Return readers that cut their box from its image when they are called."""
        first_file = 0 if 0 in files else 1
        self._listing.notes.append(
            f"Frame {first} of the tracks is the image numbered {first_file}."
        )

        def cut(box: Box) -> bytes:
            name = files.get(box.frame - first + first_file, "")
            return _jpeg(self._picture(self._source.reader(name, self._listing)), box)

        return [partial(cut, box) for box in boxes]

    def from_video(self, name: str, boxes: list[Box], first: int) -> list[Reader]:
        """Cut all the boxes now, since a video can be read in order only."""
        self._listing.notes.append(f"Frame {first} of the tracks is the video's first.")
        by_frame: defaultdict[int, list[Box]] = defaultdict(list)
        for box in boxes:
            by_frame[box.frame - first].append(box)
        if not boxes:
            return []
        if min(by_frame) < 0:
            raise DamagedVideo(f"its tracks begin before frame {first}, which is data.first_frame")
        readers: dict[Box, Reader] = {}
        with self._source.files[name].open() as stream, Progress(name, len(boxes)) as progress:
            for number, picture in read_frames(stream, by_frame):
                readers |= {box: self._keep(picture, box) for box in by_frame[number]}
                progress.advance(len(by_frame[number]))
        return [readers[box] for box in boxes]

    def _keep(self, picture: Image.Image, box: Box) -> Reader:
        try:
            content = _jpeg(picture, box)
        except LeftOut:
            return _outside
        return partial(self._spool.read, self._spool.add(content), len(content))

    @cached_property
    def _spool(self) -> Spool:
        spool = Spool(file := tempfile.TemporaryFile())  # noqa: SIM115
        weakref.finalize(spool, file.close)  # once no reader is left
        return spool


def _outside() -> bytes:
    raise LeftOut("boxes outside their frame")


def _jpeg(frame: Image.Image, box: Box) -> bytes:
    person = crop(frame, box.left, box.top, box.left + box.width, box.top + box.height)
    return _outside() if person is None else encode_jpeg(person, 95, subsampling=0)
