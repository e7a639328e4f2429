import json
import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from reid_core.config.loss import LossSettings
from reid_core.config.recipes import apply_recipe
from reid_core.errors import BadInput
from reid_core.losses.cosine_classifier import CosineClassifier
from reid_core.losses.curricular_face import CurricularFace
from reid_core.losses.focal_tversky import focal_tversky
from reid_core.losses.objective import LOSS_TERMS, Objective
from reid_core.losses.pair import PairLoss
from reid_core.losses.term import HeadOutputs
from reid_core.losses.triplet import weighted_triplet
from tests.support import REFERENCE

LABELS = torch.tensor([0, 0, 1, 1, 2, 2])


def outputs(descriptors, labels=LABELS):
    return HeadOutputs(None, descriptors, None, labels)


@pytest.fixture
def expected():
    return json.loads((REFERENCE / "losses.json").read_text())


def test_weighted_triplet_matches_the_reference(expected):
    case = expected["weighted_triplet"]
    loss = weighted_triplet(torch.tensor(case["features"]), torch.tensor(expected["labels"]))
    assert loss.item() == pytest.approx(case["loss"], abs=1e-4)


def test_curricular_face_matches_the_reference(expected):
    case = expected["curricular_face"]
    face = CurricularFace(LossSettings(margin=case["margin"], scale=case["scale"]), 8, 6)
    face.centres.data = torch.tensor(case["centres"])
    for call in case["calls"]:
        loss = face(outputs(torch.tensor(case["features"]), torch.tensor(expected["labels"])))
        assert loss.item() == pytest.approx(call["loss"], abs=1e-4)
        assert face.t.item() == pytest.approx(call["t_after"], abs=1e-6)


def test_triplet_weights_do_not_fade_at_large_distances():
    # Each anchor's positive and its nearer negative are both 100 away.
    corners = torch.tensor([[0.0, 0], [100, 0], [0, 100], [100, 100]])
    loss = weighted_triplet(corners, torch.tensor([0, 0, 1, 1]))
    assert loss.item() == pytest.approx(0.693147, abs=1e-4)


@pytest.mark.parametrize("spread", [0.1, 3, 5, 100])
def test_agws_triplet_adds_a_millionth_to_the_negatives_denominator(spread):
    generator = torch.Generator().manual_seed(0)
    features = spread * torch.randn(6, 8, generator=generator, dtype=torch.float64)
    features.requires_grad_()
    naive = []
    for anchor, label in zip(features, LABELS, strict=True):
        distances = ((features - anchor).square().sum(dim=1) + 1e-20).sqrt()
        same, other = distances[label == LABELS], distances[label != LABELS]
        weights = (-other).exp() / ((-other).exp().sum() + 1e-6)
        naive.append(F.softplus(same.softmax(dim=0) @ same - weights @ other))
    expected = torch.stack(naive).mean()
    term = LOSS_TERMS["triplet"](LossSettings(triplet_softmax="agw"), 8, 3)
    found = term(HeadOutputs(features, None, None, LABELS))
    assert found.item() == pytest.approx(expected.item(), abs=1e-5)
    gradients = [torch.autograd.grad(loss, features)[0] for loss in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=0)


def test_gradients_are_finite_where_the_square_roots_are_at_zero():
    face = CurricularFace(LossSettings(), 3, 3)
    face.centres.data = torch.eye(3)
    features = torch.eye(3)[LABELS].requires_grad_()
    (face(outputs(features)) + weighted_triplet(features, LABELS)).backward()
    assert features.grad.isfinite().all()


def test_t_moves_only_in_training_and_is_saved():
    face = CurricularFace(LossSettings(), 3, 3)
    on_centres = face.centres.detach()[LABELS]
    face.eval()(outputs(on_centres))
    assert face.t == 0
    face.train()(outputs(on_centres))
    assert face.state_dict()["t"].item() == pytest.approx(0.01)


def test_the_total_is_the_papers_sum():
    torch.manual_seed(0)
    objective = Objective(LossSettings(curricular_face=0.2, itm_cross_entropy=0.7), 2, 4, 3).eval()
    heads, neck = objective.heads, nn.BatchNorm1d(4)
    heads["itm"].classifier.weight.data.normal_()
    first, second = torch.randn(2, 6, 4)
    total, terms = objective([first, second], neck, LABELS)
    assert neck.num_batches_tracked == 3

    joined = objective.integrate(torch.cat([first, second], dim=1))
    logits = heads["itm"].classifier(neck(joined))
    by_hand = {
        "branch1_triplet": weighted_triplet(first, LABELS),
        "branch1_curricular_face": heads["branch1"].terms.curricular_face(outputs(neck(first))),
        "branch2_triplet": weighted_triplet(second, LABELS),
        "branch2_curricular_face": heads["branch2"].terms.curricular_face(outputs(neck(second))),
        "itm_triplet": weighted_triplet(joined, LABELS),
        "itm_cross_entropy": F.cross_entropy(logits, LABELS, label_smoothing=0.1),
    }
    torch.testing.assert_close(dict(zip(objective.term_names, terms, strict=True)), by_hand)
    weights = [1, 0.2, 1, 0.2, 1, 0.7]
    torch.testing.assert_close(total, sum(w * t for w, t in zip(weights, terms, strict=True)))
    assert not torch.equal(*(heads[f"branch{n}"].terms.curricular_face.centres for n in (1, 2)))


