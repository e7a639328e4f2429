"""What every kind of source hands to prepare."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Sample:
    path: str
    split: str
    identity: str | None  # None is a distractor
    camera: str | None
    read: Callable[[], bytes]


@dataclass(frozen=True)
class Listing:
    layout: str
    samples: list[Sample]
    dropped: dict[str, int] = field(default_factory=dict)  # images left out, by reason
