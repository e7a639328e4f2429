"""Recipes: small named sets of overrides on the defaults, which are the DDFE paper's."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reid_core.config.data import DEMO_SOURCE, DataSettings
from reid_core.config.overrides import apply_overrides
from reid_core.config.params import Params
from reid_core.config.runtime import RuntimeSettings
from reid_core.config.section import nearest
from reid_core.errors import BadInput


@dataclass(frozen=True)
class Recipe:
    summary: str
    overrides: Mapping[str, object]


RECIPES = {
    "demo": Recipe(
        "Synthetic people and a small dual network. No download; minutes on two cores.",
        {
            "data.source": DEMO_SOURCE,
            "model.backbone": "test_resnet",
            "model.pretrained": False,
            "model.height": 64,
            "model.width": 32,
            "loss.normalize_triplet": True,
            "train.epochs": 12,
            "train.lr": 3e-3,
            "train.schedule": "cosine",
        },
    ),
    "ddfe-market": Recipe("The DDFE paper's settings for Market-1501. Needs a GPU.", {}),
    "cpu-market": Recipe(
        "DDFE on two ConvNeXt-T at 128x64 for one epoch: a real result without a GPU.",
        {
            "model.backbone": "convnext_tiny.fb_in1k",
            "model.height": 128,
            "model.width": 64,
            "train.epochs": 1,
            "train.schedule": "cosine",
        },
    ),
}


def apply_recipe(name: str, current: Mapping[str, Any], overrides: Mapping[str, object]) -> Params:
    """The params of recipe `name`. Of `current`, only `runtime` and the source carry over."""
    if name not in RECIPES:
        raise BadInput(f"No recipe is called {name}. Did you mean {nearest(name, RECIPES)}?")
    chosen = {**RECIPES[name].overrides, **overrides}
    values = {"runtime": RuntimeSettings.parse(current.get("runtime", {}), "runtime").model_dump()}
    if "data.source" not in chosen:
        data = DataSettings.parse(current.get("data", {}), "data")
        if Path(data.source) == Path(DEMO_SOURCE):
            raise BadInput(
                f"{name} would train on the demo's synthetic people. "
                f"Name its data: reid use {name} --source PATH"
            )
        values["data"] = data.model_dump()
    return apply_overrides(values, chosen)
