"""The `data` section."""

import re

from pydantic import field_validator

from reid_core.config.section import InputPath, Section
from reid_core.errors import BadInput

DEMO_SOURCE = "inputs/synthetic.yaml"


class DataSettings(Section):
    source: InputPath = DEMO_SOURCE

    @field_validator("source")
    @classmethod
    def _holds_no_secret(cls, source: str) -> str:
        # BadInput passes through pydantic, whose own errors would quote the address.
        if "://" in source and not re.fullmatch(r"s3://[\w.-]+(/[^?]*)?", source):
            raise BadInput(
                "data.source must be a path, or an address like s3://BUCKET/PREFIX without "
                "credentials. Give those through the AWS environment variables or a profile."
            )
        return source
