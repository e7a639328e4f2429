"""A few drawn people, on which to try a model."""

import numpy as np

from reid_core.data.images import decode_resized
from reid_core.data.sources.drawing import Camera, Person, photograph
from reid_core.inference.runner import Pixels


def sample_crops(count: int, height: int, width: int) -> Pixels:
    rng = np.random.default_rng(0)
    shots = [photograph(Person.random(rng), Camera.random(rng), [n]) for n in range(count)]
    return decode_resized(shots, height, width, workers=1)
