"""The one way from an image file's bytes to pixels."""

import io
import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

MAX_PIXELS = 50_000_000

Item = TypeVar("Item")
Result = TypeVar("Result")

# MAX_PIXELS is the stricter limit, and its message is the one to read.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class UnreadableImage(Exception):
    """Bytes that are no whole picture."""


def decode(content: bytes) -> Image.Image:
    """The picture upright and in RGB."""
    try:
        image = Image.open(io.BytesIO(content), formats=["JPEG", "PNG", "BMP", "WEBP"])
        if image.width * image.height > MAX_PIXELS:
            raise UnreadableImage(f"it has more than {MAX_PIXELS:,} pixels")
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I;16"):  # Pillow would clip it to white
            return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGB")
        return image.convert("RGB")
    except UnidentifiedImageError as error:
        reason = "it is no JPEG, PNG, BMP or WebP picture" if content else "it is empty"
        raise UnreadableImage(reason) from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UnreadableImage(str(error)) from error


def decode_resized(
    contents: Sequence[bytes], height: int, width: int, workers: int | None
) -> NDArray[np.uint8]:
    """A batch as the network takes it: N x height x width x 3, by bicubic resize."""

    def pixels(content: bytes) -> NDArray[np.uint8]:
        return np.asarray(decode(content).resize((width, height), Image.Resampling.BICUBIC))

    return np.stack(map_in_threads(pixels, contents, workers))


def map_in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], workers: int | None
) -> list[Result]:
    """Pillow frees the interpreter lock. Each thread takes one run of items, as crops are small."""
    workers = workers or min(os.cpu_count() or 1, 8)
    size = max(1, -(-len(items) // workers))
    runs = [items[start : start + size] for start in range(0, len(items), size)]
    with ThreadPoolExecutor(workers) as pool:
        return [out for run in pool.map(lambda run: list(map(function, run)), runs) for out in run]
