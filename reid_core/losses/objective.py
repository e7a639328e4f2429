"""Both papers' total loss (DDFE equations 2, 5 and 6), and the layers that only training needs."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reid_core.config.loss import LossSettings
from reid_core.losses.curricular_face import CurricularFace
from reid_core.losses.focal_tversky import focal_tversky
from reid_core.losses.triplet import weighted_triplet


class Head(nn.Module):
    """The terms on one pooled vector: the triplet before the neck, the classifiers after it."""

    def __init__(self, settings: LossSettings, dimensions: int, classes: int) -> None:
        super().__init__()
        self.settings = settings
        weights = {
            "triplet": settings.triplet,
            "curricular_face": settings.curricular_face,
            "cross_entropy": settings.cross_entropy,
            "focal_tversky": settings.focal_tversky,
        }
        self.term_weights = {term: weight for term, weight in weights.items() if weight}
        if settings.curricular_face:
            self.face = CurricularFace(dimensions, classes, settings.margin, settings.scale)
        if settings.cross_entropy or settings.focal_tversky:
            self.classifier = nn.Linear(dimensions, classes, bias=False)
            nn.init.normal_(self.classifier.weight, std=0.001)

    def forward(self, pooled: Tensor, descriptor: Tensor, labels: Tensor) -> list[Tensor]:
        settings, terms = self.settings, []
        if settings.triplet:
            features = F.normalize(pooled) if settings.normalize_triplet else pooled
            terms.append(weighted_triplet(features, labels))
        if settings.curricular_face:
            terms.append(self.face(descriptor, labels))
        if settings.cross_entropy or settings.focal_tversky:
            logits = self.classifier(descriptor)
        if settings.cross_entropy:
            terms.append(F.cross_entropy(logits, labels, label_smoothing=settings.label_smoothing))
        if settings.focal_tversky:
            shape = settings.tversky_alpha, settings.tversky_beta, settings.tversky_gamma
            terms.append(focal_tversky(logits, labels, *shape))
        return terms


class Objective(nn.Module):
    """A head on each branch, and one on the Integration Training Module's joined vector."""

    weights: Tensor

    def __init__(
        self, settings: LossSettings, branches: int, dimensions: int, classes: int
    ) -> None:
        super().__init__()
        settings.check_branches(branches)
        heads = {f"branch{n + 1}": Head(settings, dimensions, classes) for n in range(branches)}
        self.integrate = None
        if settings.itm:
            # A bias would get no gradient: the triplet and the neck both ignore a shift.
            self.integrate = nn.Linear(branches * dimensions, dimensions, bias=False)
            own = {
                "curricular_face": 0.0,
                "cross_entropy": settings.itm_cross_entropy,
                "focal_tversky": settings.itm_focal_tversky,
            }
            heads["itm"] = Head(settings.model_copy(update=own), dimensions, classes)
        self.heads = nn.ModuleDict(heads)
        weights = {
            f"{name}_{term}": weight
            for name, head in heads.items()
            for term, weight in head.term_weights.items()
        }
        self.term_names = list(weights)
        self.register_buffer("weights", torch.tensor(list(weights.values())), persistent=False)

    def forward(
        self, pooled: list[Tensor], neck: nn.Module, labels: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The weighted total, and the unweighted terms in the order of `term_names`."""
        if self.integrate is not None:
            pooled = [*pooled, self.integrate(torch.cat(pooled, dim=1))]
        terms = torch.stack(
            [
                term
                for head, vector in zip(self.heads.values(), pooled, strict=True)
                for term in head(vector, neck(vector), labels)
            ]
        )
        return (terms * self.weights).sum(), terms
