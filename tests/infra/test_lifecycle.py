"""Logical ids, order and retention: what decides whether a deployment loses anything."""

import re

import pytest

from mwaa_cutover.sides.mwaa.kit_check import kit_problem

RETAINED = ("RetainExceptOnCreate", "Retain")


@pytest.mark.parametrize(
    ("part", "kind", "ids"),
    [
        ("network", "AWS::EC2::VPC", {"Vpc"}),
        ("network", "AWS::EC2::SecurityGroup", {"SecurityGroup"}),
        ("network", "AWS::EC2::Subnet", {"PrivateSubnet1", "PrivateSubnet2", "PublicSubnet1", "PublicSubnet2"}),
        ("storage", "AWS::S3::Bucket", {"AccessLogBucket", "OldBucket", "NewBucket", "TransferBucket"}),
        ("storage", "AWS::KMS::Key", {"TransferKey"}),
        ("old-environment", "AWS::MWAA::Environment", {"Environment"}),
        ("new-environment", "AWS::MWAA::Environment", {"Environment"}),
        ("pair", "AWS::IAM::ManagedPolicy", {"CliPolicy", "ReadOnlyPolicy"}),
    ],
)
def test_logical_ids_are_pinned(plain, part, kind, ids):
    assert set(plain.resources(part, kind)) == ids


def test_stacks_deploy_storage_then_environment_then_dags(plain):
    assert plain.needs == {
        "network": set(),
        "storage": {"network"},
        "old-environment": {"network", "storage"},
        "new-environment": {"network", "storage"},
        "old-dags": {"storage", "old-environment"},
        "new-dags": {"storage", "new-environment"},
        "monitoring": {"new-environment"},
        "pair": {"storage", "old-environment", "new-environment"},
    }


def test_environment_waits_for_its_role_policy_and_its_artifacts(plain):
    resources = plain.resources("new-environment")
    (policy,) = (name for name in resources if name.startswith("AirflowRoleDefaultPolicy"))
    (upload,) = plain.resources("new-environment", "Custom::CDKBucketDeployment")
    assert {policy, upload} <= set(resources["Environment"]["DependsOn"])


def test_uploads_wait_for_their_permissions(plain):
    (policy,) = plain.resources("new-dags", "AWS::IAM::Policy")
    (function,) = plain.resources("new-dags", "AWS::Lambda::Function").values()
    assert policy in function["DependsOn"]


def test_state_and_all_that_a_retained_environment_needs_is_retained(plain):
    kept = [*plain.resources("network").items(), *plain.resources("storage").items()]
    kept += [*plain.resources("old-environment").items(), ("new", plain.resources("new-environment")["Environment"])]
    policies = {name: (found.get("DeletionPolicy"), found.get("UpdateReplacePolicy")) for name, found in kept}
    assert policies == dict.fromkeys(policies, RETAINED)


def test_no_upload_deletes_or_may_delete(plain):
    for part in ("new-environment", "old-dags", "new-dags", "pair"):
        assert {(upload["Prune"], upload["RetainOnDelete"]) for upload in plain.uploads(part)} == {(False, True)}
        assert "Delete" not in str(plain.statements(part, "UploadRoleDefaultPolicy"))


def test_a_changed_plugin_updates_the_environment_and_a_changed_dag_does_not(synth, plain, customised):
    edited = synth(edit={"dags3/orders.py": "# edited", "plugins/macros.py": "# edited"}, old={"plugins": "plugins"})
    before, after = (made.properties("old-environment", "Environment") for made in (customised, edited))
    assert before["PluginsS3Path"] != after["PluginsS3Path"]
    assert edited.resources("new-environment") == plain.resources("new-environment")
    assert edited.resources("new-dags") != plain.resources("new-dags")


def test_the_remedy_for_deleted_dags_of_ours_uploads_them_again_and_changes_nothing_else(synth, plain):
    remedied = synth(context=re.findall(r"-c (\w+)=(\w+)", kit_problem({}).remedy))
    assert [part for part in plain.stacks if remedied.resources(part) != plain.resources(part)] == ["pair"]
    sources = [[upload["SourceObjectKeys"] for upload in made.uploads("pair")] for made in (plain, remedied)]
    assert [before != after for before, after in zip(*sources, strict=True)] == [True, True]


def test_retirement_ends_the_hold_and_leaves_the_new_environment_as_it_was(synth, plain):
    retired = synth(retirement={"done": True}, rollout={"watch": True})
    assert set(retired.stacks) == {"network", "storage", "monitoring", "new-environment", "new-dags"}
    assert retired.resources("new-environment") == plain.resources("new-environment")
    assert set(retired.resources("storage")) == set(plain.resources("storage"))
    assert retired.uploaded("new-dags")["dags/mwaa_cutover_released"] == b""


def test_turning_the_rollout_off_removes_no_export_that_its_stack_still_uses(plain, rolling):
    assert [
        part for part in plain.stacks if plain.template(part).get("Outputs") != rolling.template(part).get("Outputs")
    ] == []
