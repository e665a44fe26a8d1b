"""An S3 server on loopback, and the settings that keep every client from going anywhere else."""

import logging
import uuid
from contextlib import contextmanager

import boto3
from moto.server import ThreadedMotoServer

SECRET = "dummy-secret-4f1c9a7e2b6d8035"


def settings(endpoint):
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "FSSPEC_S3_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": "/dev/null",
        "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_MAX_ATTEMPTS": "1",
        # For GDAL, which is never meant to see such an address.
        "AWS_S3_ENDPOINT": endpoint.removeprefix("http://"),
        "AWS_HTTPS": "NO",
        "CPL_AWS_AUTODETECT_EC2": "NO",
        "no_proxy": "127.0.0.1",
    }


@contextmanager
def s3_server():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    finally:
        server.stop()


class Bucket:
    """Make it with `settings` in the environment."""

    def __init__(self, endpoint):
        self.name, self._client = uuid.uuid4().hex, boto3.client("s3", endpoint_url=endpoint)
        self._client.create_bucket(Bucket=self.name)
        self.url = f"s3://{self.name}"

    def keys(self):
        listed = self._client.list_objects_v2(Bucket=self.name)
        return sorted(one["Key"] for one in listed.get("Contents", ()))
