import numpy as np
import pytest
from PIL import Image

from reid_core.data.dataset import Dataset
from reid_core.data.images import decode
from tests.support.sources import labels

FRAMES = (1, 2, 3, 40)


def write_sequence(folder, lines, boxes="gt/gt.txt", frame_name="img1/{:06d}.png", first=1):
    """In frame f, the pixel at (x, y) is (4x, 4y, 5f)."""
    x, y = np.meshgrid(np.arange(60), np.arange(40))
    for frame in FRAMES:
        path = folder / frame_name.format(frame - 1 + first)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(np.dstack([4 * x, 4 * y, 0 * x + 5 * frame]))).save(path)
    (folder / boxes).parent.mkdir(exist_ok=True)
    (folder / boxes).write_text("\n".join(lines))


def tracks(ending=",1,1,1", left=0):
    return [f"{f},{t},{left + 20 * t},5,10,20{ending}" for t in (1, 2) for f in FRAMES]


@pytest.mark.parametrize(
    ("lines", "place"),
    [
        (tracks(), {}),
        (tracks(""), {"boxes": "tracks.txt", "frame_name": "{}.png"}),
        (tracks(",0.87,-1,-1,-1"), {"boxes": "../street.txt"}),
        (tracks(",1,7.5,0.1,0"), {"boxes": "gt.txt"}),
        (tracks(",1,-1,-1"), {"frame_name": "img1/frame_{:06d}.PNG", "first": 0}),
        (["\ufeffframe id x y w h", *(f"{line.replace(',', ' ')}\r" for line in tracks(""))], {}),
    ],
    ids=["ground truth", "six columns", "tracker", "world coordinates", "from frame 0", "spaces"],
)
def test_crops_as_trackers_and_labelling_tools_describe_them(prepare, tmp_path, lines, place):
    write_sequence(tmp_path / "street", lines, **place)
    dataset = Dataset(prepare(tmp_path, test_fraction=1))
    assert dataset.labels("query")["frame"].to_pylist() == [1, 1]
    last = dataset.labels("gallery").to_pylist()[-1]
    assert (last["identity"], last["tracklet"], last["frame"]) == ("street/2", "street/2", 40)
    crop = np.asarray(decode(dataset.images("gallery", [5])[5]))
    assert crop.shape == (20, 10, 3)
    assert crop[0, 0].tolist() == pytest.approx([160, 20, 200], abs=2)


def test_flags_classes_visibility_and_the_frames_edge(survey, prepare, tmp_path):
    others = ["1,3,0,0,9,9,0,1,1", "1,4,0,0,9,9,1,7,1", "1,5,0,0,9,9,1,1,0.1", "1,-1,0,0,9,9,1,1,1"]
    others += ["1,6,70,0,9,9,1,1,1", "1,7,-5.2,30,15,99,1,1,1"]
    write_sequence(tmp_path, tracks() + others)
    found = survey(tmp_path, test_fraction=1)
    assert found.problems == []
    assert found.protocol.description() == {"name": "frame-gap", "min_frame_gap": 30}
    assert found.dropped == {
        "boxes marked to be ignored": 1,
        "boxes of class 7, which is not in data.classes": 1,
        "boxes below data.min_visibility": 1,
        "boxes without a track": 1,
        "boxes outside their frame": 1,
    }
    assert decode(Dataset(prepare(tmp_path, test_fraction=1)).images("gallery", [0])[0]).size == (
        10,
        10,
    )
    wider = survey(tmp_path, test_fraction=1, classes=[1, 7], min_visibility=0, frame_step=3)
    kept = set(labels(wider, "identity", "frame").values())
    assert kept == {(f"sequence/{t}", 1) for t in "12457"} | {(f"sequence/{t}", 40) for t in "12"}
    assert "min_frame_gap" in survey(tmp_path, gap=40, test_fraction=1).problems[0]


@pytest.mark.parametrize("seed", range(4))
def test_mot17s_sequences_count_once_and_stay_whole(survey, tmp_path, seed):
    for left, number in ((0, "02"), (8, "04")):
        for detector in ("DPM", "FRCNN", "SDP"):
            write_sequence(tmp_path / f"train/MOT17-{number}-{detector}", tracks(left=left))
    write_sequence(tmp_path / "test/MOT17-01-DPM", ["1,-1,0,0,9,9,0.5"], "det/det.txt")
    found = survey(tmp_path, seed=seed)
    assert found.problems == []
    sides = {(who, split == "train") for who, split in labels(found, "identity", "split").values()}
    assert len(sides) == 4
    assert sorted(side for _, side in {(who[:8], side) for who, side in sides}) == [False, True]
    assert found.dropped == {
        "frames of a sequence that is there already": 16,
        "images outside the mot layout": 4,
    }


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("9,1,0,0,9,9", "frame000009-track1 cannot be read: it is missing"),
        ("1,9,0,0,9", "line 9"),
        ("1,9,0,0,nan,9", "line 9"),
        ("1,1,0,0,9,9", "second box"),
    ],
)
def test_faults_are_named(survey, tmp_path, line, cause):
    write_sequence(tmp_path, [*tracks(), line])
    [problem] = survey(tmp_path, test_fraction=1).problems
    assert cause in problem
