"""A tiny dataset in Market-1501's layout."""

import io

import numpy as np
from PIL import Image


def jpeg(seed, size=(16, 32)):
    pixels = np.random.default_rng(seed).integers(0, 256, (4, 2, 3), np.uint8)
    content = io.BytesIO()
    Image.fromarray(pixels).resize(size).save(content, "JPEG")
    return content.getvalue()


def write_market(root):
    """Train: 32 images of 8 people. Query: 4 people. Gallery: 3 each, 2 distractors, 1 junk."""
    shots = [("bounding_box_train", f"{p:04d}", c) for p in range(1, 9) for c in (1, 1, 2, 3)]
    shots += [("query", f"{p:04d}", 1) for p in range(11, 15)]
    shots += [("bounding_box_test", f"{p:04d}", c) for p in range(11, 15) for c in (1, 2, 3)]
    shots += [("bounding_box_test", person, 2) for person in ("0000", "0000", "-1")]
    for number, (folder, person, camera) in enumerate(shots):
        path = root / folder / f"{person}_c{camera}s1_{number:06d}_00.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(jpeg(number))
    return root
