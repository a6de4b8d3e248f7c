"""What a carried run is called on the target.

Up to 3.0, Airflow names a scheduled run after its interval's start; later, after its end. So one version's run holds
the very id that the other gives to the next run, and Airflow 2's scheduler dies when it meets that.
"""

from mwaa_cutover.bundle.database import COPY_JOB_ID
from mwaa_cutover.model.records import AUTOMATED


def is_named_after_end(airflow_version: str) -> bool:
    return tuple(int(part) for part in airflow_version.split(".")[:2]) >= (3, 1)


def default_id(run_type: str, moment: str) -> str:
    """SQL for Airflow's `<type>__<moment.isoformat()>`."""
    stamp = f"""replace(to_char({moment}, 'YYYY-MM-DD"T"HH24:MI:SS.US'), '.000000', '')"""
    return f"{run_type} || '__' || {stamp} || '+00:00'"


def target_id(run: str, *, named_after_end: bool) -> str:
    """SQL for the id of a staged run that the target does not have yet."""
    by_start, by_end = (default_id(f"{run}.run_type", f"{run}.{moment}") for moment in ("logical_date", "run_after"))
    if named_after_end:
        # An id that names the start can only meet those of earlier runs, so it stays unless the target made some.
        has_own_runs = f"""{run}.dag_id IN (SELECT dag_id FROM dag_run WHERE dag_id IN (SELECT dag_id FROM scope_dag)
                           AND run_type IN {AUTOMATED} AND creating_job_id IS DISTINCT FROM {COPY_JOB_ID})"""
        must_rename, renamed = f"{run}.run_id = {by_start} AND {has_own_runs}", by_end
    else:
        must_rename, renamed = f"{run}.run_id = {by_end}", by_start
    return f"CASE WHEN {run}.run_type IN {AUTOMATED} AND {must_rename} THEN {renamed} ELSE {run}.run_id END"
