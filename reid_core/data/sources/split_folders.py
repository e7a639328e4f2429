"""What Market-1501, DukeMTMC-reID and VeRi-776 share: three folders of `ID_cCAMERA…` files."""

import re
from collections import defaultdict
from collections.abc import Mapping

from reid_core.data.sources.samples import Listing, Sample, Source

NAME = re.compile(r"(-1|[0-9]+)_c([0-9]+)", re.IGNORECASE)


def find_roots(source: Source, split_folders: Mapping[str, str]) -> list[str]:
    """The prefixes, at whatever depth, under which all the split folders lie."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    for folder in {name.rpartition("/")[0] for name in source.images}:
        parts = folder.split("/")
        for depth, part in enumerate(parts):
            if part in split_folders:
                found["".join(f"{above}/" for above in parts[:depth])].add(part)
    roots = []
    for root, present in sorted(found.items()):
        if missing := [folder for folder in split_folders if folder not in present]:
            if present != {"query"}:  # a name that other layouts use too
                source.near_misses.append(
                    f"It has {root}{min(present)}, but no images in {', '.join(missing)} beside it."
                )
        else:
            roots.append(root)
    return roots


def list_split_folders(source: Source, root: str, split_folders: Mapping[str, str]) -> Listing:
    listing = Listing()
    for name in source.images:
        path = name.removeprefix(root)
        split = split_folders.get(path.partition("/")[0])
        if split is None or not name.startswith(root):
            continue
        read = source.reader(name, listing)
        if labels := NAME.match(path.rpartition("/")[2]):
            listing.samples.append(Sample(path, read, labels[1], split, str(int(labels[2]))))
        else:
            listing.problems.append(
                f"{path} does not start with an identity and a camera, as 0002_c1_03.jpg does. "
                "Rename or remove it."
            )
    return listing
