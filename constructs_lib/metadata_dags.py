"""The export and import DAGs, deployed to one side."""

import json

from aws_cdk import Stack
from aws_cdk import aws_iam as iam
from constructs import Construct

from constructs_lib.environment import AirflowEnvironment
from constructs_lib.environment_base import EnvironmentBase
from constructs_lib.transfer import Transfer, fill
from constructs_lib.upload import Upload
from mwaa_cutover import kit, permissions
from mwaa_cutover.config import SideName


class MetadataDags(Construct):
    """Writes `<dag_s3_path>/mwaa_cutover/` and nothing else, and lets the DAGs in it use the transfer."""

    def __init__(
        self, scope: Construct, id: str, *, side: SideName, environment: EnvironmentBase, transfer: Transfer
    ) -> None:
        super().__init__(scope, id)
        if environment.owns_role:
            # A policy apart from the role's own, so that these rights go when this construct does.
            policy = iam.Policy(self, "Policy", roles=[environment.execution_role])
            fill(policy, [*permissions.dags_on_bucket(transfer.arns), *permissions.dags_on_key(transfer.arns)])
        else:
            transfer.admit_metadata_dags(environment.execution_role.role_arn)
        settings = kit.settings(
            side=side, region=Stack.of(self).region, bucket=transfer.bucket.bucket_name, key=transfer.key.key_arn
        )
        files = {path: text.encode() for path, text in kit.dag_files().items()}
        # CloudFormation does not look into the bucket. Only changed content makes it upload deleted files again.
        if (reupload := self.node.try_get_context(kit.REUPLOAD)) is not None:
            files["reuploaded.txt"] = str(reupload).encode()
        upload = Upload(
            self,
            "Upload",
            bucket=environment.source_bucket,
            prefix=f"{environment.dags_prefix}{kit.FOLDER}/",
            files=files,
            rendered={kit.SETTINGS_FILE: json.dumps(settings)},
            default_key_arn=environment.default_key_arn,
        )
        if isinstance(environment, AirflowEnvironment):
            upload.node.add_dependency(environment.resource)
