"""What lies on both sides of a split, and would make a score false."""

from itertools import combinations

import pyarrow as pa

SIDES = {"train": ("train",), "val": ("val",), "test": ("query", "gallery")}


def find_leaks(splits: dict[str, pa.Table]) -> list[str]:
    sides = {side: pa.concat_tables(splits[name] for name in own) for side, own in SIDES.items()}
    people = {side: set(table["identity"].drop_null().to_pylist()) for side, table in sides.items()}
    files = {
        side: dict(zip(table["content_hash"].to_pylist(), table["path"].to_pylist(), strict=True))
        for side, table in sides.items()
    }
    leaks = []
    for one, other in combinations(sides, 2):
        if shared := sorted(people[one] & people[other]):
            leaks.append(
                f"{len(shared):,} identities are in both {one} and {other}: {_some(shared)}"
            )
        hashes = files[one].keys() & files[other].keys()
        if twins := sorted(f"{files[one][own]} = {files[other][own]}" for own in hashes):
            leaks.append(
                f"{len(twins):,} images have the same bytes in {one} and {other}: {_some(twins)}"
            )
    return leaks


def _some(items: list[str], most: int = 10) -> str:
    return ", ".join(items[:most]) + (", …" if len(items) > most else "")
