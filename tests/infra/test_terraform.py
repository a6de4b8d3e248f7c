"""The Terraform module, and the program that tells it what to deploy."""

import io
import json
import re
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import boto3
import pytest
import requests
from werkzeug.serving import make_server

from mwaa_cutover import kit, permissions, terraform
from mwaa_cutover.errors import UsageError
from mwaa_cutover.sandbox.account import create_moto
from mwaa_cutover.sandbox.folder import ACCOUNT
from tests.terraform import MODULE, Terraform

REGION = "eu-west-1"
SECRET = "hunter2"
TWO_BUCKETS = """
variable "is_retired" { default = false }
variable "new_bucket" { default = "three" }

module "cutover" {
  source      = "MODULE"
  config_file = "cutover.yaml"
  old = var.is_retired ? null : {
    name                          = "shop-2"
    source_bucket_arn             = "arn:aws:s3:::two"
    dag_s3_path                   = "flows/"
    execution_role_arn            = "arn:aws:iam::123456789012:role/two"
    airflow_configuration_options = { "scheduler.catchup_by_default" = false }
  }
  new = {
    source_bucket_arn  = "arn:aws:s3:::${var.new_bucket}"
    dag_s3_path        = "flows"
    execution_role_arn = "arn:aws:iam::123456789012:role/three"
  }
}

output "cutover" {
  value     = module.cutover
  sensitive = true
}
"""
AROUND_THE_EXAMPLE = """
resource "aws_s3_bucket" "new" {}
resource "aws_iam_role" "new" { assume_role_policy = "{}" }
resource "aws_mwaa_environment" "old" {
  name                          = "shop-airflow2"
  source_bucket_arn             = "arn:aws:s3:::two"
  dag_s3_path                   = "dags"
  execution_role_arn            = "arn:aws:iam::123456789012:role/two"
  airflow_configuration_options = { "scheduler.dag_dir_list_interval" = 60 }
  network_configuration {
    subnet_ids         = ["subnet-1", "subnet-2"]
    security_group_ids = ["sg-1"]
  }
}
"""


def query(path, live=None, name="shop-2", **changes):
    return {
        "format": terraform.FORMAT,
        "ask": "contents",
        "config_file": str(path),
        "account": ACCOUNT,
        "partition": "aws",
        "region": REGION,
        "folder": str(path.parent / "staged"),
        "old": json.dumps({"name": name, "airflow_configuration_options": live}),
        **changes,
    }


def test_every_difference_from_the_live_environment_is_named_and_no_value_is(project):
    stated = {"core.default_timezone": "utc", "core.parallelism": "8", "core.lazy_load_plugins": "False"}
    path = project(
        account="111122223333",
        old={"airflow_options": stated},
        new={"without_options": ["custom.own", "scheduler.catchup_by_default"]},
    )
    live = {
        "core.default_timezone": "Europe/Berlin",
        "core.lazy_load_plugins": "false",
        "scheduler.catchup_by_default": "False",
        **dict.fromkeys(("custom.token", "custom.own", "smtp.smtp_password", "webserver.secret_key"), SECRET),
    }
    with pytest.raises(UsageError) as raised:
        terraform.answer(query(path, live, region="us-east-1"))
    assert [line.removeprefix(f"{path}: ") for line in str(raised.value).splitlines()] == [
        "region is eu-west-1, but the AWS provider is in us-east-1.",
        f"account is 111122223333, but the AWS provider is in {ACCOUNT}.",
        "old.airflow_options has another value for core.default_timezone than shop-2.",
        "old.airflow_options has core.parallelism, which shop-2 does not set.",
        "shop-2 sets custom.token. Copy it to old.airflow_options, or list it in new.without_options.",
        "shop-2 sets scheduler.catchup_by_default. Copy it to old.airflow_options.",
    ]


@pytest.mark.parametrize(
    ("new", "changes", "message"),
    [
        ({}, {"name": "other"}, "was given other"),
        ({}, {"old": "null"}, "needs `old`"),
        ({}, {"format": "2"}, "different releases"),
        ({"airflow_options": {"a.b": "{{resolve:secretsmanager:x}}"}}, {}, "only CloudFormation"),
        ({"plugins": "missing"}, {}, "neither a folder nor a zip"),
    ],
)
def test_what_cannot_be_deployed_is_refused(project, new, changes, message):
    with pytest.raises(UsageError, match=message):
        terraform.answer(query(project(new=new), **changes))


def test_the_program_speaks_the_external_providers_protocol(project):
    def run(asked):
        command = [sys.executable, "-m", "mwaa_cutover.terraform"]
        return subprocess.run(command, input=json.dumps(asked), capture_output=True, text=True)

    path = project(new={"plugins": "plugins"})
    contents = json.loads(json.loads(run(query(path)).stdout)["json"])
    staged = {name: Path(source).read_text() for name, source in contents["files"]["old"].items()}
    assert staged == {f"mwaa_cutover/{name}": text for name, text in kit.dag_files().items()}
    assert {"macros.py", "mwaa_cutover_hold.py"} < set(zipfile.ZipFile(contents["plugins"]).namelist())
    refused = run(query(path, name="other"))
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (2, "", 1)


def test_the_hold_policy_looks_for_the_file_that_retirement_uploads():
    policy = zipfile.ZipFile(io.BytesIO(kit.plugins_zip(None, hold=True))).read("mwaa_cutover_hold.py").decode()
    assert f'RELEASE_FILE = "{kit.RELEASE_FILE}"' in policy


