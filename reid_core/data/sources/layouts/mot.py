"""Tracks in the MOTChallenge format: numbered frames, and a text file with a box on each line.

A line is `frame, track, left, top, width, height`, then optionally a flag or confidence (0 means
ignore), a class and a visibility. In a line of ten, the last three are world coordinates instead.
"""

import io
import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

from PIL import Image

from reid_core.config.data import DataSettings
from reid_core.data.images import crop, decode
from reid_core.data.sources.files import read_text
from reid_core.data.sources.samples import Found, LeftOut, Listing, Sample, Source

FRAME_FOLDERS = ("img1", "img", "images", "frames")
FRAME_NUMBER = re.compile(r"([0-9]+)\.\w+$")
SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
FIRST_LINE = re.compile(
    rb"\W*(?:[A-Za-z][^\n]*\n)?\d+(\.0*)?[,; \t]+-?\d+(\.0*)?([,; \t]+-?[\d.]+){4}"
)
# MOT17 ships each sequence three times, with another detector's boxes.
DETECTOR = re.compile(r"-(DPM|FRCNN|SDP)$")
FRAMES_KEPT_DECODED = 16


@dataclass(frozen=True)
class Sequence:
    folder: str
    frames: list[str]
    box_files: list[str]


def find(source: Source) -> list[Found]:
    frames: defaultdict[str, list[str]] = defaultdict(list)
    for name in source.images:
        if FRAME_NUMBER.search(name):
            frames[posixpath.dirname(name)].append(name)
    beside, named = defaultdict(list), defaultdict(list)
    for name in sorted(source.files):
        if name.lower().endswith(".txt"):
            beside[posixpath.dirname(name)].append(name)
            named[posixpath.basename(name)[:-4]].append(name)
    sequences = []
    for holder, names in frames.items():
        parent, own = posixpath.split(holder)
        folder = parent if own in FRAME_FOLDERS else holder
        for candidates in (
            beside[posixpath.join(folder, "gt")],
            beside[folder],
            named[posixpath.basename(folder)],
        ):
            if box_files := [name for name in candidates if _holds_boxes(source, name)]:
                truth = [name for name in box_files if posixpath.basename(name) == "gt.txt"]
                sequences.append(Sequence(folder, names, truth or box_files))
                break
    if not sequences:
        return []
    where = f"{len(sequences)} sequences, such as {sequences[0].box_files[0]}"
    return [Found(where, partial(_read, source, sequences))]


def _holds_boxes(source: Source, name: str) -> bool:
    own = posixpath.basename(name)
    try:
        return own == "gt.txt" or (
            own != "det.txt" and bool(FIRST_LINE.match(source.files[name]()))
        )
    except OSError:
        return False


def _read(source: Source, sequences: list[Sequence]) -> Listing:
    listing, taken = Listing(), set()
    picture = lru_cache(FRAMES_KEPT_DECODED)(lambda read: decode(read()))
    own_names = [posixpath.basename(sequence.folder) for sequence in sequences]
    for sequence, own in zip(sequences, own_names, strict=True):
        listing.used.update(sequence.frames)
        # Not its whole path, or moving the dataset would split it anew.
        name = DETECTOR.sub("", own if own_names.count(own) == 1 else sequence.folder)
        if name in taken:
            listing.dropped["frames of a sequence that is there already"] += len(sequence.frames)
        elif len(sequence.box_files) > 1:
            files = ", ".join(sequence.box_files[:3])
            listing.problems.append(f"A sequence has several files of boxes ({files}). Keep one.")
        else:
            _add_boxes(source, sequence, name or "sequence", picture, listing)
        taken.add(name)
    return listing


def _add_boxes(
    source: Source,
    sequence: Sequence,
    name: str,
    picture: Callable[[Callable[[], bytes]], Image.Image],
    listing: Listing,
) -> None:
    boxes = _read_boxes(source, sequence.box_files[0], listing.problems)
    files = {int(FRAME_NUMBER.findall(file)[0]): file for file in sequence.frames}
    if len(files) < len(sequence.frames):
        listing.problems.append(f"Two frames of {name} have the same number. Remove the copies.")
    # The format counts frames from 1, and some tools name the first file 0.
    shift = 1 if 0 in files and all(box[0] for box in boxes) else 0
    for box in boxes:
        frame, track = int(box[0]), int(box[1])
        if reason := _why_left_out(box, source.settings):
            listing.dropped[reason] += 1
            continue
        read = source.reader(files.get(frame - shift, f"{name}/{frame}"), listing)
        person = f"{name}/{track}"
        cut = partial(_crop, picture, read, box[2:6])
        path = f"{name}/frame{frame:06d}-track{track}"
        listing.samples.append(Sample(path, cut, person, None, None, person, frame, name))


def _read_boxes(source: Source, file: str, problems: list[str]) -> list[list[float]]:
    boxes: dict[tuple[float, float], list[float]] = {}
    for number, line in enumerate(read_text(source.files, file).splitlines(), 1):
        line = line.replace('"', "").strip(" \t,;")
        if not line or (number == 1 and "frame" in line.lower()):
            continue
        try:
            box = [float(cell) for cell in SEPARATOR.split(line)]
        except ValueError:
            box = []
        if not 6 <= len(box) <= 10 or not all(map(math.isfinite, box)) or box[0] % 1 or box[1] % 1:
            problems.append(
                f"{file}, line {number}, does not start with frame, track, left, top, width and "
                "height, as six to ten numbers with a point for decimals. Correct it."
            )
        elif boxes.setdefault((box[0], box[1] if box[1] >= 0 else -number), box) != box:
            problems.append(f"{file}, line {number}, gives a track a second box in one frame.")
    return list(boxes.values())


def _why_left_out(box: list[float], settings: DataSettings) -> str | None:
    frame, track, _, _, _, _, *more = box
    flag, kind, visibility = [*(more[:1] if len(box) == 10 else more), -1, -1, -1][:3]
    if track < 0:
        return "boxes without a track"
    if flag == 0:
        return "boxes marked to be ignored"
    if kind >= 0 and kind not in settings.classes:
        return f"boxes of class {kind:g}, which is not in data.classes"
    if 0 <= visibility < settings.min_visibility:
        return "boxes below data.min_visibility"
    return (
        "boxes between every data.frame_step frames" if (frame - 1) % settings.frame_step else None
    )


def _crop(
    picture: Callable[[Callable[[], bytes]], Image.Image],
    read: Callable[[], bytes],
    box: list[float],
) -> bytes:
    x, y, width, height = box
    if (person := crop(picture(read), x, y, x + width, y + height)) is None:
        raise LeftOut("boxes outside their frame")
    jpeg = io.BytesIO()
    person.save(jpeg, "JPEG", quality=95, subsampling=0)
    return jpeg.getvalue()
