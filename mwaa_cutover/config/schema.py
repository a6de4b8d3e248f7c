"""The one schema of `cutover.yaml`."""

from collections import Counter
from datetime import timedelta
from ipaddress import IPv4Network
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from mwaa_cutover.config.airflow_options import contradictions, new_side_options, plugin_options
from mwaa_cutover.config.alarms import Alarms
from mwaa_cutover.config.checking import CheckSettings, Waiver
from mwaa_cutover.config.environment import EnvironmentSettings, OptionKey, SecretsPrefix
from mwaa_cutover.config.fields import Duration, LocalPath, Section, Texts, one_or_many, recased, shaped
from mwaa_cutover.config.retirement import Retirement
from mwaa_cutover.config.risk import RiskClasses
from mwaa_cutover.config.rollout import Rollout
from mwaa_cutover.config.window import Blackout, Window
from mwaa_cutover.errors import UsageError

FORMAT = 1
OLDEST_AIRFLOW = (2, 7, 2)

SideName = Literal["old", "new"]
SIDES: tuple[SideName, ...] = ("old", "new")
Transport = Literal["auto", "invoke-rest-api", "web-login"]
VpcId = Annotated[str, shaped(r"vpc-[0-9a-f]+", "a VPC id")]
SubnetId = Annotated[str, shaped(r"subnet-[0-9a-f]+", "a subnet id")]
SecurityGroupId = Annotated[str, shaped(r"sg-[0-9a-f]+", "a security group id")]
RoleArn = Annotated[str, shaped(r"arn:[a-z-]+:iam::\d{12}:role/.+", "a role's ARN")]
KeyArn = Annotated[str, shaped(r"arn:[a-z-]+:kms:[a-z0-9-]+:\d{12}:key/[0-9a-f-]+", "a single-Region KMS key's ARN")]
PolicyArn = Annotated[str, shaped(r"arn:[a-z-]+:iam::(aws|\d{12}):policy/.+", "a managed policy's ARN")]


def transfer_bucket_name(name: str, account: str, region: str) -> str:
    return f"{name}-cutover-{account}-{region}"


def _dashed(text: str) -> str:
    return text.lower().replace("_", "-").replace(" ", "-")


class Network(Section):
    """Either the user's subnets and security groups, or the address range of a new VPC."""

    subnet_ids: Annotated[tuple[SubnetId, ...], one_or_many] = ()
    security_group_ids: Annotated[tuple[SecurityGroupId, ...], one_or_many, Field(max_length=5)] = ()
    vpc_id: VpcId | None = None
    cidr: IPv4Network = IPv4Network("10.192.0.0/16")
    nat: bool = True

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        is_own = self.subnet_ids or self.security_group_ids or self.vpc_id
        if is_own and not (len(self.subnet_ids) == 2 and self.security_group_ids):
            raise ValueError("your own network takes exactly 2 subnet_ids and 1 to 5 security_group_ids")
        return self


class SecretsManager(Section):
    prefix: SecretsPrefix = "airflow"


