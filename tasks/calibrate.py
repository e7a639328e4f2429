"""calibrate: how alike strangers look to the model, from the validation people alone."""

import numpy as np

from reid_core.data.protocol import label_codes
from reid_core.evaluation.calibration import FILE_NAME, Calibration
from reid_core.evaluation.calibration_fit import choose_images, fit
from reid_core.features.reader import FeatureReader
from reid_core.progress import say
from reid_core.retrieval.distances import Points
from tasks.stage import paths
from tasks.stage.runner import Stage, main


def calibration_of(features: FeatureReader) -> Calibration:
    """Fit a calibration on the validation rows, or return an empty one if there are none."""
    model, held_out = features.made_from["model"], np.flatnonzero(features.is_in("val"))
    people = label_codes(features.labels["identity"].take(held_out))
    if people.max(initial=0) < 1:
        return Calibration(model)
    chosen = choose_images(people)
    points = Points(len(chosen), features.width(), len(chosen))
    features.read_vectors(held_out[chosen], lambda rows, vectors: points.fill(rows, vectors, True))
    return fit(points, people[chosen], model)


def calibrate(stage: Stage) -> None:
    """Write the calibration."""
    calibration = calibration_of(FeatureReader(paths.FEATURES))
    folder = stage.output(paths.CALIBRATION)
    folder.mkdir()
    (folder / FILE_NAME).write_text(calibration.encode(), encoding="utf-8")
    if calibration.people:
        say(f"Calibrated on {calibration.images:,} images of {calibration.people:,} people")
    else:
        say("No people are held out (data.val_fraction), so searches will give no verdicts.")


if __name__ == "__main__":
    main("calibrate", calibrate)
