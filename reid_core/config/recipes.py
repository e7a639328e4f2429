"""Recipes: small named sets of overrides on the defaults, which are the DDFE paper's."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reid_core.config.data import DEMO_SOURCE, DataSettings
from reid_core.config.model import ModelSettings
from reid_core.config.overrides import apply_overrides
from reid_core.config.params import Params
from reid_core.config.section import nearest
from reid_core.config.train import TrainSettings
from reid_core.errors import BadInput


@dataclass(frozen=True)
class Published:
    dataset: str
    figures: dict[str, dict[str, float]]  # as in metrics/eval.json


def _published(dataset: str, **rankings: tuple[float, ...]) -> Published:
    metrics = ("mAP", "rank1", "mINP")
    figures = {name: dict(zip(metrics, scores, strict=False)) for name, scores in rankings.items()}
    return Published(dataset, figures)


@dataclass(frozen=True)
class Recipe:
    summary: str
    weights_licence: str
    overrides: Mapping[str, object]
    published: Published | None = None


def _agw(epochs: int, steps_per_epoch: int) -> dict[str, object]:
    """fast-reid's AGW settings: 2,000 steps of warm-up, and decay 40 and 90 epochs after it."""
    warmup_epochs = 2000 // steps_per_epoch
    return {
        "model.branches": 1,
        "model.gem_learnable": False,
        "model.drop_path": 0.0,
        "loss.curricular_face": 0.0,
        "loss.triplet_softmax": "agw",
        "loss.cross_entropy": 1.0,
        "loss.classifier_std": 0.01,
        "loss.itm": False,
        "train.epochs": epochs,
        "train.weight_decay": 5e-4,
        "train.warmup": round(2000 / (epochs * steps_per_epoch), 8),
        "train.warmup_shape": "linear",
        "train.decay_at": [round((warmup_epochs + epoch) / epochs, 8) for epoch in (40, 90)],
    }


_SHORT: dict[str, object] = {
    "model.backbone": "convnext_tiny.fb_in22k",
    "model.branches": 1,
    "model.height": 128,
    "model.width": 64,
    "model.drop_path": 0.0,
    "loss.triplet": 0.0,
    "loss.curricular_face": 0.0,
    "loss.cosine_classifier": 1.0,
    "loss.pair": 1.0,
    "loss.itm": False,
    "train.epochs": 3,
    "train.min_steps": 150,
    "train.optimizer": "adamw",
    "train.lr": 2.5e-4,
    "train.head_lr": 3e-3,
    "train.schedule": "linear",
    "train.warmup": 0.06,
    "train.decay_at": [0.3],
    "train.pad": 8,
    "train.erase": 0.25,
}
_FAST = _SHORT | {
    "model.whitening": True,
    "loss.cosine_margin": 0.2,
    "train.lr": 4e-4,
    "train.start_scale": 0.75,
    "train.grow_at": 0.3,
}
_BALANCED = _SHORT | {
    "model.backbone": "vit_base_patch14_dinov2.lvd142m",
    "model.height": 140,
    "model.width": 70,
    "model.last_stride": 2,
    "model.whitening": True,
    "loss.cosine_margin": 0.2,
    "train.lr": 1.2e-4,
    "train.layer_decay": 0.89,
    "train.pad": 10,
    "train.erase": 0.5,
}
_TVERSKY = {"model.backbone": "resnest50d.in1k", "loss.focal_tversky": 1.0}
_CONVNEXT_V2_LICENCE = "CC BY-NC 4.0 (non-commercial)"

