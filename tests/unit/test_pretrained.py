import pytest
import timm
import torch
from safetensors.torch import save_file

from reid_core.config.model import ModelSettings
from reid_core.errors import BadInput
from reid_core.models.network import Network
from reid_core.models.pretrained import starting_weights
from reid_core.models.start import Start
from reid_core.models.store import save_model


def from_file(path, backbone="test_resnet"):
    return starting_weights(ModelSettings(backbone=backbone, init_from=str(path)))


@pytest.mark.parametrize("classes", [0, 7, 1000])
def test_a_local_file_reaches_both_branches_whatever_its_classifier(tmp_path, classes):
    published = timm.create_model("test_convnext", num_classes=classes)
    published.head.norm.weight.data.normal_()
    save_file(published.state_dict(), tmp_path / "w.safetensors")
    weights = from_file(tmp_path / "w.safetensors", "test_convnext")
    first, second = Network(ModelSettings(backbone="test_convnext"), weights).branches
    for branch in (first, second):
        assert torch.equal(branch.trunk.stem[0].weight, published.stem[0].weight)
        assert torch.equal(branch.final_norm.weight, published.head.norm.weight)
    assert first.final_norm.weight.data_ptr() != second.final_norm.weight.data_ptr()


def test_a_file_with_the_convnext_authors_names_loads(tmp_path):
    state = timm.create_model("convnextv2_atto").state_dict()
    renames = [
        ("stem.", "downsample_layers.0."),
        *((f"stages.{i}.downsample.", f"downsample_layers.{i}.") for i in (1, 2, 3)),
        ("blocks.", ""),
        ("conv_dw", "dwconv"),
        ("mlp.fc", "pwconv"),
        ("mlp.grn.weight", "grn.gamma"),
        ("mlp.grn.bias", "grn.beta"),
        ("head.norm", "norm"),
        ("head.fc", "head"),
    ]
    theirs = {}
    for name, value in state.items():
        for ours, their in renames:
            name = name.replace(ours, their)
        theirs[name] = value.squeeze() if "pwconv" in name else value
    torch.save({"model": theirs}, tmp_path / "w.pt")
    del state["head.fc.weight"], state["head.fc.bias"]
    torch.testing.assert_close(from_file(tmp_path / "w.pt", "convnextv2_atto"), state)


def test_one_missing_tensor_is_an_error(tmp_path):
    state = timm.create_model("test_resnet").state_dict()
    del state["layer1.0.conv1.weight"]
    torch.save(state, tmp_path / "w.pth")
    with pytest.raises(BadInput, match=r"layer1\.0\.conv1\.weight is missing"):
        from_file(tmp_path / "w.pth")


def test_a_pickle_of_anything_but_tensors_is_refused(tmp_path):
    torch.save(timm.create_model("test_resnet"), tmp_path / "whole.pt")
    with pytest.raises(BadInput, match="only tensors"):
        from_file(tmp_path / "whole.pt")


def test_a_backbone_without_published_weights_never_starts_at_random():
    with pytest.raises(BadInput, match=r"another backbone.*local file"):
        starting_weights(ModelSettings(backbone="test_resnet.no_such_weights"))


@pytest.fixture
def ours(tmp_path):
    """A model of ours, and the settings that start from it."""
    architecture = {"backbone": "test_resnet", "height": 32, "width": 32}
    network = Network(ModelSettings(**architecture))
    network.neck.running_mean.normal_()
    save_model(tmp_path / "model", network, {})
    return network, architecture | {"init_from": str(tmp_path / "model")}


def test_a_model_of_ours_gives_every_tensor_even_at_another_size(ours):
    network, values = ours
    settings = ModelSettings(**values | {"height": 64})
    started = Start.load(settings, will_train=True).network(settings)
    torch.testing.assert_close(started.state_dict(), network.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"backbone": "resnet18"}, "model.backbone to test_resnet"),
        ({"branches": 1}, "model.branches to 2"),
        ({"height": 64, "last_stride": 2}, "model.last_stride to 1, model.height to 32"),
    ],
)
def test_a_model_that_would_not_be_scored_as_it_is(ours, change, advice):
    with pytest.raises(BadInput, match=advice):
        Start.load(ModelSettings(**ours[1] | change), will_train=False)


def test_a_models_weights_file_alone_is_refused(ours, tmp_path):
    settings = ModelSettings(**ours[1] | {"init_from": str(tmp_path / "model/model.safetensors")})
    with pytest.raises(BadInput, match="part of a model"):
        Start.load(settings, will_train=True)