class SideSettings(EnvironmentSettings):
    existing: bool = False
    bucket: Annotated[str, shaped(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", "a bucket's name")] | None = None
    execution_role: RoleArn | None = None
    execution_policies: Annotated[tuple[PolicyArn, ...], one_or_many, Field(max_length=10)] = ()
    kms_key: KeyArn | None = None
    without_options: Annotated[tuple[OptionKey, ...], one_or_many] = ()

    @model_validator(mode="after")
    def _has_dags(self) -> Self:
        if self.dags_folder is None and not self.existing:
            raise ValueError("give dags_folder, or `existing: true` to adopt a live environment")
        return self

    @property
    def local_dags(self) -> Path | None:
        """The DAG folder, if it is on this machine."""
        return self.dags_folder if self.dags_folder and self.dags_folder.is_dir() else None


class DeclaredLink(Section):
    upstream: str
    downstream: str


class Hooks(Section):
    """Shell commands, run in the config file's folder."""

    before: Texts = ()
    after: Texts = ()
    timeout: Duration = timedelta(minutes=10)
    folder: LocalPath = Field(default=Path(), validate_default=True)


class Wave(Section):
    name: Annotated[str, shaped(r"\w[\w.-]{0,63}", "a wave name: up to 64 letters, digits, dots, - or _")]
    dags: Texts = ()
    tags: Texts = ()
    owners: Texts = ()
    exclude: Texts = ()
    window: Window | None = None
    idle_timeout: Duration = timedelta(minutes=10)
    handover: Annotated[Literal["idle", "between-tasks"], recased(_dashed)] = "idle"
    allow_split: tuple[DeclaredLink, ...] = ()
    hooks: Hooks | None = None

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        if not (self.dags or self.tags or self.owners):
            raise ValueError("a wave needs dags, tags or owners")
        return self


class Config(Section):
    format: int = Field(default=FORMAT, alias="schema")
    name: Annotated[str, shaped(r"[a-z]([a-z0-9-]{0,22}[a-z0-9])?", "a name of up to 24 small letters, digits or -")]
    region: Annotated[str, recased(str.lower), shaped(r"[a-z]{2,4}(-[a-z]+)+-\d+", "an AWS Region, such as eu-west-1")]
    account: (
        Annotated[
            str,
            BeforeValidator(lambda value: str(value).replace("-", "")),
            shaped(r"\d{12}", "a 12-digit AWS account id"),
        ]
        | None
    ) = None
    network: Network = Network()
    old: SideSettings
    new: SideSettings
    secrets_manager: SecretsManager | None = None
    alarms: Alarms = Alarms()
    waves: tuple[Wave, ...] = ()
    links: tuple[DeclaredLink, ...] = ()
    split_pools: Texts = ()
    blackout: Annotated[tuple[Blackout, ...], one_or_many] = ()
    mode: Annotated[Literal["full", "api-only"], recased(_dashed)] = "full"
    history: Annotated[
        str, recased(_dashed), shaped(r"all|last-run|[1-9]\d{0,4}d", "all, last-run, or days such as 90d")
    ] = "all"
    transport: Annotated[Transport, recased(_dashed)] = "auto"
    check: CheckSettings = CheckSettings()
    waivers: tuple[Waiver, ...] = ()
    risk: RiskClasses = RiskClasses()
    rollout: Rollout | None = None
    retirement: Retirement = Retirement()

    @field_validator("format")
    @classmethod
    def _is_readable(cls, number: int) -> int:
        if number != FORMAT:
            raise ValueError(f"this release reads schema {FORMAT}; schema {number} needs another mwaa-cutover")
        return number

    @field_validator("old")
    @classmethod
    def _is_airflow_2(cls, old: SideSettings) -> SideSettings:
        if not OLDEST_AIRFLOW <= old.version < (3,):
            raise ValueError(f"airflow_version is {old.airflow_version}; the old side runs Airflow 2, from 2.7.2 on")
        return old

    @field_validator("new")
    @classmethod
    def _follows_old(cls, new: SideSettings, info: ValidationInfo) -> SideSettings:
        problems = []
        if new.version[0] != 3:
            problems.append(f"airflow_version is {new.airflow_version}; the new side runs Airflow 3")
        if old := info.data.get("old"):
            if old.name == new.name:
                problems.append(f'both sides are named "{new.name}"')
            problems += contradictions(old.airflow_options, new.airflow_options)
        if problems:
            raise ValueError("\n".join(problems))
        return new

    @field_validator("waves")
    @classmethod
    def _have_distinct_names(cls, waves: tuple[Wave, ...]) -> tuple[Wave, ...]:
        if repeated := [name for name, count in Counter(wave.name for wave in waves).items() if count > 1]:
            raise ValueError(f"more than one wave is named {', '.join(repeated)}")
        return waves

    def side(self, name: SideName) -> SideSettings:
        return self.old if name == "old" else self.new

    def wave(self, name: str) -> Wave:
        for wave in self.waves:
            if wave.name == name:
                return wave
        known = ", ".join(wave.name for wave in self.waves) or "none yet; add them under `waves`"
        raise UsageError(f'There is no wave "{name}". Waves in the config: {known}.')

    def airflow_options(self, name: SideName) -> dict[str, str]:
        """The options that this side runs with, on MWAA and in the sandbox alike."""
        options = self.old.airflow_options
        if name == "new":
            options = new_side_options(options, self.new.airflow_options, self.new.version, self.new.without_options)
        return plugin_options(bool(self.side(name).plugins)) | options

    @property
    def makes_network(self) -> bool:
        """Otherwise the subnets are those in the config, or those of an adopted side."""
        return not (self.network.subnet_ids or self.old.existing or self.new.existing)

    @property
    def has_rollout_stack(self) -> bool:
        return bool(self.rollout and (self.rollout.watch or self.rollout.source)) and not self.retirement.done

    @property
    def secrets_prefix(self) -> str | None:
        return self.secrets_manager.prefix if self.secrets_manager else None

    @property
    def history_days(self) -> int | None:
        """How far back the old side's history is carried, beyond the runs that the next ones depend on."""
        if self.mode == "api-only" or self.history == "last-run":
            return 0
        return None if self.history == "all" else int(self.history[:-1])

    def transfer_bucket(self, account: str) -> str:
        return transfer_bucket_name(self.name, account, self.region)
