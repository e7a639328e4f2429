"""Splitting a source into shards, and declaring their folder whole once all are embedded.

A shard is named by a hash of all that decides its part: the model, the settings, and each crop's
path, labels and version. So a part that exists is right, and is never made again.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

from reid_core.config.data import DataSettings
from reid_core.data.label_columns import NAME_COLUMNS, clashing_spellings
from reid_core.data.sources.files import File
from reid_core.data.sources.location import absolute, is_s3
from reid_core.data.sources.samples import missing_file
from reid_core.data.sources.shared_folders import fetch_bytes, shared_folder, store_text
from reid_core.errors import BadInput, Unavailable, refuse_any
from reid_core.features.sharded import PLAN, SHARDS_FORMAT, WHOLE
from reid_core.inference.crops import open_crops
from reid_core.inference.model import Model
from reid_core.inference.onnx_runner import graph_files
from reid_core.inference.reading import EmbedRequest, source_name, would_lose
from reid_core.inference.shards.work import LABELS, order_name, part_name
from reid_core.progress import say
from reid_core.storage.formats import MODEL_FILES, value_fingerprint
from reid_core.storage.outputs import check_outside_stages, writing

ROOM_TO_GROW = 1.5
OURS = re.compile(r"part-[0-9a-f]{32}\.parquet|_work-.*")


@dataclass(frozen=True)
class Shards:
    out: str
    names: list[str]  # in the order of their crops' paths
    to_embed: list[str]

    def finish(self) -> None:
        """Declare the folder whole, and delete its outdated parts and its orders."""
        folder, parts = shared_folder(self.out), list(map(part_name, self.names))
        if not (present := folder.names()).issuperset(parts):
            raise Unavailable(f"Parts of {self.out} went missing meanwhile. Run this again.")
        store_text(folder, WHOLE, SHARDS_FORMAT.encode({"parts": parts}))
        for name in filter(OURS.fullmatch, present.difference(parts)):
            folder.delete(name)


def plan_shards(
    request: EmbedRequest, out: str, model: Model, model_options: Mapping[str, Any], size: int
) -> Shards:
    """Write an order for each shard that `out` lacks. `model_options` are for `Model`."""
    out = _checked_output(out, request.source)
    folder = shared_folder(out)
    with writing(Path(out)):
        if (present := folder.names()) and PLAN not in present:
            raise BadInput(f"{out} holds other files. Name an empty folder, or a new one.")
        plan = SHARDS_FORMAT.decode(fetch_bytes(folder, PLAN), Path(out, PLAN)) if present else {}
        settings, labelled = request.resolve(plan.get("images"))
        images = {"data": settings.model_dump(), "labelled": labelled}
        earlier = source_name(plan.get("images", images)["data"])
        if earlier != source_name(settings.model_dump()) and not request.replace:
            raise would_lose(out, f"its crops from {earlier}")
        crops = _list_crops(settings, labelled)
        groups = split_into_shards(crops, plan.get("starts", []), size)
        starts = [group[0][0] for group in groups[1:]]
        store_text(folder, PLAN, SHARDS_FORMAT.encode({"images": images, "starts": starts}))
        common: dict[str, Any] = {"images": images, "model_options": dict(model_options)}
        names = [value_fingerprint([model.info.fingerprint, common, one])[:32] for one in groups]
        missing = {
            name: group
            for name, group in zip(names, groups, strict=True)
            if part_name(name) not in present
        }
        files = _model_files(model) if missing else {}
        stored = {
            name: f"_work-{model.info.fingerprint[:16]}-{file.name}" for name, file in files.items()
        }
        for name, file in files.items():
            if stored[name] not in present:
                folder.store(file, stored[name])
        common |= {
            "model": "model" if model.path.is_dir() else model.path.name,
            "model_files": stored,
        }
        for name, group in missing.items():
            store_text(folder, order_name(name), SHARDS_FORMAT.encode(common | {"crops": group}))
    return Shards(out, names, list(missing))


def split_into_shards(
    crops: Sequence[list[Any]], starts: Sequence[str], size: int
) -> list[Sequence[list[Any]]]:
    """Split crops that are sorted by path into runs of about `size`.

    The earlier `starts` stay, so that a new or a deleted crop changes only its own shard.
    """
    shards: list[Sequence[list[Any]]] = []
    for _, members in groupby(crops, lambda crop: bisect_right(starts, crop[0])):
        run = list(members)
        pieces = 1 if len(run) <= ROOM_TO_GROW * size else math.ceil(len(run) / size)
        edges = [len(run) * piece // pieces for piece in range(pieces + 1)]
        shards += [run[start:stop] for start, stop in pairwise(edges)]
    return shards


def _checked_output(out: str, source: str) -> str:
    if not is_s3(out):
        check_outside_stages(Path(out))
    out = absolute(out)
    if f"{out}/".startswith(f"{source.rstrip('/')}/"):
        raise BadInput(f"{out} lies within the source. Name a folder outside it.")
    return out.rstrip("/")


def _list_crops(settings: DataSettings, labelled: bool) -> list[list[Any]]:
    """Return each crop's path, version and labels, sorted by path. No picture is read."""
    with open_crops(settings, labelled) as (layout, listing):
        problems = list(listing.problems)
        for column in NAME_COLUMNS:
            labels = {getattr(sample, column) for sample in listing.samples} - {None}
            problems += clashing_spellings(column, sorted(labels))
        crops = []
        for sample in sorted(listing.samples, key=lambda one: (one.path, one.split or "")):
            if isinstance(sample.read, File) and sample.read.version:
                labelled_as = (getattr(sample, name) for name in LABELS)
                crops.append([sample.path, sample.read.version(), *labelled_as])
            elif sample.read is not missing_file:
                raise BadInput(
                    f"Workers take crops that are files in a folder or on S3, and {sample.path} "
                    "is in a zip, a video or a frame. Unpack the crops, or embed without a pool."
                )
            elif settings.skip_unreadable:
                say(f"Skipped, as {sample.path} is missing")
            else:
                problems.append(f"{sample.path} is missing. Add it, or set data.skip_unreadable.")
    if not (crops or problems):
        problems.append("It has no crop.")
    refuse_any(problems, settings.source)
    say(f"Layout: {layout}; {len(crops):,} crops")
    return crops


def _model_files(model: Model) -> dict[str, Path]:
    """Return each of the model's files, by the path at which a worker needs it."""
    if model.path.is_dir():
        return {f"model/{name}": model.path / name for name in MODEL_FILES}
    return {file.name: file for file in graph_files(model.path)}
