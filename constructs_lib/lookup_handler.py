"""The function behind an adopted environment, which only ever reads it. `adoption.py` inlines this file."""

import json
import urllib.request
from collections.abc import Mapping
from typing import Any

import boto3

from mwaa_cutover.config.option_comparison import option_problems

_REASON_LIMIT = 3000  # CloudFormation takes 4,096 bytes in all


def handler(event: Mapping[str, Any], context: object) -> None:
    answer = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
    answer["PhysicalResourceId"] = event.get("PhysicalResourceId") or event["LogicalResourceId"]
    try:
        data = {} if event["RequestType"] == "Delete" else _serve(event["ResourceProperties"])
        answer |= {"Status": "SUCCESS", "Data": data}
    except Exception as error:  # without an answer, CloudFormation waits for an hour
        answer |= {"Status": "FAILED", "Reason": str(error)[:_REASON_LIMIT]}
    request = urllib.request.Request(
        event["ResponseURL"], json.dumps(answer).encode(), {"Content-Type": ""}, method="PUT"
    )
    urllib.request.urlopen(request, timeout=20).close()


def _serve(properties: Mapping[str, Any]) -> dict[str, str]:
    live = boto3.client("mwaa").get_environment(Name=properties["Name"])["Environment"]
    facts = _facts(live)
    if "Expected" not in properties:
        return facts
    problems = [
        f"{key} is {facts[key]}, not {given}" for key, given in properties["Expected"].items() if facts[key] != given
    ]
    if "Options" in properties:
        options = (live.get("AirflowConfigurationOptions", {}), properties["Options"])
        # CloudFormation rolls a failed update back with the earlier properties, which may not have the pinned ones.
        problems += option_problems(
            properties["Name"], *options, properties["IgnoredOptions"], properties.get("Pinned", ())
        )
    if problems:
        raise ValueError(f"{properties['Name']} is not as the config describes it: {'; '.join(problems)}.")
    return {}


def _facts(live: Mapping[str, Any]) -> dict[str, str]:
    _, partition, _, region, account, _ = live["Arn"].split(":")
    network = live["NetworkConfiguration"]
    key = live.get("KmsKey") or "none"  # a policy needs some ARN, and this one matches no key
    if (path := live["DagS3Path"].removeprefix("./").strip("/")) in ("", "."):
        raise ValueError(f"{live['Name']} has its DAGs at the top of its bucket. It needs a folder for them.")
    return {
        "airflow_version": live["AirflowVersion"],
        "bucket": live["SourceBucketArn"].rpartition(":")[2],
        "dag_s3_path": path,
        "execution_role": live["ExecutionRoleArn"],
        "kms_key": key if key.startswith("arn:") else f"arn:{partition}:kms:{region}:{account}:key/{key}",
        "subnet_1": network["SubnetIds"][0],
        "subnet_2": network["SubnetIds"][1],
        "security_group_ids": ",".join(network["SecurityGroupIds"]),
    }
