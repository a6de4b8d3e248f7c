"""Everything in Airflow's schemas that the translation knows of, and whether a live schema fits it."""

from mwaa_cutover.bundle import tables
from mwaa_cutover.bundle.database import Schema
from mwaa_cutover.bundle.settings import KINDS

_OF_TASK = {"dag_id", "run_id"}
# The columns that an import fills, beyond those that a bundle has under the same name.
_FILLED = {
    "dag_run": {
        "execution_date",
        "conf",
        "external_trigger",
        "creating_job_id",
        "log_template_id",
        "created_dag_version_id",
    },
    "dag_run_note": {"dag_run_id"},
    "task_instance": {*_OF_TASK, "id", "dag_version_id"},
    "task_instance_history": {*_OF_TASK, "task_instance_id", "dag_version_id"},
    "task_instance_note": {*_OF_TASK, "ti_id"},
    "task_map": _OF_TASK,
    "rendered_task_instance_fields": _OF_TASK,
    "xcom": {*_OF_TASK, "dag_run_id"},
    "asset_event": {"asset_id"},
    "dagrun_asset_event": {"dag_run_id", "event_id"},
    "asset_dag_run_queue": {"asset_id"},
    "log": {"execution_date"},
}
WRITTEN = {table.name: {*table.columns, *_FILLED[table.name]} for table in tables.ALL if table.name in _FILLED} | {
    kind.table: {kind.key, *kind.plain, *kind.secret, *kind.secret.values()} for kind in KINDS.values()
}

# Left at their defaults on the target: they name rows or processes of one side, or exist only in Airflow 3.
COLUMNS_LEFT = {
    *("id", "user_id", "job_id", "queued_by_job_id", "scheduled_by_job_id", "backfill_id", "dag_hash", "k8s_pod_yaml"),
    *("trigger_id", "trigger_timeout", "next_method", "next_kwargs"),
    *("triggered_by", "triggering_user_name", "bundle_version", "created_at", "context_carrier", "span_status"),
    *("scheduled_dttm", "last_heartbeat_at", "retry_delay_override", "retry_reason", "dag_result"),
    *("partition_key", "partition_date", "team_name"),
}
_READ = {
    "dag": {
        "is_paused",
        "next_dagrun",
        "next_dagrun_data_interval_start",
        "next_dagrun_data_interval_end",
        "next_dagrun_create_after",
    },
    "serialized_dag": {"data", "data_compressed", "dag_hash", "last_updated"},
    "dag_run": {
        "id",
        "dag_id",
        "run_id",
        "run_type",
        "state",
        "conf",
        "creating_job_id",
        "data_interval_start",
        "data_interval_end",
    },
    "task_instance": {
        "dag_id",
        "run_id",
        "task_id",
        "map_index",
        "state",
        "next_method",
        "executor_config",
        "updated_at",
    },
    "xcom": {"dag_run_id", "task_id", "map_index", "key", "value", "timestamp"},
    "log": {"dttm", "dag_id", "event"},
    **{kind.table: WRITTEN[kind.table] for kind in KINDS.values()},
    "asset_event": {"asset_id", "source_dag_id", "source_run_id", "timestamp"},
    "asset_dag_run_queue": {"asset_id", "target_dag_id", "created_at"},
}


def as_in_airflow_3(name: str) -> str:
    return name.replace("dataset", "asset")


def misfits(schema: Schema) -> list[str]:
    """A version that we do not know is fine as long as it has what we read, and needs nothing that we do not write."""
    present = {
        (as_in_airflow_3(table), as_in_airflow_3(column))
        for table, columns in schema.columns.items()
        for column in columns
    }
    missing = [
        f"{table}.{column} is missing"
        for table, columns in _READ.items()
        for column in columns
        if (table, column) not in present
    ]
    unfilled = [
        f"{table}.{column} needs a value that this release does not know"
        for table, column in schema.mandatory
        if as_in_airflow_3(column) not in WRITTEN.get(as_in_airflow_3(table), [as_in_airflow_3(column)])
    ]
    return sorted(missing + unfilled)
