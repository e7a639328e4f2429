import csv
import io
import resource
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from reid_core.config.runtime import RuntimeSettings
from reid_core.config.train import TrainSettings
from reid_core.data.protocol import Protocol
from reid_core.errors import BadInput, Unavailable
from reid_core.evaluation.scores import Scores
from reid_core.models.compute import Compute
from reid_core.progress import Forecast
from reid_core.retrieval.distances import Points
from reid_core.retrieval.engines.choice import choose_engine
from reid_core.retrieval.ranking import rank
from reid_core.training import history
from reid_core.training.schedule import Schedule
from reid_core.training.validation import Validation
from tests.support.sources import label_table
from tests.support.training import EVERY_TERM, LABELS, PIXELS, TinyData, tiny_trainer


@pytest.mark.parametrize(("training_images", "steps_per_epoch"), [(12_936, 202), (32_621, 509)])
def test_the_default_schedule_is_the_papers_equation_8(training_images, steps_per_epoch):
    schedule = Schedule(TrainSettings(lr=1), training_images)
    by_epoch = [(epoch + 1) / 10 for epoch in range(10)] + [1] * 30 + [0.1] * 30 + [0.01] * 50
    expected = [rate for rate in by_epoch for _ in range(steps_per_epoch)]
    assert [schedule.rate(step) for step in range(schedule.steps)] == pytest.approx(expected)


def test_the_linear_schedule_holds_and_then_falls_to_zero():
    schedule = Schedule(
        TrainSettings(lr=1, schedule="linear", max_steps=100, decay_at=[0.6]), 12_936
    )
    assert [schedule.rate(step) for step in (0, 10, 60, 80, 99)] == pytest.approx(
        [0.1, 1, 1, 0.5, 0.025]
    )


@pytest.mark.parametrize(
    ("images", "changes", "steps"),
    [(500, {}, 150), (12_936, {}, 606), (500, {"epochs": 0}, 0), (500, {"max_steps": 9}, 9)],
)
def test_the_length_follows_the_data_down_to_a_floor(images, changes, steps):
    assert (
        Schedule(TrainSettings(**{"epochs": 3, "min_steps": 150} | changes), images).steps == steps
    )


def test_training_says_once_how_long_it_will_take_going_by_its_warm_steps(monkeypatch, capsys):
    forecast = Forecast(step=10, last_step=75)
    for step, seconds in [(11, 100), (12, 200), (13, 202), (14, 204), (15, 206), (16, 208)]:
        monkeypatch.setattr(
            "reid_core.progress.time", SimpleNamespace(monotonic=lambda now=seconds: now)
        )
        forecast.update(step)
    assert capsys.readouterr().err == "Training will take about 02:00 more.\n"


def test_images_grow_once_and_the_forecast_counts_their_cost():
    trainer = tiny_trainer(
        data=TinyData(pixels=PIXELS.repeat(1, 3, 2, 1)), start_scale=0.5, grow_at=0.75
    )
    sizes = []
    trainer.network.register_forward_pre_hook(lambda _, given: sizes.append(given[0].shape[2:]))
    trainer.fit()
    assert sizes == [(48, 32)] * 6 + [(96, 64)] * 2
    assert list(map(trainer.schedule.work, (4, 6, 8))) == [1, 1.5, 3.5]


@pytest.mark.parametrize("terminal", [True, False])
def test_the_time_left_counts_the_larger_images_to_come(monkeypatch, terminal):
    trainer, stream = tiny_trainer(start_scale=0.5, grow_at=0.5, data=TinyData(3)), io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr("reid_core.training.trainer.SECONDS_BETWEEN_LOOKS", 0)
    clock = SimpleNamespace(monotonic=lambda: 10 * trainer.step)
    monkeypatch.setattr("reid_core.progress.time", clock)
    with pytest.raises(KeyboardInterrupt):
        trainer.fit()
    # One small step of 10 s is left, and four that have four times the pixels.
    assert "02:50 left, step 3/8" in stream.getvalue()


