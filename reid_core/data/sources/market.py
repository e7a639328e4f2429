"""The Market-1501 layout (Zheng et al., 2015): three split folders of `ID_cCAMERA…` files."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from reid_core.data.sources.files import Files
from reid_core.data.sources.samples import Listing, Sample
from reid_core.errors import BadInput, bullets

SPLIT_FOLDERS = {"bounding_box_train": "train", "query": "query", "bounding_box_test": "gallery"}
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp")
NAME = re.compile(r"(-1|[0-9]+)_c([0-9]+)", re.IGNORECASE)
JUNK, DISTRACTOR = -1, 0


def list_market(files: Files, source: str) -> Listing:
    images = [name for name in files if name.lower().endswith(IMAGE_SUFFIXES)]
    root = _find_root(images, source)
    samples, misnamed = [], []
    dropped: Counter[str] = Counter()
    for name in sorted(images):
        path = name.removeprefix(root)
        split = SPLIT_FOLDERS.get(path.partition("/")[0])
        if split is None or not name.startswith(root):
            continue
        labels = NAME.match(path.rpartition("/")[2])
        if labels is None or not path.isprintable():
            misnamed.append(ascii(path))
            continue
        person, camera = map(int, labels.groups())
        if person == JUNK:
            dropped["junk (identity -1)"] += 1
        elif person == DISTRACTOR and split == "train":
            dropped["distractor (identity 0000) in training"] += 1
        else:
            identity = None if person == DISTRACTOR else f"{person:04d}"
            samples.append(Sample(path, split, identity, str(camera), files[name]))
    if misnamed:
        raise BadInput(
            f"These images in {source} do not start with an identity and a camera, as "
            f"0002_c1s1_000451_03.jpg does. Rename or remove them:{bullets(misnamed)}"
        )
    return Listing("market1501", samples, dict(dropped))


def _find_root(images: Iterable[str], source: str) -> str:
    """The prefix, at whatever depth, under which all three split folders lie."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    for folder in {name.rpartition("/")[0] for name in images}:
        parts = folder.split("/")
        for depth, part in enumerate(parts):
            if part in SPLIT_FOLDERS:
                found["".join(f"{above}/" for above in parts[:depth])].add(part)
    roots = sorted(root for root, folders in found.items() if folders == set(SPLIT_FOLDERS))
    if len(roots) > 1:
        raise BadInput(
            f"{source} holds {len(roots)} datasets. Set data.source to one of them, "
            f"unpacked if need be:{bullets([root or '.' for root in roots])}"
        )
    if not roots:
        present = max(found.values(), key=len, default=set())
        missing = ", ".join(folder for folder in SPLIT_FOLDERS if folder not in present)
        raise BadInput(
            f"{source} has no images in {missing}. Set data.source to a folder or zip that "
            f"holds the folders {', '.join(SPLIT_FOLDERS)} side by side."
        )
    return roots[0]
