"""`reid calibrate`."""

from typing import Annotated

from typer import Argument

from reid_cli.console import Assignments
from reid_cli.model_choice import ModelPath, Pixels, Size, load_model
from reid_cli.workspace import params_for_source, workspace_params
from reid_core.inference.results import DEFAULT_RATE
from reid_core.terminal import show
from tasks.stage import paths

TYPICAL_CROPS = 8


def calibrate(
    source: Annotated[str, Argument(help="People or tracks that the model was not trained on.")],
    model: ModelPath = None,
    assignments: Assignments = None,
    pixels: Pixels = None,
    size: Size = None,
) -> None:
    """Let any model say match or unknown, from labelled people or from tracks."""
    import numpy as np

    from reid_core.config.overrides import parse_overrides
    from reid_core.data.images import worker_count
    from reid_core.data.sources.location import check_source
    from reid_core.evaluation.calibration import calibration_place
    from reid_core.inference.calibrating import (
        calibrate_on,
        check_calibration_output,
        save_calibration,
        training_hashes,
    )
    from reid_core.inference.reading import check_reading_settings

    check_reading_settings(key.removeprefix("data.") for key in parse_overrides(assignments or []))
    params, data = params_for_source(source, assignments or [])
    check_source(data.source)
    loaded = load_model(model, None, pixels=pixels, size=size)
    check_calibration_output(file := calibration_place(loaded.path))
    workspace = workspace_params()[0]
    trained_on = training_hashes(loaded, workspace / paths.MODEL, workspace / paths.DATASET)
    calibration = calibrate_on(loaded, data, worker_count(params["runtime"]["workers"]), trained_on)
    save_calibration(file, calibration)
    show(f"Calibrated on {calibration.images:,} crops. Keep {file} beside the model.")
    supported = [
        people
        for people in (10**power for power in range(7))
        if calibration.threshold(DEFAULT_RATE, np.full(people, TYPICAL_CROPS)).similarity
        is not None
    ]
    rate = f"a false-match rate of {DEFAULT_RATE:g}"
    if supported:
        print(f"It supports {rate} among {supported[-1]:,} people of {TYPICAL_CROPS} crops each.")
    else:
        print(f"It has too few strangers to support {rate}. Add people or footage.")
