"""An ONNX file, ours or another toolkit's, run by ONNX Runtime on the CPU."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from reid_core.data.images import MEAN, STD
from reid_core.errors import BadInput
from reid_core.inference.runner import Facts, PixelRange, Pixels, Vectors
from reid_core.inference.sample_crops import sample_crops
from reid_core.machine import core_count
from reid_core.onnx_runtime import open_session
from reid_core.storage.fingerprints import file_fingerprint, value_fingerprint
from reid_core.storage.formats import Format

ONNX_FORMAT = Format("onnx", 1)
STAMP_KEY, CALIBRATION_KEY = "reid", "reid.calibration"
USUAL_SIZE = (256, 128)
PROBES = 6
BLIND_RATIO = 2  # of the spreads; about 1 or less for a graph that takes normalised crops
TYPES = {"tensor(uint8)": np.uint8, "tensor(float)": np.float32, "tensor(float16)": np.float16}


class OnnxRunner:
    def __init__(self, file: Path, pixels: PixelRange | None, size: tuple[int, int] | None) -> None:
        """`pixels` and `size` say how to feed another toolkit's graph, where it does not."""
        self._file = file
        try:
            self._session = open_session(str(file), core_count())
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise BadInput(
                f"{file} is no ONNX model that loads ({error}). Export it again."
            ) from error
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        inputs = self._session.get_inputs()
        shape = [n if isinstance(n, int) and n > 0 else None for own in inputs for n in own.shape]
        if (
            len(inputs) != 1
            or len(shape) != 4
            or inputs[0].type not in TYPES
            or 3 not in shape[1::2]
        ):
            taken = ", ".join(f"{own.type} {own.shape}" for own in inputs)
            raise self._refusal(f"takes {taken}, not one batch of RGB images")
        self._input, self._type, self._fixed_batch = inputs[0].name, TYPES[inputs[0].type], shape[0]
        self._channels_first = shape[1] == 3
        own_size = shape[2:] if self._channels_first else shape[1:3]
        height, width = (
            own or given for own, given in zip(own_size, size or USUAL_SIZE, strict=True)
        )
        is_ours = STAMP_KEY in self.metadata
        natural: PixelRange = "0-255" if self._type is np.uint8 else "imagenet"
        self._pixels = pixels or natural
        if size and size != (height, width):
            raise BadInput(f"{file} takes only crops of {height}x{width}. Leave the size out.")
        if (is_ours or self._type is np.uint8) and self._pixels != natural:
            raise BadInput(f"{file} takes only {natural} pixels. Leave their range out.")
        if is_ours:
            stamp = ONNX_FORMAT.decode(self.metadata[STAMP_KEY].encode(), file)
            self.facts = Facts(stamp.get("model", ""), height, width, "float32")
        else:
            if pixels is None and natural == "imagenet":
                self._choose_pixels(sample_crops(PROBES, height, width))
            feeding = {"pixels": self._pixels, "size": [height, width]}
            # Large models keep their weights in a file beside the graph.
            names = (file.name, f"{file.name}.data", f"{file.name}_data", f"{file.stem}.data")
            parts = [file_fingerprint(own) for own in map(file.with_name, names) if own.exists()]
            fingerprint = value_fingerprint([parts, feeding])
            self.facts = Facts(fingerprint, height, width, "float32", feeding)

    def run(self, batches: Iterable[Pixels]) -> Vectors:
        found = []
        for pixels in batches:
            step = self._fixed_batch or len(pixels)
            for start in range(0, len(pixels), step):
                part = pixels[start : start + step]
                found.append(self._describe(np.resize(part, (step, *part.shape[1:])))[: len(part)])
        vectors = np.concatenate(found, dtype=np.float32)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not (np.isfinite(lengths) & (lengths > 0)).all():
            raise self._refusal("gives vectors that are zero or not finite")
        return np.asarray(vectors / lengths)

    def _choose_pixels(self, crops: Pixels) -> None:
        """A graph that normalises for itself, as fast-reid's do, sees normalised crops as black."""
        spreads = {}
        for pixels in ("0-255", "imagenet"):
            self._pixels = pixels
            with suppress(BadInput):  # the wrong range may overflow; a real fault shows later
                spreads[self._pixels] = self.run([crops]).var(axis=0).sum()
        if spreads.get("0-255", 0) > BLIND_RATIO * spreads.get("imagenet", 0):
            self._pixels = "0-255"

    def _describe(self, pixels: Pixels) -> Any:
        images: Any = pixels
        if self._pixels != "0-255":
            images = pixels / np.float32(255)
        if self._pixels == "imagenet":
            images = (images - np.array(MEAN, np.float32)) / np.array(STD, np.float32)
        images = images.transpose(0, 3, 1, 2) if self._channels_first else images
        try:
            output = self._session.run(
                None, {self._input: np.ascontiguousarray(images, self._type)}
            )[0]
        except Exception as error:
            raise self._refusal(
                f"fails on {len(pixels)} crops of {pixels.shape[1]}x{pixels.shape[2]} ({error})"
            ) from error
        shape = np.shape(output)
        if shape[:1] != (len(pixels),) or sum(extent > 1 for extent in shape[1:]) != 1:
            raise self._refusal(
                f"gives {list(shape)} for {len(pixels)} crops, not a vector for each"
            )
        return output.reshape(len(pixels), -1)

    def _refusal(self, cause: str) -> BadInput:
        return BadInput(f"{self._file} {cause}. Name a re-identification model.")