def test_a_shortened_cosine_run_keeps_its_shape():
    schedule = Schedule(TrainSettings(lr=1, schedule="cosine", max_steps=120), 12_936)
    assert schedule.steps == 120
    rates = [schedule.rate(step) for step in (0, 4, 10, 65, 119)]
    assert rates == pytest.approx([0.1, 0.5, 1, 0.5, 0], abs=1e-3)


@pytest.mark.parametrize(
    ("settings", "checkpoint_seconds", "resumes_at"),
    [
        ({"precision": "float32"}, 1000, 4),
        ({"precision": "bfloat16"}, 0, 6),
        ({"precision": "float16", "optimizer": "sgd"}, 0, 6),
        ({"backbone": "test_convnext", "optimizer": "adamw", "layer_decay": 0.8}, 0, 6),
        ({"loss": EVERY_TERM, "schedule": "linear"}, 0, 6),
        ({"start_scale": 0.5, "grow_at": 0.9, "model": {"whitening": True}}, 0, 6),
        ({"optimizer": "lamb", "head_lr": 0.01, "norm_weight_decay": 0}, 0, 6),
    ],
)
def test_a_resumed_run_ends_in_the_same_state(
    tmp_path, capsys, settings, checkpoint_seconds, resumes_at
):
    whole, resumed = tiny_trainer(**settings), tiny_trainer(**settings)
    whole.fit()
    with pytest.raises(KeyboardInterrupt):
        tiny_trainer(data=TinyData(6), checkpoint_seconds=checkpoint_seconds, **settings).fit(
            tmp_path / "cut.pt"
        )
    resumed.fit(tmp_path / "cut.pt")
    assert f"Resuming at step {resumes_at} of 8" in capsys.readouterr().err
    for part in ("model", "losses", "scaler"):
        ours, theirs = resumed.state_dict()[part], whole.state_dict()[part]
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_the_seed_changes_the_run():
    runs = [tiny_trainer(seed=seed, max_steps=1) for seed in (0, 1)]
    for trainer in runs:
        trainer.fit()
    assert runs[0].losses[0, 0] != runs[1].losses[0, 0]


@pytest.mark.parametrize(
    ("poisoned", "message"),
    [("weight", "loss is not finite at step 6"), ("running_var", "weights are not finite")],
)
def test_divergence_stops_training_and_keeps_the_last_good_checkpoint(tmp_path, poisoned, message):
    trainer, checkpoint = tiny_trainer(), tmp_path / "checkpoint.pt"

    def poison(*_):
        if trainer.step == 5:
            getattr(trainer.network.neck, poisoned).data.fill_(torch.nan)

    trainer.network.register_forward_pre_hook(poison)
    with pytest.raises(BadInput, match=f"{message}.*last good checkpoint"):
        trainer.fit(checkpoint)
    kept = torch.load(checkpoint)
    assert kept["step"] == 4
    assert all(tensor.isfinite().all() for tensor in kept["model"].values())


def test_training_goes_on_while_a_checkpoint_is_written_and_does_not_change_it(
    tmp_path, monkeypatch
):
    trainer, at_step_4, written = tiny_trainer(), tiny_trainer(data=TinyData(4)), []
    with pytest.raises(KeyboardInterrupt):
        at_step_4.fit()
    went_on, save = threading.Event(), torch.save
    trainer.network.register_forward_pre_hook(
        lambda *_: went_on.set() if trainer.step == 7 else None
    )

    def slow_save(state, stream):
        assert went_on.wait(60)
        written.append(state)
        save(state, stream)

    monkeypatch.setattr(torch, "save", slow_save)
    trainer.fit(tmp_path / "checkpoint.pt")
    assert [state["step"] for state in written] == [4, 8]
    for part in (lambda state: state["model"], lambda state: state["optimizer"]["state"]):
        torch.testing.assert_close(part(written[0]), part(at_step_4.state_dict()), rtol=0, atol=0)
    assert torch.load(tmp_path / "checkpoint.pt")["step"] == 8


