"""One folder for each identity, with or without split folders above them."""

import re
from functools import partial

from reid_core.data.sources.samples import SPLIT_NAMES, Found, Listing, Sample, Source, composed

# Folders with such names hold many people. Read as one, they would give a false score.
NOT_A_PERSON = re.compile(
    rf"{'|'.join(SPLIT_NAMES)}|bounding_box_.*|image_(train|query|test)|gt_bbox|img1"
    r"|cam(era)?[ _-]?\d+",
    re.IGNORECASE,
)


def find(source: Source) -> list[Found]:
    paths = [name.split("/") for name in source.images]
    depth = max(map(len, paths), default=0)
    deepest = [parts for parts in paths if len(parts) == depth]
    has_splits = depth >= 3 and all(parts[-3].lower() in SPLIT_NAMES for parts in deepest)
    levels = 3 if has_splits else 2
    people = {parts[-2] for parts in deepest if depth >= 2}
    # Images beside the top folders are strays; any between the two levels have no clear person.
    if (
        len(people) < 2
        or len({tuple(parts[:-levels]) for parts in deepest}) > 1
        or any(depth - levels + 1 < len(parts) < depth for parts in paths)
    ):
        return []
    if not source.settings.asked_layouts and (
        odd := sorted(filter(NOT_A_PERSON.fullmatch, people))
    ):
        source.near_misses.append(
            f"The folder {odd[0]} does not look like a person. "
            "If it is one, set data.layout to folders."
        )
        return []
    return [Found("/".join(deepest[0][:-levels]), partial(_read, source, deepest, levels))]


def _read(source: Source, paths: list[list[str]], levels: int) -> Listing:
    listing = Listing()
    for parts in paths:
        split = SPLIT_NAMES[parts[-3].lower()] if levels == 3 else None
        read = source.reader("/".join(parts), listing)
        listing.samples.append(Sample("/".join(parts[-levels:]), read, composed(parts[-2]), split))
    return listing
