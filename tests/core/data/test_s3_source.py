import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest

from reid_core.config.data import DataSettings
from reid_core.data.dataset import Dataset
from reid_core.data.sources.location import check_dvc_can_list, check_source, open_source
from reid_core.errors import BadInput, Unavailable
from tests.support.market import jpeg, write_market
from tests.support.workspace import TINY


@pytest.mark.slow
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
    settings = (f"--set={key}={value}" for key, value in TINY.items())
    workspace.run("reid", "use", "demo", "--source", address, *settings)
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
    with pytest.raises(Unavailable, match="changed"), open_source(f"s3://{s3.bucket}/market", None):
        s3.put("market/b.jpg", b"b")


@pytest.mark.parametrize("address", ["s3://id:hunter2@b/x", "https://b.invalid/x?sig=hunter2"])
def test_credentials_in_an_address_are_refused_and_not_repeated(address):
    with pytest.raises(BadInput, match="without credentials") as error:
        DataSettings.parse({"source": address}, "data")
    assert "hunter2" not in str(error.value)


def is_download(request):
    return request["REQUEST_METHOD"] == "GET" and request["PATH_INFO"].endswith((".jpg", ".zip"))


def read_all(address):
    with open_source(address, None) as files:
        return {name: read() for name, read in files.items()}


@pytest.fixture(params=["prefix", "zip"])
def address(request, s3):
    if request.param == "prefix":
        return s3.put("set/a.jpg", b"a picture").removesuffix("/a.jpg")
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("a.jpg", b"a picture")
    return s3.put("set.zip", content.getvalue())


@pytest.mark.parametrize("fault", ["cut", "corrupt"])
def test_a_broken_answer_is_asked_for_again(s3, address, fault):
    faults = [fault, fault]
    s3.interfere = lambda request: faults.pop() if faults and is_download(request) else None
    assert (read_all(address), faults) == ({"a.jpg": b"a picture"}, [])


@pytest.mark.parametrize(
    ("fault", "kind", "cause"),
    [
        ("corrupt", Unavailable, "keeps breaking.*checksum"),
        ((412, "PreconditionFailed"), Unavailable, "changed while"),
        ((403, "InvalidObjectState"), BadInput, "is archived"),
    ],
)
def test_a_download_that_keeps_failing_names_its_cause(s3, address, fault, kind, cause):
    s3.interfere = lambda request: fault if is_download(request) else None
    with pytest.raises(kind, match=cause):
        read_all(address)


def test_an_endpoint_without_a_scheme(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "127.0.0.1:9")
    with pytest.raises(BadInput, match="with its scheme"):
        check_source("s3://bucket/set")


def test_a_public_bucket_is_read_unsigned(s3, monkeypatch):
    address = s3.put("set/a.jpg", b"a picture").removesuffix("/a.jpg")
    allow = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": "s3:*",
        "Resource": f"arn:aws:s3:::{s3.bucket}/*",
    }
    s3.client.put_bucket_policy(Bucket=s3.bucket, Policy=json.dumps({"Statement": [allow]}))
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    signatures = set()
    s3.interfere = lambda request: signatures.add(request.get("HTTP_AUTHORIZATION"))
    assert (read_all(address), signatures) == ({"a.jpg": b"a picture"}, {None})
    with pytest.raises(BadInput, match="DVC needs AWS credentials"):
        check_dvc_can_list(address)
    s3.interfere = lambda request: (403, "AccessDenied")
    with pytest.raises(BadInput, match="is not public"):
        check_source(address)
