import os
import resource
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from reid_core.api import BadInput, Gallery, Model, Selection, Unavailable
from reid_core.data.sources import cropping
from reid_core.data.sources.video import read_frames
from reid_core.inference.galleries import index
from tests.released import STORED
from tests.support.models import found, refused, succeeded, write_model
from tests.support.videos import film_people


@pytest.fixture(scope="module")
def loaded():
    """A small model with a calibration, which needs no torch."""
    return Model(STORED / "exported.onnx")


@pytest.fixture
def gallery(loaded, crops):
    with Gallery.create("g.gallery", loaded) as made:
        yield made


@pytest.fixture
def draw(loaded):
    rng = np.random.default_rng(0)

    def vectors(count):
        rows = rng.normal(size=(count, loaded.dimensions))
        return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)

    return vectors


def ids(result):
    return [match.id for match in result.matches]


@pytest.mark.parametrize("memory", ["held", "not wanted", "outgrown"])
def test_another_reader_follows_any_adds_and_removes(gallery, loaded, draw, memory, monkeypatch):
    if memory == "outgrown":
        monkeypatch.setattr(index, "free_memory", lambda: 30_000)
    reader = Gallery("g.gallery", loaded, in_memory=memory != "not wanted")
    rng, held = np.random.default_rng(1), {}
    for _ in range(150):
        person, camera = f"p{rng.integers(9)}", f"c{rng.integers(2)}"
        if rng.random() < 0.7:
            tracklet, vectors = rng.choice([None, "1", "2"]), draw(rng.integers(1, 4))
            new = gallery.add(vectors, identity=person, camera=camera, tracklet=tracklet)
            held |= {i: (v, person, camera, tracklet) for i, v in zip(new, vectors, strict=True)}
        else:
            before, held = len(held), {i: crop for i, crop in held.items() if crop[1] != person}
            assert gallery.remove(identity=person) == before - len(held)
        if rng.random() < 0.5 and camera in reader.cameras:
            [query], best = draw(1), {}
            wanted = [i for i in held if held[i][2] == camera]
            for i in sorted(wanted, key=lambda i: -held[i][0].astype(float) @ query):
                best.setdefault(held[i][1:] if held[i][3] else i, i)
            [result] = reader.search(query, top=5, camera=camera, false_match_rate=0.5)
            assert ids(result) == list(best.values())[:5]
            sizes = np.unique([held[i][1] for i in wanted], return_counts=True)[1]
            assert result.threshold == loaded.calibration.threshold(0.5, sizes).similarity
            assert len(reader) == len(held)
    assert reader.cameras == sorted({crop[2] for crop in held.values()})


def test_an_empty_gallery_finds_nobody_and_says_why(gallery, draw):
    for _ in range(2):
        [result] = gallery.search(draw(1), camera="door")
        assert (result.matches, result.verdict) == ([], None)
        assert "holds no crops" in result.note
        [added] = gallery.add(draw(1))
        assert ids(gallery.search(draw(1))[0]) == [added]
        assert gallery.remove(id=added) == 1
    assert added == 2  # an id is never used twice


