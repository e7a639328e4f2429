"""A prefix or a zip on S3. Credentials and endpoint come from the usual AWS settings."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import boto3
from botocore import exceptions as aws
from botocore.config import Config

from reid_core.data.sources.files import Files, check_size, open_files, without_clutter
from reid_core.errors import BadInput, Unavailable

CHANGED = "changed while it was being read. Run this again once the upload has ended."


class Bucket:
    def __init__(self, address: str, connections: int = 1) -> None:
        self._address = address
        self._name, _, key = address.removeprefix("s3://").partition("/")
        self._key = key.rstrip("/")
        self._is_zip = key.lower().endswith(".zip")
        config = Config(retries={"mode": "standard"}, max_pool_connections=connections)
        with self._explained():
            self._client = boto3.Session().client("s3", config=config)

    def check(self) -> None:
        if next(self._objects(), None) is None:
            raise BadInput(f"Nothing lies at {self._address}. Correct data.source.")

    @contextmanager
    def open(self, scratch: Path | None) -> Iterator[Files]:
        """A zip is downloaded into `scratch` first."""
        self.check()
        objects = list(self._objects())
        if self._is_zip:
            with tempfile.TemporaryDirectory(dir=scratch, suffix=".partial") as folder:
                archive = Path(folder, self._key.rpartition("/")[2])
                with self._explained():
                    self._client.download_file(self._name, self._key, str(archive))
                with open_files(archive) as files:
                    yield files
        else:
            inside = len(self._key) + 1 if self._key else 0
            yield without_clutter({o["Key"][inside:]: partial(self._read, o) for o in objects})
        if _versions(objects) != _versions(list(self._objects())):
            raise BadInput(f"{self._address} {CHANGED}")

    def _objects(self) -> Iterator[dict[str, Any]]:
        prefix = self._key if self._is_zip or not self._key else f"{self._key}/"
        pages = self._client.get_paginator("list_objects_v2")
        with self._explained():
            for page in pages.paginate(Bucket=self._name, Prefix=prefix):
                found = page.get("Contents", [])
                yield from (o for o in found if not self._is_zip or o["Key"] == self._key)

    def _read(self, listed: dict[str, Any]) -> bytes:
        check_size(listed["Size"])
        with self._explained():
            reply = self._client.get_object(
                Bucket=self._name, Key=listed["Key"], IfMatch=listed["ETag"]
            )
            return bytes(reply["Body"].read())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Tells what the user must mend from what may pass. AWS's own text can quote a key."""
        try:
            yield
        except aws.ClientError as error:
            code, status = error.response["Error"]["Code"], error.response["ResponseMetadata"]
            if code == "NoSuchBucket":
                problem = f"has no bucket: {self._name} does not exist. Correct data.source."
            elif code in ("NoSuchKey", "PreconditionFailed"):
                problem = CHANGED
            elif status["HTTPStatusCode"] in (400, 401, 403) and code != "RequestTimeout":
                problem = (
                    f"was refused ({code}). Check the AWS credentials, "
                    "and that they may list and read this bucket."
                )
            else:
                raise Unavailable(f"S3 failed on {self._address} ({code}).") from None
            raise BadInput(f"{self._address} {problem}") from None
        except (aws.ConnectionError, aws.HTTPClientError, aws.IncompleteReadError) as error:
            raise Unavailable(f"S3 cannot be reached for {self._address}: {error}") from None
        except aws.BotoCoreError as error:
            raise BadInput(
                f"{self._address} cannot be read ({error}). Check the address, and set "
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
            ) from None


def _versions(objects: list[dict[str, Any]]) -> dict[str, str]:
    return {listed["Key"]: listed["ETag"] for listed in objects}
