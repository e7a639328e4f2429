import pytest
import torch

from reid_core.training.loop import train_to_end
from tests.support.training import PIXELS, images, tiny_trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_a_run_begun_on_the_cpu_ends_on_cuda_and_describes_alike(tmp_path, precision):
    checkpoint = tmp_path / "checkpoint.pt"
    with pytest.raises(KeyboardInterrupt):
        train_to_end(tiny_trainer(precision=precision), images(2), checkpoint, 0)
    trainer = tiny_trainer("cuda", precision=precision)
    train_to_end(trainer, images(device="cuda"), checkpoint, 1000)
    assert (trainer.losses[:, 0] > 0).all()

    network = trainer.network.eval()
    with trainer.compute.autocast():
        on_cuda = network.describe(PIXELS.cuda())[0].cpu()
    assert (on_cuda * network.cpu().describe(PIXELS)[0]).sum(dim=1).min() > 0.99
