"""moto's S3 server."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devtools.processes import TOOLS, free_port, running

FAKE_AWS = {
    "AWS_ACCESS_KEY_ID": "fake-access-key",
    "AWS_SECRET_ACCESS_KEY": "fake-secret-key",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


@dataclass(frozen=True)
class S3:
    endpoint: str

    @property
    def environment(self) -> dict[str, str]:
        """Points every AWS client, Airflow's `aws_default` connection included, at this server."""
        return {**FAKE_AWS, "AWS_ENDPOINT_URL": self.endpoint, "AIRFLOW_CONN_AWS_DEFAULT": "aws://"}

    def client(self) -> Any:
        import boto3

        return boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            aws_access_key_id=FAKE_AWS["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=FAKE_AWS["AWS_SECRET_ACCESS_KEY"],
            region_name=FAKE_AWS["AWS_DEFAULT_REGION"],
        )


@contextlib.contextmanager
def s3_server() -> Iterator[S3]:
    port = free_port()
    command = [TOOLS / "moto_server", "-H", "127.0.0.1", "-p", str(port)]
    with (
        tempfile.TemporaryDirectory(prefix="lineage-s3-") as folder,
        running(command, Path(folder, "log"), port, env={**os.environ, **FAKE_AWS}),
    ):
        yield S3(f"http://127.0.0.1:{port}")
