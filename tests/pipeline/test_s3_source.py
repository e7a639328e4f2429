import shutil
from pathlib import Path

import pytest

from reid_core.config.data import DataSettings
from reid_core.data.dataset import Dataset
from reid_core.data.sources.location import check_source, open_source
from reid_core.errors import BadInput, Unavailable
from tests.support.market import jpeg, write_market


def test_a_prefix_past_1000_keys_and_a_zip_give_what_the_folder_gives(s3, tmp_path, prepare):
    folder = write_market(tmp_path / "market")
    for number in range(1000):  # these sort first, and fill a page of the listing
        s3.put(f"sets/market/a-note-{number}.txt", b"")
    s3.put("sets/market/query/", b"")
    s3.put("sets/market-2/query/0011_c1.jpg", b"another prefix")
    archive = Path(shutil.make_archive(tmp_path / "market", "zip", folder))
    prefix = s3.upload(folder, "sets/market")
    sources = [str(folder), prefix, s3.put("sets/market.zip", archive.read_bytes())]
    results = [{f.name: f.read_bytes() for f in prepare(s).iterdir()} for s in sources]
    assert results[0] == results[1] == results[2]


def test_dvc_sees_a_change_on_s3(workspace, s3):
    address = s3.upload(workspace / "data/market", "market")
    workspace.use_tiny({}, source=address)
    assert workspace.repro().ran == ["prepare", "report"]  # which names the source
    assert workspace.stale_stages() == []
    before = Dataset(workspace / "artifacts/dataset").fingerprint
    s3.put("market/query/0011_c1s1_000032_00.jpg", jpeg(999))
    assert workspace.repro("prepare").ran == ["prepare"]
    assert Dataset(workspace / "artifacts/dataset").fingerprint != before


def test_what_the_user_must_mend_is_bad_input(s3, monkeypatch):
    with pytest.raises(BadInput, match="no-such-bucket does not exist"):
        check_source("s3://no-such-bucket/market")
    with pytest.raises(BadInput, match="Nothing lies at"):
        check_source(f"s3://{s3.bucket}/market")
    s3.interfere = lambda request: (403, "InvalidAccessKeyId")
    with pytest.raises(BadInput, match=r"refused \(InvalidAccessKeyId\)"):
        check_source(f"s3://{s3.bucket}/market")
    monkeypatch.setenv("AWS_PROFILE", "unknown")
    with pytest.raises(BadInput, match="AWS_PROFILE"):
        check_source(f"s3://{s3.bucket}/market")


def test_a_passing_failure_is_retried_and_a_lasting_one_is_not_bad_input(s3, monkeypatch):
    s3.put("market/a.jpg", b"a")
    failures = [(503, "SlowDown")]
    s3.interfere = lambda request: failures.pop() if failures else None
    with open_source(f"s3://{s3.bucket}/market/", None) as files:
        assert (files["a.jpg"](), failures) == (b"a", [])
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    s3.server.stop()
    with pytest.raises(Unavailable):
        check_source(f"s3://{s3.bucket}/market")


def test_an_upload_while_it_is_read_fails_the_stage(s3):
    s3.put("market/a.jpg", b"a")
    with pytest.raises(BadInput, match="changed"), open_source(f"s3://{s3.bucket}/market", None):
        s3.put("market/b.jpg", b"b")


@pytest.mark.parametrize("address", ["s3://id:hunter2@b/x", "https://b.invalid/x?sig=hunter2"])
def test_credentials_in_an_address_are_refused_and_not_repeated(address):
    with pytest.raises(BadInput, match="without credentials") as error:
        DataSettings.parse({"source": address}, "data")
    assert "hunter2" not in str(error.value)
