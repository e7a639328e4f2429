"""What a layout is given, and what it hands back."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from reid_core.config.data import DataSettings
from reid_core.data.images import IMAGE_SUFFIXES
from reid_core.data.sources.files import Files, inside
from reid_core.errors import BadInput

# `test` is divided into queries and gallery by prepare.
SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "query": "query",
    "gallery": "gallery",
    "test": "test",
}


class LeftOut(Exception):
    """Raised by a sample's `read` if it proves to be no picture of anyone. Holds the reason."""


@dataclass(frozen=True, slots=True)
class Sample:
    path: str
    read: Callable[[], bytes]
    identity: str | None  # None is a distractor
    split: str | None = None  # None leaves it to prepare
    camera: str | None = None
    tracklet: str | None = None
    frame: int | None = None
    sequence: str | None = None  # people of one sequence stay on one side of a split


@dataclass
class Listing:
    samples: list[Sample] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)  # by reason
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    used: set[str] = field(default_factory=set)  # the image files that are accounted for above

    def refuse_names_that_are_not_text(self) -> None:
        for sample in self.samples:
            try:
                sample.path.encode()
            except UnicodeEncodeError:
                raise BadInput(f"The name {sample.path!a} is not UTF-8 text. Rename it.") from None


@dataclass(frozen=True)
class Found:
    """One dataset that a layout sees in a source."""

    where: str
    read: Callable[[], Listing]


@dataclass
class Source:
    files: Files
    settings: DataSettings
    needs_identities: bool = True  # training does; a gallery to search does not
    near_misses: list[str] = field(default_factory=list)  # why a layout almost fitted

    @cached_property
    def images(self) -> list[str]:
        return sorted(name for name in self.files if name.lower().endswith(IMAGE_SUFFIXES))

    def named_file(self, setting: str, path: str) -> str:
        """Return the name of the file that a setting gives by its path within the source."""
        if (name := inside("", path)) is None or name not in self.files:
            raise BadInput(
                f"{setting} is {path}, which is no file within {self.settings.source}. "
                "Put it there, so that DVC sees its changes, and give its path from there."
            )
        return name

    def reader(self, name: str, listing: Listing) -> Callable[[], bytes]:
        """Return the reader of a file that a list names. If it is missing, reading it says so."""
        name = name if name in self.files else self._by_composed_name.get(composed(name), name)
        listing.used.add(name)
        return self.files.get(name, missing_file)

    @cached_property
    def _by_composed_name(self) -> dict[str, str]:
        return {composed(name): name for name in self.files}


def composed(text: str) -> str:
    """Return the text with composed accents, since macOS spells é as two characters."""
    return unicodedata.normalize("NFC", text)


def missing_file() -> bytes:
    """Stand in for the reader of a file that a list names and the source lacks."""
    raise FileNotFoundError("it is missing")
