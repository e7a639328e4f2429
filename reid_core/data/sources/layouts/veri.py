"""VeRi-776 (Liu et al., 2016)."""

from functools import partial

from reid_core.data.sources.samples import Found, Source
from reid_core.data.sources.split_folders import find_roots, list_split_folders

FOLDERS = {"image_train": "train", "image_query": "query", "image_test": "gallery"}


def find(source: Source) -> list[Found]:
    return [
        Found(root, partial(list_split_folders, source, root, FOLDERS))
        for root in find_roots(source, FOLDERS)
    ]
