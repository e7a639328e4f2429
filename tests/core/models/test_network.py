import json

import pytest
import torch
from torch.nn import functional as F

from reid_core.config.model import Architecture
from reid_core.errors import BadInput
from reid_core.models.compute import Compute, has_native_bfloat16
from reid_core.models.drop_path import DropPath
from reid_core.models.embedding import embed_batches, prepare_to_embed
from reid_core.models.network import GeM, Network
from reid_core.models.store import load_model, save_model
from tests.support.training import LABELS, PIXELS, tiny_trainer

TINY = Architecture(backbone="test_resnet", height=32, width=32)


def test_the_papers_backbone_trains_without_weights():
    trainer = tiny_trainer(backbone="convnextv2_tiny.fcmae_ft_in1k", precision="float32")
    trainer.train_step(PIXELS.repeat(1, 2, 2, 1)[2:6], LABELS[2:6])
    without = [name for name, p in trainer.network.named_parameters() if p.grad is None]
    assert without == ["neck.bias"]
    assert trainer.losses[0].isfinite().all()
    for backbone in trainer.network.backbones():
        rates = [part.rate for part in backbone.modules() if isinstance(part, DropPath)]
        assert rates == pytest.approx([0.1 / i for i in range(1, 19)])


def test_gem():
    pooled = GeM(3.0, learnable=True)(torch.tensor([[[[1.0, 2], [3, -4]]]]))
    assert pooled.item() == pytest.approx(((1 + 8 + 27) / 4) ** (1 / 3))


def test_the_descriptor_is_normalised_after_summing():
    network = Network(TINY).eval()
    network.neck.running_mean.normal_()
    mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    inputs = ((PIXELS / 255 - mean) / std).permute(0, 3, 1, 2)
    first, second = (network.neck(network.pool(branch(inputs))) for branch in network.branches)
    fused, branches = network.embed(PIXELS)
    torch.testing.assert_close(fused, F.normalize(first + second))
    torch.testing.assert_close(branches, [F.normalize(first), F.normalize(second)])
    assert not torch.allclose(first, second)


def test_pooling_and_descriptors_stay_float32_under_mixed_precision():
    network = Network(TINY).eval()
    with torch.autocast("cpu", torch.bfloat16):
        assert network(network.normalize(PIXELS))[0].dtype == torch.float32
        assert network.embed(PIXELS)[0].dtype == torch.float32


@pytest.fixture
def saved(tmp_path):
    network = Network(TINY).eval()
    save_model(tmp_path / "model", network, {})
    return network, tmp_path / "model"


def test_a_saved_model_loads_alone(saved):
    network, folder = saved
    assert torch.equal(load_model(folder)[0].embed(PIXELS)[0], network.embed(PIXELS)[0])


@pytest.mark.parametrize("backbone", ["test_convnext", "test_resnet", "test_vit"])
def test_loading_draws_no_weights_and_loses_none(tmp_path, backbone):
    network = Network(Architecture(backbone=backbone, height=64, width=32, last_stride=2)).eval()
    save_model(tmp_path / "model", network, {})
    before = torch.get_rng_state()
    loaded = load_model(tmp_path / "model")[0]
    assert torch.equal(torch.get_rng_state(), before)
    pixels = PIXELS.repeat(1, 2, 1, 1)
    assert torch.equal(loaded.embed(pixels)[0], network.embed(pixels)[0])
    assert [name for name, p in loaded.named_parameters() if not p.requires_grad] == ["neck.bias"]


def test_a_damaged_model_is_refused(saved):
    weights = saved[1] / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"oops")
    with pytest.raises(BadInput, match="damaged"):
        load_model(saved[1])


def test_a_model_from_a_later_format_is_refused(saved):
    path = saved[1] / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    with pytest.raises(BadInput, match="Upgrade"):
        load_model(saved[1])


def test_with_flip_average_a_crop_and_its_mirror_image_are_described_alike():
    def gap(**changes):
        network = Network(TINY.model_copy(update=changes)).eval()
        with torch.no_grad():
            return (network.embed(PIXELS)[0] - network.embed(PIXELS.flip(2))[0]).abs().max()

    assert gap(flip_average=True) < 1e-6 < 1e-3 < gap()


def test_whitening_evens_the_variances_and_is_stored_with_the_model(tmp_path):
    trainer = tiny_trainer(model={"whitening": True}, precision="float32")
    trainer.fit()
    moments, matrix = trainer.state_dict()["model"]["statistics.moments"], trainer.network.whitening
    shrunk = torch.eye(len(matrix)) + moments / (16 * moments.diagonal().mean())
    torch.testing.assert_close(matrix @ shrunk @ matrix, torch.eye(len(matrix)), atol=1e-4, rtol=0)
    save_model(tmp_path / "model", trainer.network, {})
    with torch.no_grad():
        whitened = (loaded := load_model(tmp_path / "model")[0]).embed(PIXELS)[0]
        loaded.whitening = None
        plain = loaded.embed(PIXELS)[0]
    torch.testing.assert_close(whitened, F.normalize(plain @ matrix))
    assert not torch.allclose(whitened, plain, atol=1e-3)


@pytest.mark.skipif(not has_native_bfloat16(), reason="the processor has no bfloat16")
@pytest.mark.parametrize("backbone", ["test_convnext", "test_resnet", "test_vit"])
def test_preparing_to_embed_keeps_autocasts_vectors(backbone):
    torch.manual_seed(0)
    size = {"height": 64, "width": 32, "last_stride": 2}
    network = Network(Architecture(backbone=backbone, **size)).eval()
    compute, pixels = Compute.choose("cpu", "bfloat16"), torch.randint(256, (3, 64, 32, 3)).byte()
    compute.place(network)
    expected = embed_batches(network, compute, [pixels.numpy()])
    prepare_to_embed(network, compute)
    torch.testing.assert_close(
        embed_batches(network, compute, [pixels.numpy()]), expected, atol=2e-3, rtol=0
    )
