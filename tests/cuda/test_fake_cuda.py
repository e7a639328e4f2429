"""The real code on tensors that claim to be on CUDA and hold no values, so that it runs anywhere.

They show any mixing of devices and any read of a value. Autograd would start the real device for
them, so the backward pass runs on `meta` instead.
"""

from contextlib import ExitStack, nullcontext
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode

from reid_core.config.recipes import RECIPES, apply_recipe
from reid_core.losses.objective import LOSS_TERMS
from reid_core.losses.pair import PairLoss
from reid_core.models.backbone import create_trunk
from reid_core.models.embedding import embed_batches, prepare_to_embed
from reid_core.models.families import FAMILIES, family_of
from reid_core.retrieval.engines.dense import DenseEngine
from reid_core.retrieval.engines.on_torch import TorchArrays
from tests.support.engines import ENGINES, hard_case, rank_both
from tests.support.training import BACKBONES, LABELS, PIXELS, tiny_trainer

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="test_cuda.py has the real one")

NO_TERMS = dict.fromkeys(LOSS_TERMS, 0.0) | {"itm": False}


def of_recipe(name):
    """All of its settings, on a small network."""
    params = apply_recipe(name, {}, {"data.source": "unused"})
    kept = ("branches", "gem_learnable", "whitening", "flip_average", "drop_path")
    train = params["train"] | {"identities_per_batch": 4, "images_per_identity": 2, "max_steps": 9}
    return train | {"loss": params["loss"], "model": {key: params["model"][key] for key in kept}}


CASES = {
    name: {"backbone": name, "model": {"branches": 1} | model, "loss": {"itm": False}}
    for name, model in BACKBONES.items()
}
CASES |= {term: {"loss": NO_TERMS | {term: 1.0}, "model": {"branches": 1}} for term in LOSS_TERMS}
CASES |= {name: settings for name in RECIPES if (settings := of_recipe(name)) not in CASES.values()}


@pytest.fixture
def fake_cuda(monkeypatch):
    """Tensors become fake from the moment that a module is moved to the card, or this is called."""
    mode, parameters = FakeTensorMode(allow_non_fake_inputs=True), []

    def move(module, device, **layout):
        stack.enter_context(mode)
        for part in module.modules():
            for tensors in (part._parameters, part._buffers):
                for name, old in tensors.items():
                    if old is not None:
                        new = torch.empty(old.shape, dtype=old.dtype, device=device)
                        is_parameter = tensors is part._parameters
                        tensors[name] = (
                            torch.nn.Parameter(new, old.requires_grad) if is_parameter else new
                        )
        parameters.extend(module.parameters())

    def backward(_):
        for parameter in parameters:
            parameter.grad = torch.zeros_like(parameter) if parameter.requires_grad else None

    def numpy(tensor):
        assert not tensor.is_cuda
        return np.zeros(tensor.shape, str(tensor.dtype).removeprefix("torch."))

    stand_ins = {
        "reid_core.models.compute.check_card": Mock(),
        "torch.cuda.device_count": lambda: 1,
        "torch.cuda.get_device_capability": lambda _: (9, 0),
        "torch.cuda.is_bf16_supported": lambda: True,
        "torch.cuda.amp.common.amp_definitely_not_available": lambda: False,
        "torch.cuda.device": nullcontext,
        "torch.cuda.make_graphed_callables": Mock(side_effect=lambda forward, *_, **__: forward),
        "reid_core.training.cuda_graphs.gc": Mock(),  # slow, and only a real capture needs it
        "torch.random.fork_rng": nullcontext,
        "torch.nn.Module.to": move,
    }
    for name, value in stand_ins.items():
        monkeypatch.setattr(name, value)
    methods = {
        "backward": backward,
        "numpy": numpy,
        "pin_memory": torch.clone,
    }
    for name, method in methods.items():
        monkeypatch.setattr(torch.Tensor, name, lambda *given, call=method: call(*given))
    with ExitStack() as stack:
        yield lambda: stack.enter_context(mode)


def step_on_cuda(settings):
    trainer = tiny_trainer("cuda", **settings)
    trainer.train_step(PIXELS[:8].to("cuda"), LABELS[:8].to("cuda"))
    return trainer


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_a_step_and_extraction_keep_to_the_card(fake_cuda, case):
    trainer = step_on_cuda(CASES[case])
    assert trainer.compute.precision == "bfloat16"
    network = trainer.network.eval()
    assert all(isinstance(one, FakeTensor) and one.is_cuda for one in network.parameters())
    prepare_to_embed(network, trainer.compute)
    found = embed_batches(network, trainer.compute, [np.zeros((3, 32, 32, 3), np.uint8)])
    assert found.shape == (1 + len(network.branches), 3, network.dimensions)
    assert found.dtype == np.float32


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_the_backward_pass_reaches_every_trained_parameter_off_the_cpu(case, monkeypatch):
    trainer = tiny_trainer(**CASES[case])
    parts = torch.nn.ModuleList([trainer.network, trainer.objective]).to("meta")
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # `meta` has none
    pooled = trainer.network(trainer.network.normalize(PIXELS[:8].to("meta")))
    trainer.objective(pooled, trainer.network.neck, LABELS[:8].to("meta"))[0].backward()
    assert all(one.grad.is_meta for one in parts.parameters() if one.requires_grad)


def test_every_family_is_among_the_cases():
    assert {family_of(create_trunk(name)) for name in BACKBONES} == set(FAMILIES)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda total: (total + torch.ones(2)).sum(), "same device"),
        (lambda total: total * total.item(), "_local_scalar_dense"),
    ],
)
def test_a_planted_fault_is_caught(fake_cuda, monkeypatch, fault, cause):
    monkeypatch.setattr(PairLoss, "forward", lambda _, outputs: fault(outputs.pooled.sum()))
    with pytest.raises(RuntimeError, match=cause):
        step_on_cuda(CASES["pair"])


def test_ranking_keeps_to_the_card(fake_cuda):
    points, protocol = hard_case("noise", 60, 10)
    on_cpu, asked = ENGINES["numpy"](points, 100), []
    on_cpu.rank = lambda *given: asked.append(given) or DenseEngine.rank(on_cpu, *given)
    rank_both(on_cpu, protocol)
    fake_cuda()
    engine = DenseEngine(points, 100, TorchArrays(torch.device("cuda")))
    assert engine._vectors.is_cuda
    assert engine.knn(7)[0].shape == (60, 7)
    assert engine.pair_distances(np.arange(5), np.arange(5)).shape == (5,)
    assert len(engine.rank(*asked[0])) == 2


@pytest.mark.parametrize(("backbone", "sides"), [("test_convnext", [32, 64]), ("test_byobnet", [])])
def test_a_known_family_is_captured_once_for_each_size(fake_cuda, backbone, sides):
    model = {"height": 64, "width": 64, "last_stride": 2}
    growing = {"start_scale": 0.5, "grow_at": 0.25}
    trainer = tiny_trainer("cuda", backbone, drop_path=0, model=model, **growing)
    for _ in range(4):
        pixels = torch.zeros(8, 64, 64, 3, dtype=torch.uint8, device="cuda")
        trainer.train_step(pixels, LABELS[:8].to("cuda"))
    captures = torch.cuda.make_graphed_callables.call_args_list
    assert [call.args[1][0].shape[2] for call in captures] == sides
