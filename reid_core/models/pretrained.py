"""The weights that a backbone starts from. Each of its tensors is loaded, or it is an error."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.error import HTTPError

import numpy as np
import safetensors.torch
import timm
import torch
from huggingface_hub.errors import OfflineModeIsEnabled
from timm.models import load_state_dict
from torch import Tensor

from reid_core.config.model import NO_LOCAL_WEIGHTS, ModelSettings
from reid_core.config.section import nearest
from reid_core.data.normalization import IMAGENET, Normalization
from reid_core.errors import BadInput, Unavailable, bullets, causes
from reid_core.models.backbone import WithoutRandomWeights, create_trunk
from reid_core.models.families import family_of
from reid_core.progress import say

# Where fast-reid, and the strong baseline and its descendants, keep the backbone in a checkpoint.
BACKBONE_PREFIXES = ("backbone.", "base.")
REID_HEADS = ("classifier", "bottleneck")  # torchreid keeps these beside the backbone's own layers
# torchreid's checkpoints hold a score as a NumPy number.
NUMPY_SCALARS: list[Any] = [
    (np.float32(0).__reduce__()[0], f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")
] + [np.dtype, np.dtypes.Float32DType, np.dtypes.Float64DType]
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


def starting_weights(settings: ModelSettings) -> dict[str, Tensor] | None:
    """Return the local file's tensors if one is named, else timm's, or None for a random start."""
    is_local = Path(settings.init_from) != Path(NO_LOCAL_WEIGHTS)
    if not (is_local or settings.pretrained):
        return None
    with WithoutRandomWeights():  # only its names and shapes are needed
        trunk = create_trunk(settings.backbone)
    if is_local:
        origin, loaded = settings.init_from, _read(settings.init_from, settings.backbone, trunk)
    else:
        origin, loaded = "The download", _download(settings.backbone)
    # Old checkpoints lack BatchNorm's step counter, which a fixed momentum never reads.
    expected = trunk.state_dict()
    weights = {name: value for name, value in expected.items() if "num_batches_tracked" in name}
    heads = trunk.pretrained_cfg.get("classifier") or ()
    classifiers = (heads,) if isinstance(heads, str) else heads
    found, left_out = _split_off_heads(loaded, expected, classifiers)
    weights |= found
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
    if left_out and is_local:
        say(f"These are no part of the backbone, and are left out:{bullets(left_out)}")
    return weights


def pretrained_normalization(backbone: str) -> Normalization:
    """Return the mean and deviation that timm records for these weights."""
    try:
        config = timm.get_pretrained_cfg(backbone)
    except RuntimeError as error:
        tags = timm.list_pretrained(f"{backbone.partition('.')[0]}.*")
        raise BadInput(
            f"timm has no weights called {backbone}, so their mean and deviation are unknown. "
            f"Did you mean {nearest(backbone, tags or [backbone.partition('.')[0]])}?"
        ) from error
    return Normalization.of(config.to_dict()) if config else IMAGENET


def _split_off_heads(
    loaded: dict[str, Tensor], expected: Mapping[str, Tensor], classifiers: Sequence[str]
) -> tuple[dict[str, Tensor], list[str]]:
    """Return the backbone's tensors under timm's names, and the names of all others."""
    prefix = max(("", *BACKBONE_PREFIXES), key=lambda p: sum(p + n in loaded for n in expected))
    heads = tuple(f"{head}." for head in (*classifiers, *REID_HEADS))
    found, left_out = {}, []
    for stored, tensor in loaded.items():
        name = stored.removeprefix(prefix)
        if stored.startswith(prefix) and (name in expected or not name.startswith(heads)):
            found[name] = tensor
        else:
            left_out.append(stored)
    return found, left_out


def weights_fingerprint(weights: Mapping[str, Tensor]) -> str:
    packed = {name: value.contiguous().clone() for name, value in weights.items()}
    return hashlib.sha256(safetensors.torch.save(packed)).hexdigest()


def _download(backbone: str) -> dict[str, Tensor]:
    try:
        # With its classifier, since only then does timm insist on every tensor.
        return dict(timm.create_model(backbone, pretrained=True).state_dict())
    except Exception as error:  # the hub, its HTTP client and timm share no narrower type
        if cause := _passing_failure(error):
            raise Unavailable(
                f"The download of {backbone} failed ({cause}). Run this again later, or download "
                "the weights elsewhere and set model.init_from to that local file."
            ) from error
        raise BadInput(
            f"The pretrained weights of {backbone} cannot be had ({error}). Either set "
            "model.backbone to another backbone, such as convnext_tiny.fb_in1k, or download "
            "them elsewhere and set model.init_from to that local file."
        ) from error


def _passing_failure(error: Exception) -> str | None:
    """Return why the server failed or did not answer; None if it refused, or was never asked."""
    for cause in causes(error):
        response = cause if isinstance(cause, HTTPError) else getattr(cause, "response", None)
        if status := getattr(response, "status_code", None) or getattr(response, "code", None):
            return f"the server answered {status}" if status in PASSING_STATUSES else None
        if isinstance(cause, OfflineModeIsEnabled):
            return None
        # By name, since the hub's versions use three different HTTP clients.
        kinds = {kind.__name__ for kind in type(cause).__mro__}
        if kinds & {"TransportError", "ConnectionError", "TimeoutError", "URLError"}:
            return f"the server did not answer: {cause}"
    return None


def _read(path: str, backbone: str, trunk: Any) -> dict[str, Tensor]:
    if not Path(path).is_file():
        raise BadInput(f"model.init_from is {path}, which does not exist. Correct it.")
    try:
        with torch.serialization.safe_globals(NUMPY_SCALARS):
            loaded = load_state_dict(path, weights_only=True)
        loaded = family_of(trunk).to_timm_names(loaded, trunk)
        return {name: value for name, value in loaded.items() if isinstance(value, Tensor)}
    except Exception as error:  # torch and safetensors raise many types on a foreign file
        raise BadInput(
            f"{path} cannot be read as weights for {backbone} ({type(error).__name__}). Set "
            "model.init_from to a .safetensors file, or a torch file that holds only tensors."
        ) from error