def test_a_process_that_does_not_save_still_waits_for_its_device_only_by_the_clock(monkeypatch):
    trainer, looks = tiny_trainer(checkpoint_seconds=3, epochs=1), []
    trainer.context = SimpleNamespace(rank=1)
    clock = SimpleNamespace(monotonic=lambda: 100.0 if trainer.step else 0.0)
    monkeypatch.setattr("reid_core.training.trainer.time", clock)
    monkeypatch.setattr(Forecast, "update", lambda _, step: looks.append(step))
    trainer.fit()
    assert looks == [1, 4]


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "checkpoint.pt").write_bytes(b"PK\x03\x04")
    with pytest.raises(BadInput, match=r"checkpoint\.pt is damaged"):
        tiny_trainer().fit(tmp_path / "checkpoint.pt")


def test_a_long_history_is_averaged_into_fewer_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "MAX_ROWS", 3)
    trainer = tiny_trainer(lr=1, warmup=0, decay_at=[0.5])
    trainer.losses[:] = torch.arange(8.0)[:, None]
    history.write_history(tmp_path / "train.csv", trainer)
    rows = csv.DictReader((tmp_path / "train.csv").read_text().splitlines())
    assert [(r["step"], r["epoch"], r["lr"], r["loss"], r["itm_triplet"]) for r in rows] == [
        ("3", "0.75", "1", "1", "1"),
        ("6", "1.5", "0.1", "4", "4"),
        ("8", "2", "0.1", "6.5", "6.5"),
    ]


@pytest.mark.parametrize(
    ("cpu", "gpu", "chosen"),
    [
        ({"avx2": True}, None, ("cpu", "float32")),
        ({"avx512_bf16": True}, None, ("cpu", "bfloat16")),
        ({"amx_bf16": True}, (7, 5), ("cuda", "float16")),
        ({}, (9, 0), ("cuda", "bfloat16")),
    ],
)
def test_auto_follows_the_hardware(monkeypatch, cpu, gpu, chosen):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: cpu)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(gpu))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(bool(gpu)))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: gpu)
    compute = Compute.choose("auto", "auto")
    assert (compute.device.type, compute.precision) == chosen


def test_a_device_that_is_not_there():
    with pytest.raises(BadInput, match=r"runtime\.device"):
        Compute.choose("cuda:99", "auto")


class ScriptedValidation:
    def __init__(self, *scores):
        self.scores = list(scores)

    def mean_average_precision(self, network, compute):
        return self.scores.pop(0)


@pytest.mark.parametrize(("keep", "step"), [("best", 4), ("last", 12)])
def test_validation_chooses_the_weights_only_when_asked_and_across_a_resume(tmp_path, keep, step):
    checkpoint, validation = tmp_path / "checkpoint.pt", ScriptedValidation(70, 50, 70)
    with pytest.raises(KeyboardInterrupt):
        tiny_trainer(epochs=3, keep=keep, data=TinyData(4, validation)).fit(checkpoint)
    at_step = {4: torch.load(checkpoint)["model"]["network.neck.weight"]}
    trainer = tiny_trainer(epochs=3, keep=keep, data=TinyData(validation=validation))
    assert trainer.fit(checkpoint) == step
    at_step[12] = torch.load(checkpoint)["model"]["network.neck.weight"]
    assert not torch.equal(*at_step.values())
    assert trainer.validation_scores == {4: 70, 8: 50, 12: 70}
    assert torch.equal(trainer.network.neck.weight, at_step[step])


