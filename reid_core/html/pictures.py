"""The dataset's images as the pages show them."""

from collections.abc import Iterable
from dataclasses import dataclass

from PIL import Image

from reid_core.data.dataset import Dataset
from reid_core.data.images import decode, encode_jpeg

THUMBNAIL_SIZE = (64, 128)


@dataclass(frozen=True)
class Picture:
    path: str
    identity: str | None
    camera: str | None
    jpeg: bytes | None


def as_jpeg(image: Image.Image) -> bytes:
    return encode_jpeg(image, 82, optimize=True)


def thumbnail(content: bytes | Image.Image) -> bytes:
    return as_jpeg(decode(content).resize(THUMBNAIL_SIZE))


@dataclass(frozen=True)
class Album:
    """Every picture on a page comes through here, so that one without images has none."""

    dataset: Dataset
    with_images: bool

    def pictures(self, split: str, rows: Iterable[int]) -> dict[int, Picture]:
        wanted = sorted(set(rows))
        labels = self.dataset.labels(split).select(["path", "identity", "camera"])
        contents = self.dataset.images(split, wanted) if self.with_images else {}
        thumbnails = {row: thumbnail(content) for row, content in contents.items()}
        return {
            row: Picture(**labels.slice(row, 1).to_pylist()[0], jpeg=thumbnails.get(row))
            for row in wanted
        }