@pytest.fixture
def endpoint():
    server = make_server("127.0.0.1", 0, create_moto(), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.port}"
    # Every moto server of one process has the same buckets.
    requests.post(f"{url}/moto-api/reset", timeout=30).raise_for_status()
    yield url
    server.shutdown()


@pytest.mark.long
def test_the_manuals_example_validates_and_plans(tmp_path, endpoint):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (MODULE.parent / "docs/terraform.md").read_text(), re.DOTALL))
    (tmp_path / "cutover.yaml").write_text(blocks["yaml"])
    body = blocks["hcl"].replace("./mwaa-cutover/terraform", "MODULE") + AROUND_THE_EXAMPLE
    root = Terraform(tmp_path, body, endpoint=endpoint, region=REGION)
    root.run("fmt", "-check", "-diff", str(MODULE))
    assert "Warning" not in root.run("validate")
    root.run("plan", "-out=plan")
    planned = json.loads(root.run("show", "-json", "plan"))["resource_changes"]
    (new,) = (found["change"]["after"] for found in planned if found["address"] == "aws_mwaa_environment.new")
    options = new["airflow_configuration_options"]
    assert (options["dag_processor.refresh_interval"], options["scheduler.catchup_by_default"]) == ("60", "True")
    assert new["plugins_s3_path"].endswith("/plugins.zip")


@pytest.mark.long
def test_from_the_first_apply_to_retirement(project, tmp_path, endpoint):
    s3, kms, iam = (boto3.client(name, REGION, endpoint_url=endpoint) for name in ("s3", "kms", "iam"))
    for name in ("two", "three"):
        s3.create_bucket(Bucket=name, CreateBucketConfiguration={"LocationConstraint": REGION})
        s3.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
        s3.put_object(Bucket=name, Key="flows/orders.py", Body=b"theirs")

    def keys(bucket):
        return {item["Key"] for item in s3.list_objects_v2(Bucket=bucket)["Contents"]} - {"flows/orders.py"}

    def statements():
        on_bucket = s3.get_bucket_policy(Bucket=bucket)["Policy"]
        on_key = kms.get_key_policy(KeyId=key, PolicyName="default")["Policy"]
        return [json.loads(policy)["Statement"] for policy in (on_bucket, on_key)]

    sides = {"old": {"airflow_options": {"scheduler.catchup_by_default": "False"}}, "new": {"plugins": "plugins"}}
    project(**sides)
    root = Terraform(tmp_path, TWO_BUCKETS, endpoint=endpoint, region=REGION)
    assert "read the same DAG folder" in root.run("plan", "-var=new_bucket=two", expect=1)
    made = root.apply()
    bucket, key = made["transfer_bucket"], made["transfer_key_arn"]

    ours = {f"flows/mwaa_cutover/{name}" for name in (*kit.dag_files(), kit.SETTINGS_FILE)}
    assert (keys("two"), keys("three")) == (ours, ours | {made["new_plugins_s3_path"]})
    plugins = s3.get_object(
        Bucket="three", Key=made["new_plugins_s3_path"], VersionId=made["new_plugins_s3_object_version"]
    )
    assert plugins["Body"].read() == kit.plugins_zip(tmp_path / "plugins", hold=True)
    assert made["new_airflow_options"]["scheduler.catchup_by_default"] == "False"

    assert s3.get_bucket_versioning(Bucket=bucket)["Status"] == "Enabled"
    assert list(s3.get_public_access_block(Bucket=bucket)["PublicAccessBlockConfiguration"].values()) == [True] * 4
    (encryption,) = s3.get_bucket_encryption(Bucket=bucket)["ServerSideEncryptionConfiguration"]["Rules"]
    assert encryption["ApplyServerSideEncryptionByDefault"]["KMSMasterKeyID"] == key
    assert {
        permissions.Expiry(rule["Filter"]["Prefix"], rule.get("Expiration", {}).get("Days"), old["NoncurrentDays"])
        for rule in s3.get_bucket_lifecycle_configuration(Bucket=bucket)["Rules"]
        if (old := rule.get("NoncurrentVersionExpiration"))
    } == set(permissions.EXPIRIES)
    (tls_only, *on_bucket), (administration, *on_key) = statements()
    assert tls_only["Condition"] == {"Bool": {"aws:SecureTransport": "false"}}
    roles = [f"arn:aws:iam::{ACCOUNT}:role/{name}" for name in ("three", "two")]
    assert on_bucket and on_key and all(found["Principal"] == {"AWS": roles} for found in on_bucket + on_key)

    root.run("plan", "-detailed-exitcode")
    assert "prevent_destroy" in root.run("plan", "-destroy", expect=1)

    project(**sides, retirement={"done": True})
    (tmp_path / "terraform.tfvars").write_text("is_retired = true\n")
    assert root.apply() == made | {"cli_policy_arn": None, "read_only_policy_arn": None}
    assert (keys("two"), keys("three")) == (set(), {made["new_plugins_s3_path"], "flows/mwaa_cutover_released"})
    assert s3.get_object(Bucket="two", Key="flows/orders.py")["Body"].read() == b"theirs"
    assert statements() == [[tls_only], [administration]]
    assert iam.list_policies(Scope="Local")["Policies"] == []
