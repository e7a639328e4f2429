"""validate: check all of params.yaml, and pin the code, before DVC deletes any stage's outputs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reid_core.config.model import ModelSettings
from reid_core.config.params import Params, check_input_paths, complete_params
from reid_core.config.recipes import is_a_recipes_backbone
from reid_core.config.train import TrainSettings
from reid_core.data.sources.location import check_dvc_can_list, check_source, is_s3
from reid_core.errors import BadInput, exit_on_known_errors
from reid_core.storage.yaml_file import read_yaml
from tasks.stage import paths
from tasks.stage.code import Code
from tasks.stage.dvc_files import locked_stages, prepared_source
from tasks.stage.pin import CODE_ROOT, hold_pin_to, pinned_stages


def checked_params(values: Mapping[str, Any], workspace: Path) -> Params:
    """Return the complete params, if no stage would refuse them whatever the data."""
    params = complete_params(values)
    check_input_paths(params, workspace)
    model, train = ModelSettings(**params["model"]), TrainSettings(**params["train"])
    # Loading torch takes seconds, so it is asked only about what no recipe has shown to work.
    if not is_a_recipes_backbone(model, train):
        from reid_core.models.backbone import Backbone, WithoutRandomWeights
        from reid_core.models.pretrained import pretrained_normalization
        from reid_core.training.optimizer import check_layer_decay

        with WithoutRandomWeights():  # no check depends on a weight's value
            check_layer_decay(Backbone(model, None), train.layer_decay)
            _check_start_size(model, train)
        if model.pretrained:
            pretrained_normalization(model.backbone)
    if train.optimizer not in ("adam", "adamw", "sgd"):
        from reid_core.training.optimizer import check_optimizer

        check_optimizer(train.optimizer)
    return params


def _check_start_size(model: ModelSettings, train: TrainSettings) -> None:
    from reid_core.models.backbone import Backbone

    height, width = train.start_size(model.height, model.width)
    try:
        if train.start_scale < 1:
            Backbone(model.model_copy(update={"height": height, "width": width}), None)
    except BadInput as error:
        raise BadInput(
            f"train.start_scale gives images of {height}x{width}, which {model.backbone} cannot "
            "take. Change it, or set it to 1."
        ) from error


def validate() -> None:
    """Refuse what a later stage would, and bring the pin up to date in a checkout."""
    params = checked_params(read_yaml(paths.PARAMS), Path())
    source, weights = params["data"]["source"], params["model"]["init_from"]
    # DVC may pull what it tracks, or the dataset that was prepared from a source elsewhere.
    if not (Path(weights).exists() or Path(f"{weights}.dvc").exists()):
        raise BadInput(f"model.init_from is {weights}, which does not exist. Correct it.")
    check_dvc_can_list(source)
    was_prepared = source == prepared_source(locked_stages(Path()))
    if not (is_s3(source) or was_prepared or Path(f"{source}.dvc").exists()):
        check_source(source)
    hold_pin_to(Code.in_folder(CODE_ROOT), pinned_stages(read_yaml(paths.PIPELINE)["stages"]))


if __name__ == "__main__":
    with exit_on_known_errors():
        validate()
