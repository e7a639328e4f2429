import io
import lzma
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from reid_core.data.dataset import SPLITS, Dataset
from reid_core.data.images import UnreadableImage, decode
from reid_core.data.sources.market import list_market
from reid_core.data.sources.prepare import prepare_dataset
from reid_core.errors import BadInput
from tests.support.market import jpeg, write_market


@pytest.fixture
def source(tmp_path):
    return write_market(tmp_path / "download" / "Market 1501 é" / "v15")


@pytest.fixture
def prepare(tmp_path_factory):
    def run(source, workers=None):
        folder = tmp_path_factory.mktemp("prepared") / "dataset"
        prepare_dataset(str(source), folder, workers)
        return folder

    return run


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_labels_counts_and_original_bytes(source, prepare):
    dataset = Dataset(prepare(source))
    assert dataset.description["splits"] == {
        "train": {"images": 32, "identities": 8, "cameras": 3, "distractors": 0},
        "query": {"images": 4, "identities": 4, "cameras": 1, "distractors": 0},
        "gallery": {"images": 14, "identities": 4, "cameras": 3, "distractors": 2},
    }
    assert dataset.description["dropped"] == {"junk (identity -1)": 1}
    last = dataset.labels("gallery").to_pylist()[-1]
    assert (last["identity"], last["camera"]) == ("0014", "3")
    assert dataset.images("gallery", [13]) == {13: (source / last["path"]).read_bytes()}


def test_the_real_file_names_give_the_published_counts(reference):
    names = lzma.decompress((reference / "layouts/market1501.txt.xz").read_bytes()).decode()
    samples = list_market(dict.fromkeys(names.splitlines()), "market").samples
    images = Counter(sample.split for sample in samples)
    people = Counter(split for split, _ in {(s.split, s.identity) for s in samples if s.identity})
    assert images == {"train": 12_936, "query": 3_368, "gallery": 15_913}
    assert people == {"train": 751, "query": 750, "gallery": 750}
    assert sum(sample.identity is None for sample in samples) == 2_798


@pytest.mark.parametrize("separator", ["/", "\\"])
def test_depth_zipping_and_clutter_change_no_byte(source, prepare, tmp_path, separator):
    clean = contents(prepare(source, workers=1))
    download = tmp_path / "download"
    clutter = ["query/Thumbs.db", "query/._0011_c1.jpg", "gt_bbox/0001_c1s1.jpg", "readme.txt"]
    clutter += [f"__MACOSX/{name}/1_c1.jpg" for name in ("query", "bounding_box_test")]
    for name in clutter:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text("not a picture")
    with zipfile.ZipFile(tmp_path / "market.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted((f for f in download.rglob("*") if f.is_file()), reverse=True):
            archive.writestr(separator.join(file.relative_to(download).parts), file.read_bytes())
    assert contents(prepare(download, workers=3)) == clean
    assert contents(prepare(tmp_path / "market.zip")) == clean


def test_a_changed_image_changes_the_fingerprint(source, prepare):
    before = Dataset(prepare(source)).fingerprint
    next((source / "query").iterdir()).write_bytes(jpeg(999))
    assert Dataset(prepare(source)).fingerprint != before


def test_all_unreadable_images_are_named(source, prepare):
    broken = {
        "bounding_box_train/0001_c1_cut.jpg": jpeg(0, (64, 128))[:-200],
        "query/0011_c1_empty.jpg": b"",
        "bounding_box_test/0011_c2_page.jpg": b"<html>",
    }
    for name, content in broken.items():
        (source / name).write_bytes(content)
    (source / "query/0011_c1_link.jpg").symlink_to("gone.jpg")
    with pytest.raises(BadInput) as error:
        prepare(source)
    assert all(name in str(error.value) for name in [*broken, "0011_c1_link.jpg"])


def link_query_folder(source):
    (source / "query").symlink_to((source / "query").rename(source.parent.parent / "elsewhere"))


def keep_only_camera_1(source):
    for file in source.glob("bounding_box_test/*_c[23]*"):
        file.unlink()


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda source: shutil.rmtree(source.parent), "does not exist"),
        (shutil.rmtree, "no images in bounding_box_train, query, bounding_box_test"),
        (lambda source: shutil.rmtree(source / "query"), "no images in query"),
        (lambda source: shutil.copytree(source, source.with_name("copy")), "holds 2 datasets"),
        (lambda source: (source / "query/IMG_1.jpg").write_bytes(jpeg(0)), "query/IMG_1.jpg"),
        (link_query_folder, "link to a folder"),
        (keep_only_camera_1, "No query can be scored"),
    ],
)
def test_sources_that_cannot_work(source, prepare, harm, cause):
    harm(source)
    with pytest.raises(BadInput, match=cause):
        prepare(source.parent)


def test_a_zip_cut_short(source, prepare, tmp_path):
    archive = Path(shutil.make_archive(tmp_path / "market", "zip", source))
    archive.write_bytes(archive.read_bytes()[:5000])
    with pytest.raises(BadInput, match="fetch it again"):
        prepare(archive)


def saved(image, **options):
    content = io.BytesIO()
    image.save(content, "PNG", **options)
    return content.getvalue()


def test_decoding_gives_the_picture_that_a_viewer_shows():
    grey = np.array([[0, 100, 200]], np.uint8)
    rotated = Image.Exif()
    rotated[0x0112] = 6
    for content in (
        saved(Image.fromarray(grey)),
        saved(Image.fromarray(grey).convert("P")),
        saved(Image.fromarray(grey.astype(np.uint16) * 257)),
        saved(Image.fromarray(np.rot90(grey)), exif=rotated),
    ):
        assert np.array_equal(decode(content), np.dstack([grey] * 3))


def test_a_picture_past_the_pixel_limit_is_refused():
    with pytest.raises(UnreadableImage, match="50,000,000 pixels"):
        decode(saved(Image.new("1", (10_000, 5_001))))


def test_synthetic_people_are_seeded_and_the_test_people_unseen(prepare, tmp_path):
    path, settings = tmp_path / "people.yaml", "train_identities: 5\ntest_identities: 3\n"
    path.write_text(f"{settings}distractors: 2")
    first = prepare(path, workers=1)
    assert contents(prepare(path, workers=2)) == contents(first)
    train, query, gallery = (set(Dataset(first).labels(s)["identity"].to_pylist()) for s in SPLITS)
    assert (len(train), len(query), train & query) == (5, 3, set())
    assert gallery == query | {None}

    path.write_text(f"{settings}distractors: 2\nseed: 1")
    assert Dataset(prepare(path)).fingerprint != Dataset(first).fingerprint
    path.write_text(f"{settings}distracters: 2")
    with pytest.raises(BadInput, match=r"Did you mean people\.distractors"):
        prepare(path)
