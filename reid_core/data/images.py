"""The one way from an image file's bytes to pixels, and back."""

import io
import struct
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from reid_core.quotas import core_count

MAX_PIXELS = 50_000_000
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM", "GIF")
# With some that cannot be decoded, so that such files are named instead of passed over.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".pgm", ".ppm", ".gif"),
    *(".heic", ".heif", ".avif", ".jxl"),
)


# Pillow's warnings name no file. What matters of them becomes an UnreadableImage.
warnings.filterwarnings("ignore", module=r"PIL\.")


class UnreadableImage(Exception):
    """Bytes that are no whole picture."""


def decode(content: bytes | Image.Image) -> Image.Image:
    """Return what a viewer shows, in RGB: upright, and on white where it is transparent."""
    try:
        image = content
        if isinstance(image, bytes):
            image = Image.open(io.BytesIO(image), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        image = ImageOps.exif_transpose(image)
        if image.mode == "F":
            raise UnreadableImage(
                "its pixels are floats, of no known range; save it in 8 or 16 bits"
            )
        if image.mode.startswith("I"):  # 16 bits, which Pillow would clip to white
            image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return image.convert("RGB")
    except Image.DecompressionBombError as error:
        raise UnreadableImage(f"it has more than {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        reason = "it is no JPEG, PNG, BMP, WebP, TIFF, PGM or GIF" if content else "it is empty"
        raise UnreadableImage(reason) from error
    except (OSError, ValueError, SyntaxError, TypeError, struct.error) as error:
        raise UnreadableImage(str(error)) from error


def encode_jpeg(image: Image.Image, quality: int, **options: object) -> bytes:
    """Return the image as a JPEG file's bytes. `options` are Pillow's."""
    image.save(jpeg := io.BytesIO(), "JPEG", quality=quality, **options)
    return jpeg.getvalue()


def resized(image: Image.Image, height: int, width: int) -> Image.Image:
    """Return the image stretched to a network's size."""
    return image.resize((width, height), Image.Resampling.BICUBIC)


def decode_resized(
    contents: Sequence[bytes | Image.Image], height: int, width: int, workers: int | None
) -> NDArray[np.uint8]:
    """Return a batch as the network takes it: N x height x width x 3, by bicubic resize."""

    pixels = np.empty((len(contents), height, width, 3), np.uint8)
    threads = max(1, min(worker_count(workers), len(contents)))

    def fill(first: int) -> None:
        for row in range(first, len(contents), threads):
            pixels[row] = np.asarray(resized(decode(contents[row]), height, width))

    with ThreadPoolExecutor(threads) as pool:
        list((pool.map if threads > 1 else map)(fill, range(threads)))
    return pixels


def crop(
    frame: Image.Image, left: float, top: float, right: float, bottom: float
) -> Image.Image | None:
    """Return the part of the box that lies in the frame, if any does."""
    left, right = max(round(left), 0), min(round(right), frame.width)
    top, bottom = max(round(top), 0), min(round(bottom), frame.height)
    return frame.crop((left, top, right, bottom)) if left < right and top < bottom else None


def worker_count(workers: int | None) -> int:
    """Return the number that was asked for, or else one for each core up to 8."""
    return workers or min(core_count(), 8)
