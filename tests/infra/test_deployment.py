"""The templates and their custom resources, on moto."""

import json

import boto3
import pytest

from mwaa_cutover import kit
from tests.infra.deployment import ACCOUNT, REGION, DeploymentError, fresh_account

OURS = {f"mwaa_cutover/{name}" for name in (*kit.dag_files(), kit.SETTINGS_FILE)}
LIVE = {
    "Name": "shop-2",
    "Arn": f"arn:aws:airflow:{REGION}:{ACCOUNT}:environment/shop-2",
    "AirflowVersion": "2.10.3",
    "SourceBucketArn": "arn:aws:s3:::live",
    "DagS3Path": "flows/",
    "ExecutionRoleArn": f"arn:aws:iam::{ACCOUNT}:role/live",
    "NetworkConfiguration": {"SubnetIds": ["subnet-a", "subnet-b"], "SecurityGroupIds": ["sg-a", "sg-b"]},
    "AirflowConfigurationOptions": {"core.default_timezone": "Europe/Berlin"},
}


@pytest.fixture
def account(tmp_path):
    with fresh_account(tmp_path) as account:
        yield account


@pytest.mark.long
def test_all_new(account, plain):
    account.deploy(plain)
    storage = account.outputs["storage"]
    old, new = (account.objects(storage[f"{side}BucketName"]) for side in ("Old", "New"))
    assert set(old) == {f"dags/{name}" for name in (*OURS, "orders.py", ".airflowignore")}
    assert (old["dags/orders.py"], new["dags/orders.py"]) == (b"# Airflow 2", b"# Airflow 3")
    environment = account.resolve("new-environment", plain.properties("new-environment", "Environment"))
    assert new[environment["PluginsS3Path"]] == kit.plugins_zip(None, hold=True)
    subnets = boto3.Session().client("ec2").describe_subnets(SubnetIds=environment["NetworkConfiguration"]["SubnetIds"])
    assert len({subnet["AvailabilityZone"] for subnet in subnets["Subnets"]}) == 2
    assert account.iam.get_policy(PolicyArn=account.outputs["pair"]["CliPolicyArn"])


def test_an_adopted_environment_gets_our_folder_and_keeps_its_files_even_on_delete(account, looked_up):
    account.environments["shop-2"] = LIVE
    account.create_bucket("live")
    theirs = {"flows/orders.py": b"theirs", "flows/mwaa_cutover/notes.txt": b"theirs too", "plugins.zip": b"zip"}
    for key, content in theirs.items():
        account.s3.put_object(Bucket="live", Key=key, Body=content)
    account.deploy(looked_up)

    found, storage = account.objects("live"), account.outputs["storage"]
    assert set(found) == {*theirs, *(f"flows/{name}" for name in OURS)}
    assert theirs.items() <= found.items()
    bucket, key = storage["TransferBucketName"], storage["TransferKeyArn"]
    assert json.loads(found["flows/mwaa_cutover/kit.json"]) == kit.settings(
        side="old", region=REGION, bucket=bucket, key=key
    )
    assert LIVE["ExecutionRoleArn"] in account.s3.get_bucket_policy(Bucket=bucket)["Policy"]
    environment = account.resolve("new-environment", looked_up.properties("new-environment", "Environment"))
    assert environment["NetworkConfiguration"] == LIVE["NetworkConfiguration"]

    for name, upload in looked_up.resources("pair", "Custom::CDKBucketDeployment").items():
        account.call(looked_up, "pair", name, account.resolve("pair", upload["Properties"]), "Delete")
    assert account.objects("live") == found


@pytest.mark.parametrize(
    ("live", "said"),
    [
        (None, "not found"),
        (LIVE | {"AirflowVersion": "2.9.2"}, "airflow_version is 2.9.2, not 2.10.3"),
        (
            LIVE | {"AirflowConfigurationOptions": {"custom.x": "hunter2"}},
            r"has core.default_timezone, which shop-2 does not set; shop-2 sets custom.x\. Copy it",
        ),
    ],
)
def test_a_config_that_describes_the_live_environment_wrongly_fails_the_first_stack(account, looked_up, live, said):
    account.environments["shop-2"] = live
    ((name, check),) = looked_up.resources("adoption", "Custom::MwaaEnvironmentCheck").items()
    with pytest.raises(DeploymentError, match=said) as raised:
        account.call(looked_up, "adoption", name, check["Properties"])
    assert "hunter2" not in str(raised.value)
    assert all(needs for part, needs in looked_up.needs.items() if part != "adoption")
