"""Every bucket, and the transfer key."""

from hashlib import sha256

from aws_cdk import CfnOutput, Fn
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from constructs import Construct

from constructs_lib import Placement, Transfer
from constructs_lib.buckets import AccessLogBucket, PrivateBucket
from mwaa_cutover.config import Config, SideName, SideSettings
from mwaa_cutover.config.schema import SIDES
from stacks.base import CutoverStack, pin


class StorageStack(CutoverStack):
    # W6001: an output holds the subnets, which may be imported.
    lint_exceptions = (*CutoverStack.lint_exceptions, "W6001")

    def __init__(self, scope: Construct, config: Config, placement: Placement) -> None:
        super().__init__(scope, "storage", config)
        self._access_logs = AccessLogBucket(self, "AccessLogs")
        pin(self._access_logs, "AccessLogBucket")
        self.transfer = Transfer(self, "Transfer", name=config.name, access_logs=self._access_logs)
        pin(self.transfer.bucket, "TransferBucket")
        pin(self.transfer.key, "TransferKey")
        CfnOutput(self, "TransferBucketName", value=self.transfer.bucket.bucket_name)
        CfnOutput(self, "TransferKeyArn", value=self.transfer.key.key_arn)

        created = {name: config.side(name) for name in SIDES if not config.side(name).existing}
        self.buckets = {name: self._source_bucket(name, side) for name, side in created.items()}
        self.fixed_settings = {name: self._fix(name, side, placement) for name, side in created.items()}

    def _source_bucket(self, name: SideName, side: SideSettings) -> s3.IBucket:
        scope = Construct(self, name.title())
        # MWAA reads a KMS-encrypted bucket only under the environment's own key.
        key = kms.Key.from_key_arn(scope, "Key", side.kms_key) if side.kms_key else None
        bucket = PrivateBucket(scope, "Bucket", bucket_name=side.bucket, key=key, access_logs=self._access_logs)
        pin(bucket, f"{name.title()}Bucket")
        CfnOutput(self, f"{name.title()}BucketName", value=bucket.bucket_name)
        return bucket

    def _fix(self, name: SideName, side: SideSettings, placement: Placement) -> str:
        """An export of what would replace the environment. CloudFormation lets nobody change an export in use.

        The environment's name is in the export's name, so its stack cannot be renamed by deploying it alone either.
        """
        digest = sha256(side.name.encode()).hexdigest()[:8]
        export = f"{self.stack_name}:{name}-name-key-and-subnets-cannot-change-{digest}"
        key_id = side.kms_key.rpartition("/")[2] if side.kms_key else "aws-owned-key"
        CfnOutput(self, f"{name.title()}Fixed", value=" ".join([key_id, *placement.subnet_ids]), export_name=export)
        return Fn.import_value(export)
