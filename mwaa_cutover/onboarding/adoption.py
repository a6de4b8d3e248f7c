"""A draft that adopts a live environment, and makes the new side its like. It only reads."""

import json
import re
import shlex
from dataclasses import replace
from typing import TYPE_CHECKING

import boto3
from botocore.exceptions import ClientError

from mwaa_cutover import kit
from mwaa_cutover.airflow_api.client import retrying
from mwaa_cutover.aws.account import CLIENT, BucketFile, EnvironmentFacts, environment_facts
from mwaa_cutover.config.airflow_options import NEVER_INHERITED
from mwaa_cutover.config.schema import OLDEST_AIRFLOW
from mwaa_cutover.config.text import decode
from mwaa_cutover.errors import UsageError
from mwaa_cutover.onboarding.draft import NEW_DAGS, OLD_DAGS, Draft, project_name
from mwaa_cutover.onboarding.secrets import first_secret_line, option_looks_secret

if TYPE_CHECKING:
    from mypy_boto3_iam import IAMClient

_MOST_POLICIES = 10
_CONSTRAINT = re.compile(r"^[ \t]*(-c|--constraint)\b.*\n?", re.MULTILINE)
_AIRFLOW_PIN = re.compile(
    r"^([ \t]*apache[-_]airflow(?:[-_]providers[\w-]*)?(?:\[[^]]*\])?)[ \t]*[=<>~!][=<>~!\w.*, ]*?(?=\s*(;|#|$))",
    re.MULTILINE | re.IGNORECASE,
)


def adopt(session: boto3.Session, environment: str, name: str | None) -> Draft:
    account = session.client("sts", config=CLIENT).get_caller_identity()["Account"]
    live = retrying(10)(environment_facts, session.client("mwaa", config=CLIENT), environment)
    if not OLDEST_AIRFLOW <= tuple(map(int, live.airflow_version.split("."))) < (3,):
        raise UsageError(
            f"{environment} runs Airflow {live.airflow_version}. The old side must run Airflow 2, from 2.7.2 on."
        )
    if live.kms_key and not live.kms_key.startswith("arn:"):  # MWAA also takes a bare key id
        partition = session.get_partition_for_region(session.region_name)
        live = replace(live, kms_key=f"arn:{partition}:kms:{session.region_name}:{account}:key/{live.kms_key}")
    name = name or project_name(environment)
    new_name = f"{name}-airflow3" + "-new" * (environment == f"{name}-airflow3")
    draft = Draft(name, session.region_name, environment, new_name, account, live)
    source = shlex.quote(f"s3://{live.bucket}/{live.dag_s3_path}")
    draft.notes.append(
        f"Put your DAGs in {OLD_DAGS} as they run now, and in {NEW_DAGS} to be made ready for Airflow 3. Take them "
        f'from version control, or with: aws s3 sync {source} {OLD_DAGS} --exclude "{kit.FOLDER}/*"'
    )
    _take_options(draft, live)
    _take_policies(draft, session, str(live.execution_role))
    _take_file(draft, session, "requirements", live.requirements, "airflow3/requirements.txt")
    _take_file(draft, session, "plugins", live.plugins, "airflow3/plugins.zip")
    _take_file(draft, session, "startup_script", live.startup_script, "airflow3/startup.sh")
    return draft


def _take_options(draft: Draft, live: EnvironmentFacts) -> None:
    for key, value in sorted(live.options.items()):
        if key in NEVER_INHERITED:
            continue
        if option_looks_secret(key, value):
            draft.withheld_options.append(key)
        else:
            draft.options[key] = value
    if draft.withheld_options:
        draft.notes.append(
            f"These options look secret, and the new side will not have them: {', '.join(draft.withheld_options)}. "
            "The comment at `without_options` says how to set them."
        )


def _take_policies(draft: Draft, session: boto3.Session, role_arn: str) -> None:
    iam, role = session.client("iam", config=CLIENT), role_arn.rpartition("/")[2]
    advice = "Put what your tasks need under `new.execution_policies`; `doctor` lists what is missing."
    try:
        is_bounded = "PermissionsBoundary" in iam.get_role(RoleName=role)["Role"]
        inline = list(iam.get_paginator("list_role_policies").paginate(RoleName=role).search("PolicyNames"))
        pages = iam.get_paginator("list_attached_role_policies").paginate(RoleName=role)
        attached = list(pages.search("AttachedPolicies[].PolicyArn"))
        has_denial = any(_denies(iam, role, policy) for policy in inline)
    except ClientError as error:
        draft.notes.append(f"The old role could not be read ({error.response['Error']['Code']}). {advice}")
        return
    # Some of a role's policies, without those that limit them, could allow more than the role has.
    if is_bounded or has_denial or len(attached) > _MOST_POLICIES:
        draft.notes.append(f"The old role has a boundary, an inline Deny or too many policies to take over. {advice}")
        return
    draft.execution_policies = attached
    if inline:
        draft.notes.append(f"The old role's inline policies cannot be shared: {', '.join(inline)}. {advice}")


def _denies(iam: IAMClient, role: str, policy: str) -> bool:
    return '"Deny"' in json.dumps(iam.get_role_policy(RoleName=role, PolicyName=policy)["PolicyDocument"])


def _take_file(draft: Draft, session: boto3.Session, key: str, source: BucketFile | None, path: str) -> None:
    if not source:
        return
    advice = f"Put a version for Airflow 3 at {path}, and name it under `new.{key}`."
    try:
        content = source.read(session.client("s3", config=CLIENT))
    except ClientError as error:
        draft.notes.append(f"{source} could not be read ({error.response['Error']['Code']}). {advice}")
        return
    if key != "plugins" and (line := first_secret_line(decode(content))):
        draft.notes.append(f"{source} was not copied, because line {line} looks secret. {advice}")
        return
    note = f"{path} is a copy of the old side's. Review it for Airflow 3."
    if key == "requirements":
        content = _AIRFLOW_PIN.sub(r"\1", _CONSTRAINT.sub("", decode(content))).encode()
        note += " Its constraint line, and its pins of Airflow and providers, were left out."
    draft.copies[key] = (path, content)
    draft.notes.append(note)
