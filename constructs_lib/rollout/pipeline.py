"""The pipeline that checks and deploys a release, and then starts the waves."""

from aws_cdk import Duration, Stack
from aws_cdk import aws_codecommit as codecommit
from aws_cdk import aws_codepipeline as codepipeline
from aws_cdk import aws_codepipeline_actions as actions
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_iam as iam
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sns as sns
from constructs import Construct

from constructs_lib.buckets import AccessLogBucket, PrivateBucket
from constructs_lib.inputs import Inputs
from constructs_lib.nag import accept_grants
from constructs_lib.network import Placement
from constructs_lib.rollout import buildspecs
from constructs_lib.rollout.builder import S3_GRANTS, Builder
from constructs_lib.rollout.machine import RELEASE, WaveMachine
from mwaa_cutover.config.rollout import Source


class RolloutPipeline(Construct):
    """In the source, the config file lies beside `app.py`, under the name that it has here."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        inputs: Inputs,
        placement: Placement,
        topic: sns.ITopic,
        cli_policy: iam.IManagedPolicy,
    ) -> None:
        super().__init__(scope, id)
        config, settings = inputs.config, inputs.config.rollout
        assert settings and settings.source
        self.bucket = PrivateBucket(self, "Bucket", access_logs=AccessLogBucket(self, "AccessLogs"))
        self.bucket.add_lifecycle_rule(prefix=RELEASE, noncurrent_version_expiration=Duration.days(90))
        variables = settings.environment | {
            "FOLDER": settings.source.folder,
            "CONFIG": inputs.path.name,
            "MWAA_CUTOVER_CACHE": "/tmp/mwaa-cutover",
        }
        self.state_machine = WaveMachine(
            self,
            "Waves",
            config=config,
            variables=variables,
            bucket=self.bucket,
            placement=placement,
            topic=topic,
            cli_policy=cli_policy,
        ).state_machine
        self.pipeline = codepipeline.Pipeline(
            self,
            "Pipeline",
            pipeline_name=f"{config.name}-cutover-rollout",
            pipeline_type=codepipeline.PipelineType.V2,
            artifact_bucket=self.bucket,
            cross_account_keys=False,
            use_pipeline_role_for_actions=True,
            # Deploying a change to the pipeline itself cancels the run that deploys it.
            restart_execution_on_update=True,
        )
        accept_grants(self.pipeline.role, S3_GRANTS)
        source, release = codepipeline.Artifact("Source"), codepipeline.Artifact("Release")
        self._stage("Source", self._source_action(settings.source, source))

        # These two builds download packages, and talk to no environment.
        online = placement if config.network.nat else None
        variables |= {"INSTALL": settings.install} | (
            {"CONSTRAINTS": settings.constraints} if settings.constraints else {}
        )
        checker = Builder(self, "Check", placement=online, variables=variables)
        check = checker.project("Check", buildspecs.check(settings), timeout=Duration.hours(2))
        self._stage(
            "Check", actions.CodeBuildAction(action_name="Check", project=check, input=source, outputs=[release])
        )
        if settings.deploy:
            deployer = Builder(self, "Deploy", placement=online, variables=variables)
            deployer.role.add_to_policy(_assume_bootstrap_roles(Stack.of(self)))
            accept_grants(deployer.role, {r".*:role/cdk-\*": "The CDK's bootstrap roles, told by their tags."})
            # A graceful update of an environment may take 12 hours, and there may be two.
            deploy = deployer.project("Deploy", buildspecs.deploy(settings), timeout=Duration.hours(30))
            self._stage("Deploy", actions.CodeBuildAction(action_name="Deploy", project=deploy, input=release))
        self._stage(
            "Release",
            actions.S3DeployAction(
                action_name="Release", input=release, bucket=self.bucket, extract=False, object_key=RELEASE
            ),
        )

        # By an event, because a Step Functions action gives up after seven days, and a rollout takes weeks.
        self._on("SUCCEEDED", targets.SfnStateMachine(self.state_machine))
        failure = f"{config.name}: the release failed in the pipeline {self.pipeline.pipeline_name}. It starts no wave."
        self._on("FAILED", targets.SnsTopic(topic, message=events.RuleTargetInput.from_text(failure)))

    def _stage(self, name: str, action: codepipeline.IAction) -> None:
        self.pipeline.add_stage(stage_name=name, actions=[action])

    def _on(self, state: str, target: events.IRuleTarget) -> None:
        pattern = events.EventPattern(detail={"state": [state]})
        self.pipeline.on_state_change(state.title(), event_pattern=pattern, target=target)

    def _source_action(self, source: Source, output: codepipeline.Artifact) -> codepipeline.IAction:
        if source.s3:
            bucket, _, key = source.s3.removeprefix("s3://").partition("/")
            return actions.S3SourceAction(
                action_name="Source",
                output=output,
                bucket=s3.Bucket.from_bucket_name(self, "SourceBucket", bucket),
                bucket_key=key,
                trigger=actions.S3Trigger.POLL if source.on_push else actions.S3Trigger.NONE,
            )
        assert source.repository
        owner, _, name = source.repository.rpartition("/")
        if source.connection:
            # The CDK grants the action only under the service's former name, and a new connection needs both.
            self.pipeline.add_to_role_policy(
                iam.PolicyStatement(actions=["codeconnections:UseConnection"], resources=[source.connection])
            )
            return actions.CodeStarConnectionsSourceAction(
                action_name="Source",
                output=output,
                connection_arn=source.connection,
                owner=owner,
                repo=name,
                branch=source.branch,
                trigger_on_push=source.on_push,
            )
        return actions.CodeCommitSourceAction(
            action_name="Source",
            output=output,
            repository=codecommit.Repository.from_repository_name(self, "Repository", name),
            branch=source.branch,
            trigger=actions.CodeCommitTrigger.EVENTS if source.on_push else actions.CodeCommitTrigger.NONE,
        )


def _assume_bootstrap_roles(stack: Stack) -> iam.PolicyStatement:
    return iam.PolicyStatement(
        actions=["sts:AssumeRole"],
        resources=[stack.format_arn(service="iam", region="", resource="role", resource_name="cdk-*")],
        conditions={
            "StringEquals": {"iam:ResourceTag/aws-cdk:bootstrap-role": ["deploy", "file-publishing", "lookup"]}
        },
    )
