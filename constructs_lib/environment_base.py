"""What a new environment and an imported one have in common: grants, metrics and connections."""

from collections.abc import Mapping
from typing import Literal

import jsii
from aws_cdk import Duration, Fn, Stack, Token
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_s3 as s3
from constructs import Construct

from constructs_lib.layout import folder_prefix
from constructs_lib.network import Placement
from mwaa_cutover.errors import UsageError

AirflowRole = Literal["Admin", "Op", "User", "Viewer", "Public"]
AIRFLOW_METRICS, SERVICE_METRICS = "AmazonMWAA", "AWS/MWAA"


@jsii.implements(ec2.IConnectable, iam.IGrantable)
class EnvironmentBase(Construct):
    """An MWAA environment. Grants to it go to its execution role."""

    environment_name: str
    environment_arn: str
    dag_s3_path: str = "dags"
    airflow_options: Mapping[str, str]
    # Whether the execution role is this app's to change.
    owns_role = False
    # A key that the source bucket may encrypt with, known only at deployment.
    default_key_arn: str | None = None

    _execution_role: iam.IRole | None = None
    _source_bucket: s3.IBucket | None = None
    _placement: Placement | None = None
    _connections: ec2.Connections | None = None

    def _identify(self, name: str, arn: str | None = None) -> None:
        self.environment_name = name
        self.environment_arn = arn or Stack.of(self).format_arn(service="airflow", resource=f"environment/{name}")

    def _known[T](self, value: T | None, attribute: str) -> T:
        if value is None:
            raise UsageError(
                f"{self.node.path} was imported without its {attribute}. "
                "Give it to from_environment_attributes(), or use from_live_environment()."
            )
        return value

    @property
    def execution_role(self) -> iam.IRole:
        return self._known(self._execution_role, "execution_role")

    @property
    def source_bucket(self) -> s3.IBucket:
        return self._known(self._source_bucket, "source_bucket")

    @property
    def placement(self) -> Placement:
        return self._known(self._placement, "placement")

    @property
    def dags_prefix(self) -> str:
        return folder_prefix(self.dag_s3_path)

    @property
    def grant_principal(self) -> iam.IPrincipal:
        return self.execution_role

    @property
    def connections(self) -> ec2.Connections:
        """The default port is a private web server's."""
        if self._connections is None:
            ids = list(self.placement.security_group_ids)
            # Of a list that is looked up at deployment, only the first entry is sure to exist.
            known = [Fn.select(0, ids)] if Token.is_unresolved(ids) else ids
            groups = [ec2.SecurityGroup.from_security_group_id(self, f"Group{n}", id) for n, id in enumerate(known)]
            self._connections = ec2.Connections(security_groups=groups, default_port=ec2.Port.HTTPS)
        return self._connections

    def grant(self, grantee: iam.IGrantable, *actions: str) -> iam.Grant:
        return iam.Grant.add_to_principal(grantee=grantee, actions=list(actions), resource_arns=[self.environment_arn])

    def grant_read(self, grantee: iam.IGrantable) -> iam.Grant:
        """Read the environment's settings and state."""
        return self.grant(grantee, "airflow:GetEnvironment")

    def grant_cli(self, grantee: iam.IGrantable) -> iam.Grant:
        """Run Airflow's own commands, to which no Airflow role applies."""
        return self.grant(grantee, "airflow:CreateCliToken")

    def grant_web_login(self, grantee: iam.IGrantable, airflow_role: AirflowRole = "Viewer") -> iam.Grant:
        return self._grant_as(grantee, airflow_role, "airflow:CreateWebLoginToken")

    def grant_rest_api(self, grantee: iam.IGrantable, airflow_role: AirflowRole = "Viewer") -> iam.Grant:
        """InvokeRestApi reaches a private web server only for a caller who may also log in."""
        return self._grant_as(grantee, airflow_role, "airflow:CreateWebLoginToken", "airflow:InvokeRestApi")

    def grant_write_dags(self, grantee: iam.IGrantable) -> iam.Grant:
        """Add, change and delete the files in the DAG folder, and so run code as the execution role."""
        return self.source_bucket.grant_read_write(grantee, f"{self.dags_prefix}*")

    def _grant_as(self, grantee: iam.IGrantable, airflow_role: AirflowRole, *actions: str) -> iam.Grant:
        arn = f"{self.environment_arn.replace(':environment/', ':role/')}/{airflow_role}"
        return iam.Grant.add_to_principal(grantee=grantee, actions=list(actions), resource_arns=[arn])

    def metric(
        self,
        name: str,
        *,
        namespace: str = AIRFLOW_METRICS,
        dimensions: Mapping[str, str] | None = None,
        statistic: str = "Average",
    ) -> cloudwatch.Metric:
        """Over five minutes. `with_()` on the result changes that, or anything else."""
        return cloudwatch.Metric(
            namespace=namespace,
            metric_name=name,
            dimensions_map={"Environment": self.environment_name, **(dimensions or {})},
            statistic=statistic,
            period=Duration.minutes(5),
        )

    def metric_scheduler_heartbeat(self) -> cloudwatch.Metric:
        return self.metric("SchedulerHeartbeat", dimensions={"Function": "Scheduler"}, statistic="Sum")

    def metric_import_errors(self) -> cloudwatch.Metric:
        return self.metric("ImportErrors", dimensions={"Function": "DAG Processing"}, statistic="Maximum")

    def metric_parse_time(self) -> cloudwatch.Metric:
        """Seconds to parse every DAG file once."""
        return self.metric("TotalParseTime", dimensions={"Function": "DAG Processing"})

    def metric_task_failures(self) -> cloudwatch.Metric:
        return self.metric("TaskInstanceFailures", dimensions={"DAG": "All", "Task": "All"}, statistic="Sum")

    def metric_queue_age(self) -> cloudwatch.Metric:
        """The age in seconds of the oldest task in the queue, where a task stays while it runs."""
        return self.metric("ApproximateAgeOfOldestTask", namespace=SERVICE_METRICS, statistic="Maximum")

    def metric_running_tasks(self) -> cloudwatch.Metric:
        return self.metric("RunningTasks", namespace=SERVICE_METRICS)

    def metric_database_cpu(self) -> cloudwatch.Metric:
        return self.metric("CPUUtilization", namespace=SERVICE_METRICS, dimensions={"DatabaseRole": "WRITER"})

    def metric_database_connections(self) -> cloudwatch.Metric:
        return self.metric("DatabaseConnections", namespace=SERVICE_METRICS, dimensions={"DatabaseRole": "WRITER"})


class ImportedEnvironment(EnvironmentBase):
    """Refers to an environment and makes no resource."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        environment_name: str,
        environment_arn: str | None = None,
        execution_role: iam.IRole | None = None,
        source_bucket: s3.IBucket | None = None,
        dag_s3_path: str = "dags",
        placement: Placement | None = None,
        airflow_options: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(scope, id)
        self._identify(environment_name, environment_arn)
        self._execution_role, self._source_bucket, self._placement = execution_role, source_bucket, placement
        self.dag_s3_path, self.airflow_options = dag_s3_path, dict(airflow_options or {})
