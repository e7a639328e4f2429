"""What needs a real card. `make gpu-check` runs these with few packages and no conftest.py."""

import pytest
import torch

from reid_core.config.runtime import RuntimeSettings
from reid_core.retrieval.engines.choice import choose_engine
from reid_core.training.acceleration import buffers_restored, compile_branches
from reid_core.training.cuda_graphs import GraphedForward
from tests.support.engines import ENGINES, HARD_CASES, hard_case, rank_both
from tests.support.training import BACKBONES, LABELS, PIXELS, TinyData, tiny_trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_a_run_begun_on_the_cpu_ends_on_cuda_and_describes_alike(tmp_path, precision):
    checkpoint = tmp_path / "checkpoint.pt"
    with pytest.raises(KeyboardInterrupt):
        tiny_trainer(precision=precision, data=TinyData(2), checkpoint_seconds=0).fit(checkpoint)
    trainer = tiny_trainer("cuda", precision=precision)
    trainer.fit(checkpoint)
    assert (trainer.losses[:, 0] > 0).all()

    network = trainer.network.eval()
    with trainer.compute.autocast():
        on_cuda = network.embed(PIXELS.cuda())[0].cpu()
    assert (on_cuda * network.cpu().embed(PIXELS)[0]).sum(dim=1).min() > 0.99


@pytest.mark.parametrize("case", HARD_CASES)
def test_rankings_on_cuda_equal_those_on_the_cpu(case):
    pytest.importorskip("scipy")
    points, protocol = hard_case(case)
    on_cuda = choose_engine(points, RuntimeSettings(device="cuda", block_size=100))
    assert on_cuda._vectors.is_cuda
    assert rank_both(on_cuda, protocol) == rank_both(ENGINES["numpy"](points, 100), protocol)


@pytest.mark.parametrize("compiled", [False, True])
def test_graphed_steps_train_as_on_the_cpu_and_none_waits(compiled):
    settings = {"precision": "float32", "drop_path": 0, "flip": 0, "pad": 0, "erase": 0}
    on_cpu, on_cuda = (tiny_trainer(device, **settings) for device in ("cpu", "cuda"))
    assert isinstance(on_cuda._model._pool, GraphedForward)
    if compiled:
        assert compile_branches(on_cuda.network, on_cuda.compute, [(8, 3, 32, 32)])
    batch = PIXELS[:8].cuda(), LABELS[:8].cuda()
    try:
        for _ in range(3):
            on_cpu.train_step(PIXELS[:8], LABELS[:8])
            on_cuda.train_step(*batch)
            torch.cuda.set_sync_debug_mode("error")  # the first step may wait, as it sets up
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.testing.assert_close(on_cuda.losses.cpu(), on_cpu.losses, rtol=0.02, atol=0.02)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("backbone", BACKBONES)
def test_graphs_give_the_gradients_and_statistics_of_plain_passes(backbone, precision):
    """The weights, the images and the seed change between replays, and then the size does."""
    trainer = tiny_trainer("cuda", backbone, drop_path=0.5, model=BACKBONES[backbone])
    network, dtype = trainer.network, getattr(torch, precision)

    def plain(images):
        with torch.autocast("cuda", dtype, enabled=precision != "float32"):
            return network(images)

    def step(forward, images, seed):
        torch.manual_seed(seed)
        network.zero_grad()
        with buffers_restored(network):
            pooled = torch.stack(forward(images))
            pooled.square().sum().backward()
            gradients = [one.grad for one in network.branches.parameters()]
            parts = [pooled], gradients, list(network.buffers())
            return [torch.cat([one.detach().flatten() for one in part]) for part in parts]

    graphed = GraphedForward(plain, network)
    for seed, side in enumerate((32, 32, 32, 64, 64)):
        images = torch.randn(8, side, side, 3, device="cuda").permute(0, 3, 1, 2)
        for found, right in zip(*(step(f, images, seed) for f in (graphed, plain)), strict=True):
            assert (found - right).norm() <= 0.01 * right.norm()
        for parameter in network.parameters():
            parameter.data.mul_(0.9)
