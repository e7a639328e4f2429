"""A trained model as a folder that loads alone: safetensors, and JSON that describes them."""

from pathlib import Path
from typing import Any

import safetensors.torch

from reid_core.config.model import Architecture
from reid_core.data.normalization import IMAGENET, Normalization
from reid_core.models.backbone import WithoutRandomWeights
from reid_core.models.network import Network
from reid_core.storage.formats import (
    MODEL_FORMAT,
    WEIGHTS_FILE,
    damaged,
    file_fingerprint,
    value_fingerprint,
)


def save_model(folder: Path, network: Network, made_from: dict[str, Any]) -> None:
    """Write the network's weights and description into a new folder."""
    folder.mkdir()
    tensors = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    (folder / WEIGHTS_FILE).write_bytes(safetensors.torch.save(tensors))
    architecture = network.architecture.model_dump(include=set(Architecture.model_fields))
    description = {
        "fingerprint": _fingerprint(folder, architecture, network.normalization),
        "architecture": architecture,
        "dimensions": network.dimensions,
        "preprocessing": network.normalization.preprocessing(),
        "made_from": made_from,
    }
    MODEL_FORMAT.write(folder, description)


def load_model(folder: Path) -> tuple[Network, dict[str, Any]]:
    """Return the network in evaluation mode, and its description."""
    description = MODEL_FORMAT.read(folder)
    try:
        architecture = description["architecture"]
        normalization = Normalization.of(description["preprocessing"])
        if _fingerprint(folder, architecture, normalization) != description["fingerprint"]:
            raise damaged(folder, "its contents do not match its fingerprint")
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise damaged(folder, error) from error
    stored = Architecture.parse(architecture, "architecture")
    with WithoutRandomWeights():
        # Its settings were checked when it was trained.
        network = Network(stored, None, normalization, check=False)
    network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS_FILE))
    return network.eval(), description


def _fingerprint(folder: Path, architecture: dict[str, Any], normalization: Normalization) -> str:
    # ImageNet's numbers are left out, as in the fingerprints that stored galleries hold.
    departure = [] if normalization == IMAGENET else [normalization.preprocessing()]
    return value_fingerprint([architecture, file_fingerprint(folder / WEIGHTS_FILE), *departure])
