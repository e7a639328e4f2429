"""A sample from labels that someone has typed, in a manifest or in a file's name."""

import re
from collections.abc import Callable, Mapping

from reid_core.data.sources.samples import SPLIT_NAMES, Sample, composed

LABELS = ("identity", "camera", "tracklet", "frame", "split")


def labelled_sample(
    path: str, read: Callable[[], bytes], labels: Mapping[str, str], needs_identity: bool
) -> Sample:
    """Raises ValueError with the cause and the fix. Labels other than `frame` stay text."""
    identity, camera, tracklet, frame, split = (
        composed(labels.get(name, "").strip()) or None for name in LABELS
    )
    if split is not None:
        if split.lower() not in SPLIT_NAMES:
            raise ValueError(f"its split is {split!r}. Use train, val, query, gallery or test.")
        split = SPLIT_NAMES[split.lower()]
    if identity is None and needs_identity and split != "gallery":
        raise ValueError(f"{path} has no identity, which only a distractor in `gallery` may lack.")
    whole = re.fullmatch(r"([0-9]{1,18})(\.0{1,2})?", frame or "")
    if frame is not None and not whole:
        raise ValueError(f"its frame is {frame!r}. Write a whole number, in digits alone.")
    return Sample(path, read, identity, split, camera, tracklet, int(whole[1]) if whole else None)
