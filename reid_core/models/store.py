"""A trained model as a folder that loads alone: safetensors, and JSON that describes them."""

from pathlib import Path
from typing import Any

import safetensors.torch

from reid_core.config.model import Architecture
from reid_core.data.images import PREPROCESSING
from reid_core.models.network import Network
from reid_core.storage.fingerprints import file_fingerprint, value_fingerprint
from reid_core.storage.formats import Format, damaged

MODEL_FORMAT = Format("model", 1)
WEIGHTS_FILE = "model.safetensors"


def save_model(folder: Path, network: Network, made_from: dict[str, Any]) -> None:
    folder.mkdir()
    tensors = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    (folder / WEIGHTS_FILE).write_bytes(safetensors.torch.save(tensors))
    architecture = network.architecture.model_dump(include=set(Architecture.model_fields))
    description = {
        "fingerprint": _fingerprint(folder, architecture),
        "architecture": architecture,
        "dimensions": network.dimensions,
        "preprocessing": PREPROCESSING,
        "made_from": made_from,
    }
    MODEL_FORMAT.write(folder, description)


def load_model(folder: Path) -> tuple[Network, dict[str, Any]]:
    """The network in evaluation mode, and its description."""
    description = MODEL_FORMAT.read(folder)
    try:
        if _fingerprint(folder, description["architecture"]) != description["fingerprint"]:
            raise damaged(folder, "its contents do not match its fingerprint")
    except (OSError, KeyError) as error:
        raise damaged(folder, error) from error
    network = Network(Architecture.parse(description["architecture"], "architecture"))
    network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS_FILE))
    return network.eval(), description


def _fingerprint(folder: Path, architecture: dict[str, Any]) -> str:
    return value_fingerprint([architecture, file_fingerprint(folder / WEIGHTS_FILE)])
