"""The user's AWS account: its clients, its transfer bucket and its two environments."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

import boto3
import botocore.session
from botocore.config import Config as ClientConfig

from mwaa_cutover.aws.store import Store, answered_at
from mwaa_cutover.config import Config
from mwaa_cutover.errors import CutoverError, RefusedError
from mwaa_cutover.waiting import pause

if TYPE_CHECKING:
    from mypy_boto3_iam import IAMClient
    from mypy_boto3_kms import KMSClient
    from mypy_boto3_logs import CloudWatchLogsClient
    from mypy_boto3_mwaa import MWAAClient
    from mypy_boto3_mwaa.type_defs import EnvironmentTypeDef
    from mypy_boto3_s3 import S3Client

CLIENT = ClientConfig(
    connect_timeout=5, read_timeout=15, max_pool_connections=32, retries={"mode": "standard", "max_attempts": 5}
)


@dataclass(frozen=True)
class BucketFile:
    bucket: str
    key: str
    version: str | None

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"

    def read(self, s3: S3Client) -> bytes:
        version: dict[str, Any] = {"VersionId": self.version} if self.version else {}
        return s3.get_object(Bucket=self.bucket, Key=self.key, **version)["Body"].read()


@dataclass(frozen=True)
class EnvironmentFacts:
    status: str
    airflow_version: str
    identity: str  # changes when the environment, and so its database, is replaced
    maintenance_start: str | None
    environment_class: str | None = None
    min_workers: int | None = None
    max_workers: int | None = None
    schedulers: int | None = None
    min_webservers: int | None = None
    max_webservers: int | None = None
    task_log_group: str | None = None  # None where task logs are off
    webserver_access: str | None = None
    execution_role: str | None = None
    kms_key: str | None = None
    bucket: str = ""
    dag_s3_path: str = ""
    requirements: BucketFile | None = None
    plugins: BucketFile | None = None
    startup_script: BucketFile | None = None
    subnet_ids: tuple[str, ...] = ()
    security_group_ids: tuple[str, ...] = ()
    options: Mapping[str, str] = field(default_factory=dict, repr=False)  # they may hold secrets


def environment_facts(mwaa: MWAAClient, name: str) -> EnvironmentFacts:
    try:
        found: EnvironmentTypeDef = mwaa.get_environment(Name=name)["Environment"]
    except mwaa.exceptions.ResourceNotFoundException:
        raise CutoverError(f"There is no environment {name} in {mwaa.meta.region_name}.") from None
    bucket, network = found.get("SourceBucketArn", "").rpartition(":")[2], found.get("NetworkConfiguration", {})
    task_logs = found.get("LoggingConfiguration", {}).get("TaskLogs", {})
    log_group = task_logs.get("CloudWatchLogGroupArn") if task_logs.get("Enabled") else None

    def file(key: str | None, version: str | None) -> BucketFile | None:
        return BucketFile(bucket, key, version) if key else None

    return EnvironmentFacts(
        status=found["Status"],
        airflow_version=found["AirflowVersion"],
        identity=f"{found['Arn']}@{found['CreatedAt'].timestamp():.0f}",
        maintenance_start=found.get("WeeklyMaintenanceWindowStart"),
        environment_class=found.get("EnvironmentClass"),
        min_workers=found.get("MinWorkers"),
        max_workers=found.get("MaxWorkers"),
        schedulers=found.get("Schedulers"),
        min_webservers=found.get("MinWebservers"),
        max_webservers=found.get("MaxWebservers"),
        task_log_group=log_group.split(":")[6] if log_group else None,
        webserver_access=found.get("WebserverAccessMode"),
        execution_role=found.get("ExecutionRoleArn"),
        kms_key=found.get("KmsKey"),
        bucket=bucket,
        dag_s3_path=found.get("DagS3Path", ""),
        requirements=file(found.get("RequirementsS3Path"), found.get("RequirementsS3ObjectVersion")),
        plugins=file(found.get("PluginsS3Path"), found.get("PluginsS3ObjectVersion")),
        startup_script=file(found.get("StartupScriptS3Path"), found.get("StartupScriptS3ObjectVersion")),
        subnet_ids=tuple(network.get("SubnetIds", ())),
        security_group_ids=tuple(network.get("SecurityGroupIds", ())),
        options=found.get("AirflowConfigurationOptions", {}),
    )


class Clock:
    """AWS's time, so that a workstation's wrong clock does no harm."""

    def __init__(self, now: datetime) -> None:
        self.set(now)

    def set(self, now: datetime) -> None:
        self._offset = now - datetime.now(UTC)

    def now(self) -> datetime:
        return datetime.now(UTC) + self._offset

    def sleep(self, seconds: float) -> None:
        pause(seconds)


class Account:
    def __init__(self, config: Config) -> None:
        core = botocore.session.get_session()
        self._session = boto3.Session(botocore_session=core, region_name=config.region)
        self.ca_bundle: str | None = core.get_config_variable("ca_bundle")
        caller = self._session.client("sts", config=CLIENT).get_caller_identity()
        if config.account not in (None, caller["Account"]):
            raise RefusedError(f"The config is for account {config.account}; these credentials are {caller['Arn']}.")
        # The header drops the fraction of a second, and the journal's times must never be early.
        self.clock = Clock(answered_at(caller) + timedelta(seconds=1))
        self.caller = caller["Arn"]
        self.s3: S3Client = self._session.client("s3", config=CLIENT)
        self.store = Store(self.s3, config.transfer_bucket(caller["Account"]), owner=caller["Account"])
        # Airflow's own errors come back as HTTP 400, which botocore never retries, so `airflow_api` does all retrying.
        self.mwaa: MWAAClient = self._session.client(
            "mwaa", config=CLIENT.merge(ClientConfig(retries={"max_attempts": 0}))
        )

    @cached_property
    def iam(self) -> IAMClient:
        return self._session.client("iam", config=CLIENT)

    @cached_property
    def kms(self) -> KMSClient:
        return self._session.client("kms", config=CLIENT)

    @cached_property
    def logs(self) -> CloudWatchLogsClient:
        # Adaptive retries slow the client down to whatever quota the Region has.
        patient = ClientConfig(retries={"mode": "adaptive", "max_attempts": 10})
        return self._session.client("logs", config=CLIENT.merge(patient))

    def environment(self, name: str) -> EnvironmentFacts:
        return environment_facts(self.mwaa, name)
