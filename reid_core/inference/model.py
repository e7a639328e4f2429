"""A trained model that turns pictures of people into unit vectors."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from reid_core.calibration.thresholds import Calibration
from reid_core.config.extract import ExtractSettings
from reid_core.config.runtime import RuntimeSettings
from reid_core.config.section import Precision
from reid_core.data.images import UnreadableImage, crop, decode, decode_resized
from reid_core.data.sources.files import read_file
from reid_core.errors import BadInput
from reid_core.inference.calibration_file import calibration_beside, read_calibration
from reid_core.inference.runner import PixelRange, Pixels, Runner, Vectors

Place: TypeAlias = str | os.PathLike[str]
# A file's path or its bytes, a Pillow image, or height x width x 3 bytes in RGB order.
Picture: TypeAlias = Place | bytes | Image.Image | NDArray[np.uint8]

BATCHES_PER_RUN = 64


class Model:
    """A model folder or an ONNX file.

    `device` and `precision` are for a folder, and `pixels` and `size` for another toolkit's ONNX
    file. Without a `calibration`, the one in or beside the folder, or inside the file, is used.
    """

    def __init__(
        self,
        path: Place,
        *,
        device: str = "auto",
        precision: Precision = "auto",
        batch_size: int = 64,
        calibration: Place | None = None,
        pixels: PixelRange | None = None,
        size: tuple[int, int] | None = None,
    ) -> None:
        settings = ExtractSettings.parse(
            {"precision": precision, "batch_size": batch_size}, "extract"
        )
        self.batch_size, self.path = settings.batch_size, Path(path)
        self._runner: Runner
        if pixels not in (None, *get_args(PixelRange)):
            raise BadInput(f"The pixels cannot be {pixels}. Use {', '.join(get_args(PixelRange))}.")
        if self.path.suffix.lower() == ".onnx" and self.path.is_file():
            from reid_core.inference.onnx_runner import CALIBRATION_KEY, OnnxRunner

            self._runner = runner = OnnxRunner(self.path, pixels, size)
            stored = runner.metadata.get(CALIBRATION_KEY)
            own = Calibration.decode(stored.encode(), self.path) if stored else None
        elif not self.path.is_dir():
            raise BadInput(
                f"{path} is no model. Name a folder that has a model.json, or an .onnx file."
            )
        elif pixels or size:
            raise BadInput(f"{path} knows its own pixels and size. Give those only for ONNX files.")
        else:
            from reid_core.inference.torch_runner import TorchRunner

            device = RuntimeSettings.parse({"device": device}, "runtime").device
            self._runner = TorchRunner(self.path, device, precision)
            own = calibration_beside(self.path, self._runner.facts.fingerprint)
        self.facts = self._runner.facts
        self.calibration = read_calibration(Path(calibration)) if calibration else own
        if self.calibration and self.calibration.model != self.facts.fingerprint:
            raise BadInput(f"{calibration or path} calibrates another model. Name this one's.")

    def embed(self, pictures: Picture | Iterable[Picture]) -> Vectors:
        """One row for each crop of a person. A single picture gives one row."""
        is_one = isinstance(pictures, str | os.PathLike | bytes | Image.Image) or (
            isinstance(pictures, np.ndarray) and pictures.ndim < 4
        )
        given: Any = [pictures] if is_one else pictures
        batches, found = self._batches(enumerate(given)), []
        for first in batches:
            found.append(self._runner.run(chain([first], islice(batches, BATCHES_PER_RUN - 1))))
        return np.concatenate(found) if found else np.empty((0, self.dimensions), np.float32)

    def embed_boxes(
        self, frame: Picture, boxes: Iterable[Sequence[float]] | NDArray[Any]
    ) -> Vectors:
        """One row for each box: left, top, right and bottom in pixels, clipped to the frame."""
        whole, people = _decoded(0, frame), []
        for number, box in enumerate(boxes):
            edges = [float(edge) for edge in box]
            is_box = len(edges) == 4 and np.isfinite(edges).all()
            if not is_box or (person := crop(whole, *edges)) is None:
                raise BadInput(
                    f"Box {number}, {edges}, holds no part of the {whole.width}x{whole.height} "
                    "frame. Give left, top, right and bottom, in pixels."
                )
            people.append(person)
        return self.embed(people)

    @cached_property
    def dimensions(self) -> int:
        grey = np.full((1, self.facts.height, self.facts.width, 3), 128, np.uint8)
        return int(self._runner.run([grey]).shape[1])

    def _batches(self, pictures: Iterator[tuple[int, Picture]]) -> Iterator[Pixels]:
        while batch := list(islice(pictures, self.batch_size)):
            contents = [_content(*own) for own in batch]
            try:
                yield decode_resized(contents, self.facts.height, self.facts.width, None)
            except UnreadableImage:
                for own in batch:  # to name the one at fault
                    _decoded(*own)
                raise


def _content(number: int, picture: Picture) -> bytes | Image.Image:
    try:
        if isinstance(picture, bytes):
            return picture
        if isinstance(picture, Image.Image):
            picture.load()  # here, since threads must not share a lazy image's file
            return picture
        if isinstance(picture, np.ndarray):
            if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
                raise OSError(
                    f"it is {picture.dtype} {picture.shape}, not height x width x 3 bytes"
                )
            return Image.fromarray(picture)
        return read_file(os.fspath(picture))
    except OSError as error:
        raise _unreadable(number, picture, error.strerror or error) from error


def _decoded(number: int, picture: Picture) -> Image.Image:
    try:
        return decode(_content(number, picture))
    except UnreadableImage as error:
        raise _unreadable(number, picture, error) from error


def _unreadable(number: int, picture: Picture, cause: object) -> BadInput:
    name = picture if isinstance(picture, str | os.PathLike) else f"Picture {number}"
    return BadInput(f"{name} cannot be read: {cause}. Replace it, or leave it out.")