def test_a_stored_crop_or_track_is_a_query_that_never_finds_itself(gallery, draw):
    vectors = draw(6)
    track = gallery.add(vectors[:2], camera="door", tracklet=7, frame=[10, 11])
    others = gallery.add(vectors[2:], camera="hall", tracklet=[np.float32(7), 8, 9, None])
    for selection, query in (
        (Selection(id=track[0]), vectors[:1]),
        (Selection(camera="door", tracklet=7), vectors[:2]),
    ):
        [result] = gallery.search(selection)
        [expected] = gallery.search(query, camera="hall", same_person=True)
        assert result.matches[0].similarity == pytest.approx(expected.matches[0].similarity)
        assert ids(result) == ids(expected)
        assert sorted(ids(result)) == others
    for ambiguous in (
        lambda: gallery.search(Selection(tracklet=7)),
        lambda: gallery.remove(tracklet=7),
    ):
        with pytest.raises(BadInput, match="Also name its camera: door, hall"):
            ambiguous()
    with pytest.raises(BadInput, match="no crop with id 99"):
        gallery.search(Selection(id=99))
    with pytest.raises(BadInput, match="'door' and 'Door' differ only in case"):
        gallery.remove(camera="Door")
    with pytest.raises(BadInput, match="Name an identity"):
        gallery.remove()
    assert len(gallery) == 6


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ({"identity": ["a"]}, "one identity for each of the 2"),
        ({"identity": ["b", " "]}, "not blank"),
        ({"identity": "x" * 257}, "at most 256"),
        ({"identity": "\ud800"}, "cannot be"),
        ({"camera": 1.5}, "cannot be 1.5"),
        ({"frame": -1}, "whole number from 0"),
        ({"identity": ["b", "ZOË"]}, "'Zoë' and 'ZOË' differ only in case"),
        ({"camera": ["Cam1", "cam1"]}, "differ only in case"),
        ({"pictures": "crops/a/0.jpg"}, "one picture for each"),
        ({"pictures": ["crops/a/0.jpg", b"text"]}, "Picture 1 cannot be read"),
    ],
)
def test_a_bad_add_adds_nothing(gallery, draw, labels, cause):
    gallery.add(draw(1), identity="Zoe\u0308")
    with pytest.raises(BadInput, match=cause):
        gallery.add(draw(2), **labels)
    assert len(gallery) == 1


def test_vectors_are_checked_and_made_unit(gallery, draw):
    [vector] = draw(1)
    for bad in (vector[:3], 0 * vector, np.nan * vector, [vector, vector[:3]], "text", None):
        with pytest.raises(BadInput, match="finite, nonzero rows"):
            gallery.add(bad)
    gallery.add(30 * vector)
    assert gallery.search(vector)[0].matches[0].similarity == pytest.approx(1)


def test_it_starts_from_parquet_and_is_written_back(loaded, crops, draw, reid):
    built = Gallery.build(crops, "g.parquet", loaded)
    live, queries = Gallery.create("g.gallery", loaded, start_from="g.parquet"), draw(3)

    def answers(gallery):
        results = gallery.search(queries, top=20, false_match_rate=0.5)
        return [(one.threshold, [replace(m, id=None) for m in one.matches]) for one in results]

    assert answers(live) == answers(built)
    live.add(draw(2), identity="new", pictures=sorted(crops.glob("a/*"))[:2])
    live.remove(identity="b")
    assert all(live.thumbnails(live.search(queries[0], top=20)[0].matches))
    live.export("g.parquet")
    assert answers(built) == answers(live)
    assert pq.read_table("g.parquet")["identity"].to_pylist() == [*"aaaccc", "new", "new"]
    # Embedding into either would drop the crops that came from no source.
    for out in ("g.parquet", "g.gallery"):
        assert "is not a gallery that" in refused(
            reid("embed", crops, "--out", out, "--model", loaded.path)
        )
    with pytest.raises(BadInput, match="start_from"):
        built.add(draw(1))


def test_a_videos_thumbnails_cost_one_decoding_for_all_searches(loaded, crops, draw, monkeypatch):
    film_people(Path("site"), cameras=("door",), people=4)
    gallery, decodings = Gallery.build("site", "g.parquet", loaded), []
    monkeypatch.setattr(
        cropping, "read_frames", lambda *given: decodings.append(1) or read_frames(*given)
    )
    for result in gallery.search(draw(3), top=2):
        assert [bool(jpeg) for jpeg in gallery.thumbnails(result.matches)] == [True, True]
    assert len(decodings) == 1


def test_the_search_command_reads_a_live_gallery(gallery, loaded, search):
    gallery.add(loaded.embed("crops/a/0.jpg"), identity="<b>Ann", pictures="crops/a/0.jpg")
    asked = {"gallery": "g.gallery", "model": loaded.path}
    [[match]] = [one["matches"] for one in found(search("crops/a/0.jpg", "--json", **asked))]
    assert (match["id"], match["identity"], match["verdict"]) == (1, "<b>Ann", "match")
    assert "<b>Ann" in succeeded(search("crops/a/0.jpg", "--html=p.html", **asked))
    assert Path("p.html").read_text().count("data:image/jpeg") == 2


