"""Checks of what these credentials may do. Each tries the calls themselves, and so sees every policy that applies."""

import secrets
import time
from contextlib import suppress

from mwaa_cutover.airflow_api.transports import MAX_INVOKE_PATH, Call
from mwaa_cutover.aws.errors import SERVICE_ERRORS
from mwaa_cutover.aws.sealing import Keyring
from mwaa_cutover.aws.store import LOCK_KEY, WriteConflictError
from mwaa_cutover.bundle.messages import Mailbox
from mwaa_cutover.doctor.findings import CheckResult, check, passed
from mwaa_cutover.doctor.subjects import Installation, LiveSide
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.progress import some
from mwaa_cutover.state.journal import KEY as JOURNAL_KEY
from mwaa_cutover.state.journal import Journal

_NO_SUCH_TAG = f'"{"0" * 32}"'
_NO_SUCH_STREAM = "mwaa_cutover_doctor"


@check("credentials", "Sign in to the account that holds both environments: set AWS_PROFILE, or run `aws sso login`.")
def credentials(installation: Installation) -> CheckResult:
    return passed(installation.account.caller)


@check(
    "transfer bucket",
    "Run `cdk deploy --all` if the bucket is not there. Else allow these credentials s3:ListBucket, s3:GetObject and "
    "s3:PutObject on it, and kms:GenerateDataKey and kms:Decrypt on its key.",
)
def transfer_bucket(installation: Installation) -> CheckResult:
    store, key = installation.account.store, Mailbox(f"doctor_{secrets.token_hex(8)}").keep_alive
    store.get(key)
    store.replace(key, b"", None)
    store.keys(key)
    store.live_lock()
    Journal(store).reload()
    # A write on a condition that cannot hold shows the permission, and changes nothing. Our own object goes first,
    # so that the lock and the journal are only tried where conditions are known to be honoured.
    for each in (key, LOCK_KEY, JOURNAL_KEY):
        with suppress(WriteConflictError):
            store.replace(each, secrets.token_bytes(), _NO_SUCH_TAG)
            return CheckResult(
                "failed", "Conditional writes are ignored, so the lock would not hold.", "Use S3's own endpoint."
            )
    return passed(store.bucket)


@check("transfer key", "Allow these credentials kms:GenerateDataKey and kms:Decrypt on the transfer key.")
def transfer_key(installation: Installation) -> CheckResult:
    key_arn = installation.old.task.key_arn
    keyring = Keyring(installation.account.kms, key_arn)
    keyring.unwrap(keyring.own.wrapped)
    return passed("These credentials can seal and open")


@check(
    "InvokeRestApi",
    "Allow these credentials airflow:InvokeRestApi and airflow:CreateWebLoginToken on the environment's Op or Admin "
    "role. A private web server may take calls only from inside its VPC. Or set `transport: web-login`.",
)
def invoke_rest_api(side: LiveSide) -> CheckResult:
    try:
        side.open_route("invoke-rest-api")
    except SERVICE_ERRORS as error:
        transport = side.installation.config.transport
        # `auto` takes the other route after this one error alone.
        is_spared = transport == "web-login" or (transport == "auto" and "(AccessDeniedException)" in str(error))
        if not is_spared:
            raise
        return CheckResult("warning", str(error), details=["The web login must serve instead."])
    return passed("It answers")


@check(
    "web login",
    "Allow these credentials airflow:CreateWebLoginToken on the environment's Op or Admin role, and run from a "
    "network that reaches its web server.",
)
def web_login(side: LiveSide) -> CheckResult:
    try:
        side.open_route("web-login")
    except SERVICE_ERRORS as error:
        if need := _need_for_web_login(side):
            return CheckResult("failed", str(error), details=[need])
        return CheckResult("warning", str(error), details=["InvokeRestApi serves all your DAGs without it."])
    return passed("It answers")


def _need_for_web_login(side: LiveSide) -> str | None:
    if side.installation.config.transport == "web-login":
        return "The config says `transport: web-login`."
    if side.is_api_only:
        return "api-only mode needs it."
    if not side.open_routes:
        return "No other route is open."
    too_long = [dag_id for dag_id in side.dags if len(f"/dags/{dag_id}") > MAX_INVOKE_PATH]
    return f"These ids are too long for InvokeRestApi: {some(too_long, 3)}." if too_long else None


@check("Airflow role", "Grant the InvokeRestApi and CreateWebLoginToken actions on role/<environment>/Op or Admin.")
def airflow_role(side: LiveSide) -> CheckResult:
    if not side.open_routes:
        return CheckResult("not-checked", "Neither route to Airflow is open.", "Open one of them.")
    # Of Airflow's own roles, only Op and Admin may read connections.
    side.airflow.call(Call("GET", "/connections", {"limit": 1}))
    return passed("It has the rights of Op")


@check(
    "task logs",
    "Only `sync --logs` needs this. Turn task logs on, and allow these credentials logs:DescribeLogStreams and "
    "logs:GetLogEvents on both groups, and logs:CreateLogStream and logs:PutLogEvents on the new one.",
    on_error="warning",
)
def task_logs(side: LiveSide) -> CheckResult:
    logs, group = side.installation.account.logs, side.facts.task_log_group
    if not group:
        raise CutoverError("Task logs are off.")
    streams = logs.describe_log_streams(logGroupName=group, limit=1)["logStreams"]
    # AWS judges the permission first, so "not found" and "already exists" show it, and nothing is written.
    with suppress(logs.exceptions.ResourceNotFoundException):
        logs.get_log_events(logGroupName=group, logStreamName=_NO_SUCH_STREAM)
    if side.side == "old":
        return passed(f"{group} can be read")
    with suppress(logs.exceptions.ResourceNotFoundException):
        event = {"timestamp": int(time.time() * 1000), "message": "doctor"}
        logs.put_log_events(logGroupName=group, logStreamName=_NO_SUCH_STREAM, logEvents=[event])  # type: ignore[list-item]
    with suppress(logs.exceptions.ResourceAlreadyExistsException):
        name = streams[0]["logStreamName"] if streams else f"{_NO_SUCH_STREAM}_empty"
        logs.create_log_stream(logGroupName=group, logStreamName=name)
    return passed(f"{group} can be read and written")