def test_terms_at_weight_zero_are_left_out():
    settings = LossSettings(curricular_face=0, cross_entropy=1, itm=False)
    assert Objective(settings, 1, 4, 3).term_names == ["branch1_triplet", "branch1_cross_entropy"]


def test_the_integration_module_is_refused_on_one_branch():
    with pytest.raises(BadInput, match=r"loss\.itm"):
        Objective(LossSettings(), 1, 4, 3)


def test_focal_tversky_matches_the_reference(expected):
    logits = torch.tensor(expected["focal_tversky"]["logits"])
    for case in expected["focal_tversky"]["cases"]:
        wanted = case.pop("loss")
        loss = focal_tversky(logits, torch.tensor(expected["labels"]), **case)
        assert loss.item() == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize(("sign", "loss"), [(1, 0), (-1, 1)])
def test_focal_tversky_has_finite_gradients_when_it_is_certain(sign, loss):
    logits = (sign * 500 * F.one_hot(LABELS, 5).float()).requires_grad_()
    value = focal_tversky(logits, LABELS, 0.7, 0.3, 0.75)
    value.backward()
    assert value.item() == pytest.approx(loss, abs=1e-6)
    assert logits.grad.isfinite().all()


def test_focal_tversky_goes_on_the_logits_that_it_is_asked_for():
    on_module = Objective(LossSettings(itm_focal_tversky=1), 2, 4, 3)
    assert [name for name in on_module.term_names if "tversky" in name] == ["itm_focal_tversky"]
    settings = LossSettings(curricular_face=0, itm=False, focal_tversky=2, tversky_gamma=3)
    objective, pooled = Objective(settings, 1, 4, 3), torch.randn(6, 4)
    total, (triplet, tversky) = objective([pooled], nn.Identity(), LABELS)
    logits = objective.heads["branch1"].classifier(pooled)
    assert tversky == focal_tversky(logits, LABELS, 0.7, 0.3, 3)
    assert total == triplet + 2 * tversky


def test_every_term_has_a_weight_and_the_itm_takes_only_those_named_for_it():
    settings = LossSettings(**dict.fromkeys(LOSS_TERMS, 1.0))
    assert list(settings.branch_weights()) == list(LOSS_TERMS)
    assert settings.itm_weights() == {"triplet": 1, "cross_entropy": 0.05}


def test_the_pair_loss_is_its_sum_over_each_anchors_positives_and_negatives():
    descriptors = torch.randn(6, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    cosines = F.normalize(descriptors) @ F.normalize(descriptors).T
    sums = [
        sum(
            (9 * (cosines[a, n] - cosines[a, a ^ 1] + 0.2)).exp()
            for n in range(6)
            if n // 2 != a // 2
        )
        for a in range(6)
    ]
    loss = PairLoss(LossSettings(cosine_scale=9, cosine_margin=0.2), 4, 3)(outputs(descriptors))
    torch.testing.assert_close(loss, torch.stack(sums).log1p().mean())


def test_the_cosine_classifier_starts_each_class_from_its_first_batch_and_ignores_unseen_ones():
    classifier = CosineClassifier(LossSettings(cosine_scale=2, cosine_margin=0.25), 3, 5)
    axes = torch.eye(3)
    loss = classifier(outputs(7 * axes[LABELS]))
    assert loss.item() == pytest.approx(math.log(math.exp(1.5) + 2) - 1.5)
    loss.backward()
    assert not classifier.centres.grad[3:].any()

    classifier(outputs(axes[[1, 1, 0, 2]], torch.tensor([0, 0, 4, 4])))
    expected = torch.cat([axes, torch.tensor([[0, 0, 0], [0.5**0.5, 0, 0.5**0.5]])])
    torch.testing.assert_close(classifier.state_dict()["centres"], expected)
    assert classifier.state_dict()["seen"].tolist() == [True, True, True, False, True]


@pytest.mark.parametrize(("recipe", "deviation"), [("agw-market", 0.01), ("ddfe-market", 0.001)])
def test_a_recipes_classifier_starts_at_its_papers_deviation(recipe, deviation):
    params = apply_recipe(recipe, {}, {"data.source": "unused"})
    torch.manual_seed(0)
    objective = Objective(LossSettings(**params["loss"]), params["model"]["branches"], 100, 100)
    [classifier] = filter(None, (head.classifier for head in objective.heads.values()))
    assert classifier.weight.std().item() == pytest.approx(deviation, rel=0.05)
