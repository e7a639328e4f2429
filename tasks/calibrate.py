"""calibrate: how alike strangers look to the model, from the validation people alone."""

import numpy as np

from reid_core.calibration.fitting import choose_images, fit
from reid_core.calibration.thresholds import FILE_NAME, Calibration
from reid_core.data.feature_files import FeatureFiles
from reid_core.data.label_columns import label_codes
from reid_core.progress import say
from reid_core.retrieval.distances import Points
from tasks.stage import paths
from tasks.stage.runner import Stage, main


def calibration_of(features: FeatureFiles) -> Calibration:
    model, held_out = features.made_from()["model"], np.flatnonzero(features.is_in("val"))
    people = label_codes(features.labels["identity"].take(held_out))
    if people.max(initial=0) < 1:
        return Calibration(model)
    chosen = choose_images(people)
    points = Points(len(chosen), features.width(), len(chosen))
    features.read_vectors(held_out[chosen], lambda rows, own: points.fill(rows, own, True))
    return fit(points, people[chosen], model)


def calibrate(stage: Stage) -> None:
    calibration = calibration_of(FeatureFiles(paths.FEATURES))
    folder = stage.output(paths.CALIBRATION)
    folder.mkdir()
    (folder / FILE_NAME).write_text(calibration.encode(), encoding="utf-8")
    if calibration.people:
        say(f"Calibrated on {calibration.images:,} images of {calibration.people:,} people")
    else:
        say("No people are held out (data.val_fraction), so searches will give no verdicts.")


if __name__ == "__main__":
    main("calibrate", calibrate)
