"""The streams of a bundle and their columns. A column that a version lacks travels as NULL.

`run` and `event` are the source's own ids. They tie a bundle's rows together and are never stored on the target.
"""

from dataclasses import dataclass

MOMENT = "timestamptz"


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, str]
    key: tuple[str, ...] = ()  # what tells its rows apart within one task instance

    @property
    def staged(self) -> str:
        return f"staged_{self.name}"

    @property
    def own_columns(self) -> list[str]:
        return [column for column in self.columns if column not in _OF_TASK]


_OF_TASK = {"run": "int", "task_id": "text", "map_index": "int"}
_NOTE = {"content": "text", "created_at": MOMENT, "updated_at": MOMENT}
_TRY = {
    **dict.fromkeys(["start_date", "end_date", "queued_dttm", "updated_at"], MOMENT),
    **dict.fromkeys(["try_number", "max_tries", "pool_slots", "priority_weight", "pid"], "int"),
    **dict.fromkeys(["state", "hostname", "unixname", "pool", "queue", "operator", "custom_operator_name"], "text"),
    **dict.fromkeys(["executor", "external_executor_id", "rendered_map_index", "task_display_name"], "text"),
    "duration": "float8",
    "executor_config": "text",  # a digest in the conf stream
}

RUN = Table(
    "dag_run",
    {
        "run": "int",
        **dict.fromkeys(["dag_id", "run_id", "run_type", "state", "conf_digest"], "text"),
        **dict.fromkeys(["logical_date", "run_after", "data_interval_start", "data_interval_end"], MOMENT),
        **dict.fromkeys(["queued_at", "start_date", "end_date", "last_scheduling_decision", "updated_at"], MOMENT),
        "clear_number": "int",
        "is_copy": "bool",
    },
)
CONF = Table("conf", {"conf_digest": "text", "conf": "text"})
RUN_NOTE = Table("dag_run_note", {"run": "int", **_NOTE})
TASK = Table("task_instance", _OF_TASK | _TRY)
XCOM = Table("xcom", _OF_TASK | {"key": "text", "timestamp": MOMENT, "value": "text"}, key=("key",))
TASK_MAP = Table("task_map", _OF_TASK | {"length": "int", "keys": "json"})
TASK_DETAILS = (
    Table("task_instance_history", _OF_TASK | _TRY, key=("try_number",)),
    Table("task_instance_note", _OF_TASK | _NOTE),
    TASK_MAP,
    Table("rendered_task_instance_fields", _OF_TASK | {"rendered_fields": "json"}),
)
# When a sensor that is waiting for its next poke first poked. Its timeout counts from then.
FIRST_POKE = Table("first_poke", _OF_TASK | {"start_date": MOMENT})
# When a deferred sensor that we stopped would have timed out.
DEADLINE = Table("deadline", _OF_TASK | {"trigger_timeout": MOMENT})
EVENT = Table(
    "asset_event",
    {
        **dict.fromkeys(["event", "run", "source_map_index"], "int"),
        **dict.fromkeys(["uri", "source_dag_id", "source_task_id", "source_run_id"], "text"),
        "timestamp": MOMENT,
        "extra": "json",
    },
)
CONSUMED = Table("dagrun_asset_event", {"run": "int", "event": "int"})
QUEUE = Table("asset_dag_run_queue", {"uri": "text", "target_dag_id": "text", "created_at": MOMENT})
AUDIT = Table(
    "log",
    {
        **dict.fromkeys(["dttm", "logical_date"], MOMENT),
        **dict.fromkeys(["dag_id", "task_id", "run_id", "event", "owner", "owner_display_name", "extra"], "text"),
        **dict.fromkeys(["map_index", "try_number"], "int"),
    },
)

ALL = (RUN, CONF, RUN_NOTE, TASK, XCOM, *TASK_DETAILS, FIRST_POKE, DEADLINE, EVENT, CONSUMED, QUEUE, AUDIT)