RECIPES = {
    "demo": Recipe(
        "Synthetic people and a small dual network. No download; minutes on two cores.",
        "none are used",
        {
            "data.source": DEMO_SOURCE,
            "model.backbone": "test_resnet",
            "model.pretrained": False,
            "model.height": 64,
            "model.width": 32,
            "loss.normalize_triplet": True,
            "train.epochs": 12,
            "train.lr": 3e-3,
            "train.weight_decay": 5e-4,
            "train.schedule": "cosine",
        },
    ),
    "fast": Recipe(
        "One ConvNeXt-T at 128x64 for three epochs: a useful model in minutes, without a GPU.",
        "Apache-2.0",
        _FAST,
    ),
    "balanced": Recipe(
        "DINOv2's ViT-B at 140x70 for three epochs: a better model, in an hour without a GPU.",
        "Apache-2.0",
        _BALANCED,
    ),
    "accurate": Recipe(
        "balanced for ten epochs, growing to 224x112: the highest score, overnight or on a GPU.",
        "Apache-2.0",
        _BALANCED
        | {
            "model.height": 224,
            "model.width": 112,
            "model.flip_average": True,
            "train.epochs": 10,
            "train.start_scale": 0.625,
            "train.grow_at": 0.5,
        },
    ),
    "tracks": Recipe(
        "fast's network from tracks alone: within each camera, then on the people that it links.",
        "Apache-2.0",
        _SHORT | {"data.tracks_are_people": False, "train.labels": "tracks"},
    ),
    "cpu-market": Recipe(
        "DDFE in small: two ConvNeXt-T at 128x64 for one epoch.",
        "Apache-2.0",
        {
            "model.backbone": "convnext_tiny.fb_in1k",
            "model.height": 128,
            "model.width": 64,
            "train.epochs": 1,
            "train.schedule": "cosine",
        },
    ),
    "ddfe-market": Recipe(
        "DDFE on two ConvNeXt V2-T, with the paper's settings for Market-1501.",
        _CONVNEXT_V2_LICENCE,
        {},
        _published("Market-1501", plain=(91.6, 96.1, 75.1)),
    ),
    "ddfe-msmt17": Recipe(
        "DDFE with the paper's settings for MSMT17.",
        _CONVNEXT_V2_LICENCE,
        {
            "model.drop_path": 0.2,
            "loss.itm_cross_entropy": 1.0,
            "loss.curricular_face": 0.01,
            "loss.margin": 0.3,
            "loss.scale": 45.0,
        },
        _published("MSMT17", plain=(69.9, 87.5)),
    ),
    "ddfe-tversky-market": Recipe(
        "ddfe-market, plus focal Tversky on the Integration Training Module's logits.",
        _CONVNEXT_V2_LICENCE,
        {"loss.itm_focal_tversky": 1.0},
    ),
    "agw-market": Recipe(
        "fast-reid's AGW baseline for Market-1501: ResNet-50 with non-local blocks.",
        "BSD-3-Clause",
        _agw(120, 202) | {"model.backbone": "resnet50.tv_in1k", "model.non_local": True},
        _published("Market-1501", plain=(88.2, 95.3, 66.3)),
    ),
    "agw-tversky-market": Recipe(
        "AGW with focal Tversky on ResNeSt-50, for Market-1501.",
        "Apache-2.0",
        _agw(200, 202) | _TVERSKY,
        _published("Market-1501", plain=(89.6, 95.6, 69.5), reranked=(94.5, 96.2, 88.0)),
    ),
    "agw-tversky-duke": Recipe(
        "AGW with focal Tversky on ResNeSt-50, for DukeMTMC-reID.",
        "Apache-2.0",
        _agw(200, 258) | _TVERSKY | {"loss.tversky_gamma": 0.95},
        _published("DukeMTMC-reID", plain=(82.6, 92.0, 50.2), reranked=(91.4, 93.0, 77.0)),
    ),
}


def apply_recipe(name: str, current: Mapping[str, Any], overrides: Mapping[str, object]) -> Params:
    """Return the recipe's params. Of `current`, only `runtime` and the source carry over."""
    if name not in RECIPES:
        raise BadInput(f"No recipe is called {name}. Did you mean {nearest(name, RECIPES)}?")
    chosen = {**RECIPES[name].overrides, **overrides}
    values = {"runtime": current.get("runtime", {})}
    if "data.source" not in chosen:
        values["data"] = current.get("data", {})
        if Path(DataSettings.parse(values["data"], "data").source) == Path(DEMO_SOURCE):
            raise BadInput(
                f"{name} would train on the demo's synthetic people. Name its data with --source."
            )
    return apply_overrides(values, chosen)


def is_a_recipes_backbone(model: ModelSettings, train: TrainSettings) -> bool:
    """Tell whether a recipe shows that this backbone works with these settings.

    One that runs at last stride 1 there is convolutional, and takes any size, stride and DropPath.
    """
    ours = model.last_stride, model.height, model.width, train.start_scale

    def shows_it(params: Params) -> bool:
        theirs = ModelSettings(**params["model"])
        same = theirs.last_stride, theirs.height, theirs.width, params["train"]["start_scale"]
        return (
            theirs.backbone == model.backbone
            and (theirs.non_local or not model.non_local)
            and (theirs.last_stride == 1 or same == ours)
        )

    return any(shows_it(apply_overrides({}, recipe.overrides)) for recipe in RECIPES.values())


def closest_recipe(params: Params) -> tuple[str, list[str]]:
    """Return the nearest recipe and the settings that depart from it, seed and precision aside."""

    def departures(recipe: Recipe) -> list[str]:
        theirs = apply_overrides({}, recipe.overrides)
        return [
            f"{section}.{key}"
            for section in ("model", "loss", "train", "rerank")
            for key, value in params[section].items()
            if key not in ("seed", "precision") and theirs[section][key] != value
        ] + [f"data.{key}" for key in ("val_fraction", "train_split_only") if params["data"][key]]

    found = {name: departures(recipe) for name, recipe in RECIPES.items()}
    return min(found.items(), key=lambda entry: len(entry[1]))
