"""All of params.yaml at once. Stages validate their own sections and never import this."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from reid_core.config.data import DataSettings
from reid_core.config.evaluate import EvaluateSettings
from reid_core.config.extract import ExtractSettings
from reid_core.config.loss import LossSettings
from reid_core.config.model import ModelSettings
from reid_core.config.report import ReportSettings
from reid_core.config.rerank import RerankSettings
from reid_core.config.runtime import RuntimeSettings
from reid_core.config.section import Section, check_section_names
from reid_core.config.train import TrainSettings
from reid_core.config.yaml_file import read_yaml
from reid_core.storage.atomic import atomically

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


def complete_params(values: Mapping[str, object]) -> Params:
    """Validate `values` and fill in the defaults."""
    check_section_names(values)
    params = {
        name: kind.parse(values.get(name, {}), name).model_dump() for name, kind in SETTINGS.items()
    }
    LossSettings.parse(params["loss"], "loss").check_branches(params["model"]["branches"])
    return params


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
