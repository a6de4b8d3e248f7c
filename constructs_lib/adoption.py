"""A live environment, which no template may change."""

import inspect
from collections.abc import Collection, Mapping
from pathlib import Path

from aws_cdk import CustomResource, Duration, Fn
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_s3 as s3
from constructs import Construct

from constructs_lib.environment_base import EnvironmentBase
from constructs_lib.function_role import FunctionRole
from constructs_lib.network import Placement
from mwaa_cutover.config import option_comparison
from mwaa_cutover.config.airflow_options import PINNED, not_inherited
from mwaa_cutover.config.option_secrets import is_secret

_FACTS = ("bucket", "dag_s3_path", "execution_role", "kms_key", "subnet_1", "subnet_2", "security_group_ids")


class LiveEnvironment(EnvironmentBase):
    """Reads the environment at deployment, with a role that may do nothing else.

    What is left out is looked up, once. What is given is compared, and a difference fails the deployment.
    `airflow_options`, if given, must list every option that a successor would inherit, but for `ignored_options`.
    With `verify=False` nothing is compared, so the stack can be updated after the environment is gone.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        environment_name: str,
        airflow_version: str | None = None,
        bucket_name: str | None = None,
        dag_s3_path: str | None = None,
        execution_role_arn: str | None = None,
        kms_key_arn: str | None = None,
        airflow_options: Mapping[str, str] | None = None,
        ignored_options: Collection[str] = (),
        verify: bool = True,
    ) -> None:
        super().__init__(scope, id)
        self._identify(environment_name)
        self.airflow_options = dict(airflow_options or {})
        self._service_token = self._function().function_arn
        given = {
            "airflow_version": airflow_version,
            "bucket": bucket_name,
            "dag_s3_path": dag_s3_path and dag_s3_path.removesuffix("/"),
            "execution_role": execution_role_arn,
            "kms_key": kms_key_arn,
        }
        expected = {key: value for key, value in given.items() if value}
        if verify:
            options = {} if airflow_options is None else _option_properties(airflow_options, ignored_options)
            self._ask("Check", {"Expected": expected, **options})
        # Its only property is the name, so it never runs again, and an environment that took these subnets keeps them.
        lookup = self._ask("Lookup", {})
        self.facts = {key: lookup.get_att_string(key) for key in _FACTS}
        known = self.facts | expected
        key = kms.Key.from_key_arn(self, "Key", kms_key_arn) if kms_key_arn else None
        self.default_key_arn = known["kms_key"]
        self.dag_s3_path = known["dag_s3_path"]
        self._source_bucket = s3.Bucket.from_bucket_attributes(
            self, "Bucket", bucket_name=known["bucket"], encryption_key=key
        )
        self._execution_role = iam.Role.from_role_arn(self, "Role", known["execution_role"], mutable=False)
        self._placement = Placement([known["subnet_1"], known["subnet_2"]], Fn.split(",", known["security_group_ids"]))

    def _function(self) -> lambda_.Function:
        role = FunctionRole(self, "ReaderRole")
        self.grant_read(role)
        return lambda_.Function(
            self,
            "Reader",
            runtime=lambda_.Runtime.PYTHON_3_14,
            code=lambda_.Code.from_inline(_handler_source()),
            handler="index.handler",
            role=role,
            log_group=role.log_group,
            timeout=Duration.minutes(2),
        )

    def _ask(self, id: str, properties: Mapping[str, object]) -> CustomResource:
        return CustomResource(
            self,
            id,
            resource_type=f"Custom::MwaaEnvironment{id}",
            service_token=self._service_token,
            service_timeout=Duration.minutes(5),
            properties={"Name": self.environment_name, **properties},
        )


def _handler_source() -> str:
    """Inline code is one file, so the one module of ours that the handler imports takes the place of that import."""
    handler = Path(__file__).with_name("lookup_handler.py").read_text(encoding="utf-8")
    return handler.replace(
        f"from {option_comparison.__name__} import option_problems\n", inspect.getsource(option_comparison)
    )


def _option_properties(options: Mapping[str, str], ignored: Collection[str]) -> dict[str, object]:
    # A reference to a secret is not resolved for a custom resource, and a plain secret stays out of the template.
    hidden = {key for key, value in options.items() if is_secret(key, value) or "{{resolve:" in value}
    pinned = PINNED.keys() - hidden
    skipped = (not_inherited(ignored) | hidden) - pinned
    return {
        "Options": {key: value for key, value in options.items() if key not in skipped},
        "IgnoredOptions": sorted(skipped),
        "Pinned": sorted(pinned),
    }
