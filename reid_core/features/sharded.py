"""A folder of features that many workers write, a part each.

`_plan.json` is written first, and `_whole.json` last. Readers take only the parts that the latter
names, so they see the last whole state, or are refused.
"""

from pathlib import Path

from reid_core.data.sources.location import is_s3
from reid_core.data.sources.shared_folders import fetch_bytes, shared_folder
from reid_core.errors import BadInput
from reid_core.progress import Progress
from reid_core.storage.atomic import atomically, exclusively, write_atomically
from reid_core.storage.formats import Format, value_fingerprint
from reid_core.storage.user_cache import user_cache

SHARDS_FORMAT = Format("shards", 1)
PLAN, WHOLE = "_plan.json", "_whole.json"


def whole_parts(folder: Path) -> list[Path] | None:
    """Return the folder's parts in order, or None if no workers wrote it."""
    if (folder / WHOLE).exists():
        return [folder / name for name in _part_names((folder / WHOLE).read_bytes(), folder)]
    if (folder / PLAN).exists():
        raise _unfinished(folder)
    return None


def local_features(address: str) -> Path:
    """Return the features at a path, or a cached copy of those that workers wrote to S3."""
    if not is_s3(address):
        return Path(address)
    remote, folder = shared_folder(address), user_cache("features") / value_fingerprint(address)
    if WHOLE not in (names := remote.names()):
        if PLAN in names:
            raise _unfinished(address)
        raise BadInput(
            f"{address} is no folder that `reid embed --pool` wrote. Correct the address, or copy "
            "the features here."
        )
    with exclusively(folder.with_suffix(".lock"), f"downloading {address}"):
        parts = _part_names(listing := fetch_bytes(remote, WHOLE), folder)
        missing = [name for name in parts if not (folder / name).exists()]  # no part ever changes
        with Progress("download", len(missing), "parts") as progress:
            for name in missing:
                with atomically(folder / name) as partial:
                    remote.fetch(name, partial)
                progress.advance(1)
        write_atomically(folder / WHOLE, listing)
        for outdated in {file.name for file in folder.iterdir()} - {WHOLE, *parts}:
            (folder / outdated).unlink()
    return folder


def _part_names(listing: bytes, folder: Path) -> list[str]:
    return [Path(name).name for name in SHARDS_FORMAT.decode(listing, folder / WHOLE)["parts"]]


def _unfinished(place: object) -> BadInput:
    return BadInput(
        f"{place} is unfinished. Let the run that writes it end, or start that run again."
    )
