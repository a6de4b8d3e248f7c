"""Checks of one environment."""

from mwaa_cutover import kit
from mwaa_cutover.airflow_api.transports import Call
from mwaa_cutover.dags import CANARY_DAG
from mwaa_cutover.doctor.findings import CheckResult, check, passed
from mwaa_cutover.doctor.subjects import LiveSide
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.progress import counted
from mwaa_cutover.sides.mwaa.kit_check import kit_problem
from mwaa_cutover.sides.mwaa.standby import TaskLostError


@check(
    "environment",
    "Check `region` and the side's `name`, run `cdk deploy --all`, and allow these credentials airflow:GetEnvironment.",
)
def environment(side: LiveSide) -> CheckResult:
    if side.facts.status != "AVAILABLE":
        remedy = "Wait for the update to end, or see `aws mwaa get-environment` for why it failed."
        return CheckResult("failed", f"It is {side.facts.status}, not AVAILABLE.", remedy)
    return passed("AVAILABLE")


@check("Airflow version", "Correct the side's `name` or `airflow_version` in the config.")
def airflow_version(side: LiveSide) -> CheckResult:
    live, configured = side.facts.airflow_version, side.config.airflow_version
    if live == configured:
        return passed(live)
    is_same_major = live.split(".")[0] == configured.split(".")[0]
    return CheckResult("warning" if is_same_major else "failed", f"It runs {live}, but the config says {configured}.")


@check("health", "See the environment's Scheduler log in CloudWatch.")
def health(side: LiveSide) -> CheckResult:
    if parts := side.airflow.unhealthy_parts():
        return CheckResult("failed", f"Not healthy: {', '.join(parts)}.")
    return passed("The database and the scheduler are healthy")


@check("our DAGs", "See the environment's WebServer log in CloudWatch.", on_error="not-checked")
def our_dags(side: LiveSide) -> CheckResult:
    if problem := kit_problem(side.dags):
        return CheckResult("failed", f"{problem.fault[0].upper()}{problem.fault[1:]}.", problem.remedy)
    return passed(f"Release {kit.version()}")


@check("DAG files", "Airflow's UI shows each error, and `mwaa-cutover check` finds most.", on_error="not-checked")
def dag_files(side: LiveSide) -> CheckResult:
    # Names alone: a stack trace may quote a secret.
    errors = side.airflow.pages("/importErrors", "import_errors")
    if files := sorted({error["filename"].rpartition("/dags/")[2] for error in errors}):
        return CheckResult("warning", f"{counted(len(files), 'file')} cannot be imported.", details=files)
    return passed("No import errors")


@check(
    "hold policy",
    "Run `cdk deploy --all`, which puts the policy in plugins.zip. On an adopted side, give it a `dag_policy` plugin "
    "that sets `is_paused_upon_creation = True` on all DAGs but mwaa_cutover_export and mwaa_cutover_import.",
    on_error="not-checked",
)
def hold_policy(side: LiveSide) -> CheckResult:
    if CANARY_DAG not in side.dags:
        return CheckResult("not-checked", f"{CANARY_DAG} is not there.", "See its import error in Airflow's UI.")
    # Not its pause flag, which says only what was so at the first parse, or what someone has clicked since.
    if side.airflow.call(Call("GET", f"/dags/{CANARY_DAG}/details"))["is_paused_upon_creation"]:
        return passed("A DAG that asks to start unpaused is held")
    return CheckResult(
        "failed", "A DAG with `is_paused_upon_creation=False` would start here, beside its twin on the old side."
    )


@check("our task", "See the log of mwaa_cutover_export in Airflow's UI.")
def our_task(side: LiveSide) -> CheckResult:
    try:
        side.start_task()
    except TaskLostError as error:
        remedy = (
            "If it is still queued, free a worker and a slot in default_pool, or pass a longer --wait. If it failed, "
            "its role may not reach the transfer bucket or key: check `execution_role` and run `cdk deploy --all`."
        )
        return CheckResult("failed", str(error), remedy)
    if (deployed_for := side.ask("side")) != side.side:
        remedy = "Run `cdk deploy --all`, and do not copy mwaa_cutover/ between the DAG folders."
        return CheckResult("failed", f"Our DAGs here are those of the {deployed_for} side.", remedy)
    return passed("It starts, and reaches the transfer bucket")


@check("database", "See the log of mwaa_cutover_export in Airflow's UI. Every mode needs the old side's database.")
def database(side: LiveSide) -> CheckResult:
    if side.is_api_only and side.config.version < (3, 3, 1):
        return CheckResult(
            "warning",
            "api-only mode writes variables and extras through the API, and this Airflow keeps them in its audit log.",
            "Use Airflow 3.3.1 or `mode: full`, or keep secrets in a secrets backend.",
        )
    try:
        side.ask("database")
    except CutoverError as error:
        if side.side == "old" or isinstance(error, TaskLostError):
            raise
        if side.is_api_only:
            return passed("Closed to tasks, and api-only mode does without it")
        return CheckResult(
            "failed", str(error), "Only `mode: api-only` works here. docs/api-only.md says what it gives up."
        )
    return passed("Open to tasks" if side.side == "old" else "Open to tasks, so both modes work")