def test_wrong_files_are_refused_and_left_whole(gallery, loaded, draw, tmp_path):
    gallery.add(draw(1))
    with closing(sqlite3.connect("mine.db")) as sql:
        sql.execute("CREATE TABLE mine (a)")
    for call, cause in (
        (lambda: Gallery.create("g.gallery", loaded), "exists"),
        (lambda: Gallery.create("crops/a/0.jpg", loaded), "exists"),
        (lambda: Gallery.create("new.parquet", loaded), "Name it new.gallery"),
        (lambda: Gallery.create("new", loaded, start_from=STORED / "features.parquet"), "another"),
        (lambda: Gallery("mine.db", loaded), "is no gallery"),
        (lambda: Gallery("g.gallery", Model(write_model(tmp_path / "m"))), "another model"),
        (lambda: gallery.export("g.gallery"), "is not a Parquet gallery"),
    ):
        with pytest.raises(BadInput, match=cause):
            call()
    assert len(gallery) == 1
    assert not Path("new").exists()
    os.remove("g.gallery")
    assert len(Gallery.create("g.gallery", loaded)) == 0
    with pytest.raises(BadInput, match="moved or replaced"):
        gallery.add(draw(1))


def test_a_full_disk_loses_nothing_that_was_acknowledged(gallery, loaded, draw):
    limits, acknowledged = resource.getrlimit(resource.RLIMIT_FSIZE), []

    def fill():
        for _ in range(1000):
            acknowledged.extend(gallery.add(draw(50)))

    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(Unavailable, match="Free some space"):
            fill()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert acknowledged
    acknowledged += gallery.add(draw(1))
    assert sorted(ids(Gallery("g.gallery", loaded).search(draw(1), top=10**6)[0])) == acknowledged


WRITER = """
import itertools, sys, numpy as np
from reid_core.api import Gallery, Model
gallery = Gallery("g.gallery", model := Model(sys.argv[1]))
for person in itertools.count(int(sys.argv[2])):
    gallery.add(np.random.rand(7, model.dimensions), identity=person)
    if person % 3 == 0:
        gallery.remove(identity=person)
    print(person, flush=True)
"""


def test_readers_see_whole_changes_and_a_kill_loses_none_that_was_acknowledged(
    gallery, loaded, draw
):
    query = draw(1)

    def people(reader):
        [result] = reader.search(query, top=10**6)
        names, counts = np.unique([m.identity for m in result.matches], return_counts=True)
        assert set(counts) <= {7}
        return set(map(int, names))

    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, loaded.path, first], stdout=subprocess.PIPE)
        for first in ("0", "1000000")
    ]
    try:
        acknowledged = [int(writer.stdout.readline()) for writer in writers]
        with ThreadPoolExecutor(3) as pool:
            list(
                pool.map(
                    people, [gallery, gallery, Gallery("g.gallery", loaded, in_memory=False)] * 4
                )
            )
        acknowledged += [int(writers[0].stdout.readline()) for _ in range(9)]
        gallery.close()
    finally:
        for writer in writers:
            writer.send_signal(signal.SIGKILL)
    acknowledged += [int(line) for writer in writers for line in writer.communicate()[0].split()]
    held = people(Gallery("g.gallery", loaded))
    assert held & set(acknowledged) == {person for person in acknowledged if person % 3}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /proc")
def test_a_folder_that_takes_no_file_is_refused_and_not_waited_for(loaded):
    with pytest.raises(BadInput, match=r"Cannot write /proc/g\.gallery"):
        Gallery.create("/proc/g.gallery", loaded)


@pytest.mark.parametrize("camera", [3, 3.0, np.float32(3), "3", np.array([3.0])])
def test_a_camera_is_searched_by_any_number_that_adds_to_it(gallery, draw, camera):
    gallery.add(draw(1), camera=4)
    added = gallery.add(draw(1), camera=camera)
    [result] = gallery.search(draw(1), camera=camera)
    assert ids(result) == list(added)
