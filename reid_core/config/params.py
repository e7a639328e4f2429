"""All of params.yaml at once. A stage that imported this would depend on every section."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from reid_core.config.data import DataSettings
from reid_core.config.evaluation import EvaluateSettings, ReportSettings, RerankSettings
from reid_core.config.extract import ExtractSettings
from reid_core.config.loss import LossSettings
from reid_core.config.model import NO_LOCAL_WEIGHTS, ModelSettings
from reid_core.config.runtime import RuntimeSettings
from reid_core.config.section import Section, nearest
from reid_core.config.train import TrainSettings
from reid_core.errors import BadInput
from reid_core.storage.atomic import atomically
from reid_core.storage.outputs import stage_outputs
from reid_core.storage.yaml_file import read_yaml

Params = dict[str, dict[str, Any]]

SETTINGS: dict[str, type[Section]] = {
    "data": DataSettings,
    "model": ModelSettings,
    "loss": LossSettings,
    "train": TrainSettings,
    "extract": ExtractSettings,
    "rerank": RerankSettings,
    "evaluate": EvaluateSettings,
    "report": ReportSettings,
    "runtime": RuntimeSettings,
}


# The settings on the left do nothing unless the value of the one in the middle passes the test.
NEEDS: list[tuple[tuple[str, ...], str, Callable[[Any], object]]] = [
    (("train.decay_at",), "train.schedule", lambda schedule: schedule != "cosine"),
    (("train.warmup_shape",), "train.warmup", bool),
    (("train.grow_at",), "train.start_scale", lambda scale: scale < 1),
    (("train.relink_at",), "train.labels", lambda labels: labels == "tracks"),
    (("model.non_local_width",), "model.non_local", bool),
    (("model.drop_path_rule",), "model.drop_path", bool),
    (("model.pretrained",), "model.init_from", lambda path: path == NO_LOCAL_WEIGHTS),
    (("loss.normalize_triplet", "loss.triplet_softmax"), "loss.triplet", bool),
    (("loss.margin", "loss.scale"), "loss.curricular_face", bool),
    (("loss.itm_cross_entropy",), "loss.itm", bool),
    (("train.lr", "train.optimizer", "train.min_steps", "train.max_steps"), "train.epochs", bool),
]


def complete_params(values: Mapping[str, object]) -> Params:
    """Validate `values` and fill in the defaults."""
    for name in values.keys() - SETTINGS.keys():
        raise BadInput(f"No section is called {name}. Did you mean {nearest(name, SETTINGS)}?")
    params = {
        name: kind.parse(values.get(name, {}), name).model_dump() for name, kind in SETTINGS.items()
    }
    loss = LossSettings.parse(params["loss"], "loss")
    loss.check_branches(params["model"]["branches"])
    loss.check_labels(params["train"]["labels"])
    return params


def idle_settings(params: Params, keys: Iterable[str]) -> Iterator[str]:
    """Yield a sentence for each of these settings that another one keeps from having an effect."""
    values = flatten(params)
    for dependants, switch, is_on in NEEDS:
        for key in set(keys) & set(dependants) if not is_on(values[switch]) else ():
            yield f"{key} has no effect while {switch} is {json.dumps(values[switch])}."


def flatten(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings by their names as SECTION.KEY."""
    return {
        f"{section}.{key}": value
        for section, values in params.items()
        if isinstance(values, dict)
        for key, value in values.items()
    }


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Return the old and the new value of each key at which they differ."""
    both = {key: (before.get(key), after.get(key)) for key in {**before, **after}}
    return {key: pair for key, pair in both.items() if pair[0] != pair[1]}


def check_input_paths(params: Params, workspace: Path) -> None:
    """Refuse an input that lies in a stage's output, or holds one."""
    values, outputs = flatten(params), stage_outputs(workspace)
    for key in ("data.source", "model.init_from", "runtime.checkpoint_dir"):
        if values[key] and "://" not in values[key]:
            place = (workspace / values[key]).resolve()
            for stage, name in outputs:
                if place.is_relative_to(output := (workspace / name).resolve()):
                    raise BadInput(
                        f"{key} is {values[key]}, and DVC deletes {name} when it runs {stage}. "
                        "Use a place outside it."
                    )
                if output.is_relative_to(place):
                    raise BadInput(
                        f"{key} is {values[key]}, which holds the project's own outputs. "
                        "Name a folder of its own."
                    )


def write_params(path: Path, params: Params) -> None:
    """Make the file hold exactly `params`, keeping its comments and order."""
    yaml = YAML()
    yaml.width = 4096
    yaml.default_flow_style = None
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    document = read_yaml(path, yaml)
    _update_in_place(document, params)
    with atomically(path.resolve()) as partial:
        yaml.dump(document, partial)


def _update_in_place(document: dict[str, Any], values: Mapping[str, Any]) -> None:
    for key in set(document) - set(values):
        del document[key]
    for key, value in values.items():
        if isinstance(value, dict) and isinstance(document.get(key), dict):
            _update_in_place(document[key], value)
        else:
            document[key] = value
