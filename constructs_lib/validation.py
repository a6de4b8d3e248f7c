"""What a config may say that MWAA, or the stacks, cannot honour. Each problem starts with its key."""

import re
from collections.abc import Iterator
from pathlib import Path

from botocore.exceptions import UnknownRegionError
from botocore.session import get_session

from constructs_lib.environment_plan import EnvironmentPlan
from constructs_lib.environment_rules import dag_path_problems
from constructs_lib.layout import folder_prefix
from mwaa_cutover.config import Config, SideName, SideSettings
from mwaa_cutover.config.environment import EnvironmentSettings
from mwaa_cutover.config.schema import SIDES

# These say what an adopted environment has, or where `check` finds its DAGs. The rest would change it.
_DESCRIPTIVE = {"name", "airflow_version", "dags_folder", "dag_s3_path", "airflow_options"}
_CHANGING = (*(key for key in EnvironmentSettings.model_fields if key not in _DESCRIPTIVE), "execution_policies")
_BAD_BUCKET_NAME = re.compile(r"\.\.|\.-|-\.|^\d+\.\d+\.\d+\.\d+$")


def config_problems(config: Config, outdir: Path) -> Iterator[str]:
    yield from _network_problems(config)
    for name in ("new",) if config.retirement.done else SIDES:
        side = config.side(name)
        own = _adoption_problems(name, side) if side.existing else _creation_problems(config, name, outdir)
        yield from (f"{name}.{problem}" for problem in (*own, *_bucket_problems(side), *_arn_problems(config, side)))
    yield from _shared_bucket_problems(config.old, config.new)
    if config.old.without_options:
        yield "old.without_options: the new side is the one that inherits. Move this key under `new`"
    if config.secrets_manager and config.new.existing and config.old.existing:
        yield "secrets_manager: cannot take effect, because both sides are adopted. Remove it"


def _network_problems(config: Config) -> Iterator[str]:
    network = config.network
    if not config.makes_network and "cidr" in network.model_fields_set:
        taken = "subnet_ids names your own" if network.subnet_ids else "the adopted environment's subnets are taken"
        yield f"network.cidr: is for a new VPC, but {taken}. Remove it"
    if len(set(network.subnet_ids)) == 1:
        yield "network.subnet_ids: names one subnet twice; MWAA needs two, in different Availability Zones"
    if config.makes_network and not 16 <= network.cidr.prefixlen <= 24:
        yield f"network.cidr: is {network.cidr}; the new VPC takes a range from /16 to /24"


def _adoption_problems(name: SideName, side: SideSettings) -> Iterator[str]:
    yield from dag_path_problems(side.dag_s3_path)
    # The old side's options have a use without being applied: the new side inherits them.
    for key in (*_CHANGING, *(["airflow_options"] if name == "new" else [])):
        if key in side.model_fields_set:
            yield f"{key}: cannot take effect, because an environment with `existing: true` is never updated. Remove it"


def _creation_problems(config: Config, name: SideName, outdir: Path) -> Iterator[str]:
    side = config.side(name)
    yield from EnvironmentPlan(
        side,
        inherited=config.old.airflow_options if name == "new" else None,
        without_options=side.without_options,
        secrets_prefix=config.secrets_prefix,
        has_internet=config.network.nat,
        outdir=outdir,
    ).problems
    if side.execution_role and side.execution_policies:
        yield "execution_policies: are for a new role, and execution_role is used as it is. Attach them to it yourself"


def _bucket_problems(side: SideSettings) -> Iterator[str]:
    if side.bucket and _BAD_BUCKET_NAME.search(side.bucket):
        yield f'bucket: S3 takes no name like "{side.bucket}", with a dot next to a dot or dash, or like an IP address'


def _arn_problems(config: Config, side: SideSettings) -> Iterator[str]:
    if side.kms_key and (region := side.kms_key.split(":")[3]) != config.region:
        yield f"kms_key: is in {region}; MWAA needs a key in the environment's own Region, {config.region}"
    if side.execution_role and config.account and (account := side.execution_role.split(":")[4]) != config.account:
        yield f"execution_role: is in account {account}; MWAA needs a role in its own account, {config.account}"
    arns = [("kms_key", side.kms_key), ("execution_role", side.execution_role)]
    for key, arn in (*arns, *(("execution_policies", arn) for arn in side.execution_policies)):
        if arn and (partition := _partition(config.region)) and arn.split(":")[1] != partition:
            yield f"{key}: an ARN in {config.region} starts with arn:{partition}:, and {arn} does not"


def _partition(region: str) -> str | None:
    try:
        return get_session().get_partition_for_region(region)
    except UnknownRegionError:
        return None


def _shared_bucket_problems(old: SideSettings, new: SideSettings) -> Iterator[str]:
    if not old.bucket or old.bucket != new.bucket:
        return
    old_prefix, new_prefix = folder_prefix(old.dag_s3_path), folder_prefix(new.dag_s3_path)
    if not (old.existing and new.existing):
        yield f'new.bucket: both sides name "{new.bucket}", but a side without `existing: true` gets its own bucket'
    elif old_prefix.startswith(new_prefix) or new_prefix.startswith(old_prefix):
        yield f'new.dag_s3_path: overlaps the old side\'s in "{new.bucket}"; each side needs a DAG folder of its own'
