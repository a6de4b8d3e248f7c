"""The sandbox's AWS account: moto, holding what the stacks would have put there."""

import json
import threading
from collections.abc import Iterable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import boto3
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from moto.s3.models import FakeKey, S3Backend

from mwaa_cutover import kit
from mwaa_cutover.config import Config
from mwaa_cutover.sandbox.environment import Environment
from mwaa_cutover.sandbox.folder import ACCOUNT

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_list_object_versions = S3Backend.list_object_versions


def _list_only_the_prefix(backend: S3Backend, bucket_name: str, *, prefix: str = "", **query: Any) -> Any:
    """moto copies the whole bucket for each listing of versions, and keeps the copies: 20 GB in a large rehearsal."""
    bucket: Any = backend.get_bucket(bucket_name)
    keys, wanted = bucket.keys, [item for item in bucket.keys.iterlists() if item[0].startswith(prefix)]
    bucket.keys = SimpleNamespace(iterlists=lambda: wanted)
    try:
        return _list_object_versions(backend, bucket_name, prefix=prefix, **query)
    finally:
        bucket.keys = keys
        FakeKey.instances_tracked.clear()  # type: ignore[attr-defined]


def create_moto() -> WSGIApplication:
    S3Backend.list_object_versions = _list_only_the_prefix  # type: ignore[method-assign, assignment]
    moto, lock = DomainDispatcherApplication(create_backend_app), threading.Lock()

    def one_at_a_time(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        # S3's conditional writes are atomic; moto's are not.
        with lock:
            return list(moto(environ, start_response))

    return one_at_a_time


def deploy(config: Config, environments: Iterable[Environment]) -> S3Client:
    s3 = boto3.client("s3")
    key = boto3.client("kms").create_key()["KeyMetadata"]["Arn"]
    _create_bucket(s3, transfer_bucket := config.transfer_bucket(ACCOUNT))
    for environment in environments:
        _create_bucket(s3, environment.bucket)
        _create_role(environment.config.name)
        boto3.client("logs").create_log_group(logGroupName=f"airflow-{environment.config.name}-Task")
        settings = kit.settings(side=environment.side, region=config.region, bucket=transfer_bucket, key=key)
        ours = kit.dag_files() | {kit.SETTINGS_FILE: json.dumps(settings)}
        assert environment.config.dags_folder
        files = {name: path.read_bytes() for name, path in kit.user_files(environment.config.dags_folder)}
        files |= {f"{kit.FOLDER}/{name}": text.encode() for name, text in ours.items()}
        for name, content in files.items():
            s3.put_object(Bucket=environment.bucket, Key=f"dags/{name}", Body=content)
    return s3


def _create_role(name: str) -> None:
    """Nothing runs under it. It is there for `doctor` to read."""
    trust = {"Effect": "Allow", "Principal": {"Service": "airflow-env.amazonaws.com"}, "Action": "sts:AssumeRole"}
    document = json.dumps({"Version": "2012-10-17", "Statement": [trust]})
    boto3.client("iam").create_role(RoleName=name, AssumeRolePolicyDocument=document)


def _create_bucket(s3: S3Client, name: str) -> None:
    if s3.meta.region_name == "us-east-1":
        s3.create_bucket(Bucket=name)
    else:
        s3.create_bucket(Bucket=name, CreateBucketConfiguration={"LocationConstraint": s3.meta.region_name})  # type: ignore[typeddict-item]
    s3.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