def test_validating_leaves_training_as_it_would_be():
    labels = label_table([{"identity": str(int(label))} for label in LABELS])
    validation = Validation(labels, lambda rows: PIXELS[rows // 4])  # alike within a person
    watched, unwatched = tiny_trainer(data=TinyData(validation=validation)), tiny_trainer()
    watched.fit()
    unwatched.fit()
    assert watched.validation_scores == {4: 100, 8: 100}
    ours, theirs = watched.network.state_dict(), unwatched.network.state_dict()
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_validation_gives_the_engines_map_ties_included():
    rng = np.random.default_rng(0)
    rows = [{"identity": str(n % 5), "camera": str(rng.integers(3))} for n in range(80)]
    vectors = torch.nn.functional.normalize(torch.tensor(rng.normal(size=(32, 9))))[
        rng.integers(32, size=80)
    ]
    labels, network = label_table(rows), torch.nn.Identity()
    network.embed = lambda given: (given, [])
    found = Validation(labels, vectors.__getitem__).mean_average_precision(
        network, Compute.choose("cpu", "float32")
    )
    points = Points.of(vectors.numpy(), 80, True)
    ranking = rank(choose_engine(points, RuntimeSettings()), Protocol(labels, None))["plain"]
    assert found == pytest.approx(Scores.of(ranking).summary()["mAP"], abs=1e-3)


@pytest.mark.parametrize(
    ("frozen", "moves"),
    [
        ({}, {"backbone", "head", "norm"}),
        ({"head_lr": 0}, {"backbone", "norm"}),
        ({"norm_lr": 0}, {"backbone", "head"}),
    ],
)
def test_each_parameter_group_has_its_own_rate(frozen, moves):
    trainer = tiny_trainer(max_steps=1, **frozen)
    parts = {
        "backbone": trainer.network.branches[0].trunk.conv1[0].weight,
        "head": trainer.objective.integrate.weight,
        "norm": trainer.network.neck.weight,
    }
    before = {name: part.clone() for name, part in parts.items()}
    trainer.fit()
    assert {name for name in parts if not torch.equal(parts[name], before[name])} == moves


def test_layer_decay_lowers_the_rate_once_for_each_later_block():
    """Adam's first step moves each weight by its rate."""
    settings = {"lr": 0.01, "warmup": 0, "decay_at": [], "weight_decay": 0, "max_steps": 1}
    trainer = tiny_trainer(
        backbone="test_vit", model={"last_stride": 2}, layer_decay=0.5, drop_path=0, **settings
    )
    trunk = trainer.network.branches[0].trunk
    parts = [trunk.pos_embed, *(block.mlp.fc2.bias for block in trunk.blocks), trunk.norm.weight]
    before = [part.clone() for part in parts]
    trainer.fit()
    moved = [(part - old).abs().max().item() for part, old in zip(parts, before, strict=True)]
    assert moved == pytest.approx(
        [0.01 * 0.5**later for later in (6, 5, 4, 3, 2, 1, 0, 0)], rel=0.01
    )


@pytest.mark.parametrize(
    ("name", "cause"), [("adamv", "Did you mean adam"), ("adahessian", "second")]
)
def test_an_optimiser_that_cannot_be_used_never_becomes_adam(name, cause):
    with pytest.raises(BadInput, match=cause):
        tiny_trainer(optimizer=name)


def test_a_full_disk_is_named_and_the_last_checkpoint_stays(tmp_path):
    checkpoint, limits = tmp_path / "checkpoint.pt", resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(KeyboardInterrupt):
        tiny_trainer(data=TinyData(4)).fit(checkpoint)
    trainer = tiny_trainer()
    resource.setrlimit(resource.RLIMIT_FSIZE, (checkpoint.stat().st_size // 2, limits[1]))
    try:
        with pytest.raises(Unavailable, match=r"no room for .*checkpoint\.pt.*resumes"):
            trainer.fit(checkpoint)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (torch.load(checkpoint)["step"], list(tmp_path.iterdir())) == (4, [checkpoint])
