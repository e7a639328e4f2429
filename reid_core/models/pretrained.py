"""The weights that a backbone starts from. Either every tensor is loaded, or it is an error."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import timm
from timm.models import load_state_dict
from timm.models.convnext import ConvNeXt, checkpoint_filter_fn
from torch import Tensor

from reid_core.config.model import NO_LOCAL_WEIGHTS, ModelSettings
from reid_core.errors import BadInput, bullets
from reid_core.models.backbone import create_trunk


def starting_weights(settings: ModelSettings) -> dict[str, Tensor] | None:
    """The local file's tensors if one is named, else timm's, or None for a random start."""
    trunk = create_trunk(settings.backbone)
    if Path(settings.init_from) != Path(NO_LOCAL_WEIGHTS):
        origin, loaded = settings.init_from, _read(settings.init_from, settings.backbone, trunk)
    elif settings.pretrained:
        origin, loaded = "The download", _download(settings.backbone)
    else:
        return None
    # Old checkpoints lack BatchNorm's step counter, which a fixed momentum never reads.
    expected = trunk.state_dict()
    weights = {name: value for name, value in expected.items() if "num_batches_tracked" in name}
    heads = trunk.pretrained_cfg.get("classifier") or ()
    classifiers = (heads,) if isinstance(heads, str) else heads
    weights |= {name: loaded[name] for name in loaded if name.rpartition(".")[0] not in classifiers}
    problems = [f"{name} is missing" for name in expected if name not in weights]
    problems += [f"{name} is not expected" for name in weights if name not in expected]
    problems += [
        f"{name} has shape {list(weights[name].shape)}, not {list(value.shape)}"
        for name, value in expected.items()
        if name in weights and weights[name].shape != value.shape
    ]
    if problems:
        raise BadInput(
            f"{origin} does not fit {settings.backbone}. Set model.backbone to the network "
            f"that these weights are for, or name another file:{bullets(problems, most=5)}"
        )
    return weights


def weights_fingerprint(weights: Mapping[str, Tensor]) -> str:
    packed = {name: value.contiguous().clone() for name, value in weights.items()}
    return hashlib.sha256(safetensors.torch.save(packed)).hexdigest()


def _download(backbone: str) -> dict[str, Tensor]:
    try:
        # With its classifier, since only then does timm insist on every tensor.
        return dict(timm.create_model(backbone, pretrained=True).state_dict())
    except Exception as error:  # the hub, its HTTP client and timm share no narrower type
        raise BadInput(
            f"The pretrained weights of {backbone} cannot be had ({error}). Either set "
            "model.backbone to another backbone, such as convnext_tiny.fb_in1k, or download "
            "them elsewhere and set model.init_from to that local file."
        ) from error


def _read(path: str, backbone: str, trunk: object) -> dict[str, Tensor]:
    if not Path(path).is_file():
        raise BadInput(f"model.init_from is {path}, which does not exist. Correct it.")
    try:
        loaded = load_state_dict(path, weights_only=True)
        if isinstance(trunk, ConvNeXt) and "downsample_layers.0.0.weight" in loaded:
            loaded = checkpoint_filter_fn(loaded, trunk)  # from the authors' names to timm's
        return {name: value for name, value in loaded.items() if isinstance(value, Tensor)}
    except Exception as error:  # torch and safetensors raise many types on a foreign file
        raise BadInput(
            f"{path} cannot be read as weights for {backbone} ({type(error).__name__}). Set "
            "model.init_from to a .safetensors file, or a torch file that holds only tensors."
        ) from error
