"""Market-1501 (Zheng et al., 2015) and DukeMTMC-reID. Identity -1 is junk, and 0 a distractor."""

from dataclasses import replace
from functools import partial

from reid_core.data.sources.samples import Found, Listing, Source
from reid_core.data.sources.split_folders import find_roots, list_split_folders

FOLDERS = {"bounding_box_train": "train", "query": "query", "bounding_box_test": "gallery"}
JUNK, DISTRACTOR = -1, 0


def find(source: Source) -> list[Found]:
    return [Found(root, partial(_read, source, root)) for root in find_roots(source, FOLDERS)]


def _read(source: Source, root: str) -> Listing:
    listing = list_split_folders(source, root, FOLDERS)
    named, listing.samples = listing.samples, []
    for sample in named:
        number = int(sample.identity or 0)
        if number == JUNK:
            listing.dropped["junk images (identity -1)"] += 1
        elif number != DISTRACTOR:
            listing.samples.append(sample)
        elif sample.split == "train":
            listing.dropped["distractors (identity 0) in training"] += 1
        else:
            listing.samples.append(replace(sample, identity=None))
    return listing
