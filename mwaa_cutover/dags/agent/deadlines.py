"""Give a deferred sensor that has moved the time that it had left. Airflow would start its timeout anew."""

from collections.abc import Collection
from typing import Any

from mwaa_cutover.bundle.database import Database

_SAME_TASK = "(dag_id, run_id, task_id, map_index) = (%(dag_id)s, %(run_id)s, %(task_id)s, %(map_index)s)"
_FIELDS = ("dag_id", "run_id", "task_id", "map_index", "deadline")


class Deadlines:
    """They are kept only in this task's memory. If it is lost, such a sensor gets its whole timeout again."""

    def __init__(self) -> None:
        self._pending: list[dict[str, Any]] = []

    def remember(self, db: Database, dag_ids: Collection[str]) -> None:
        """Call after loading a bundle of these fenced DAGs."""
        rows = db.rows(
            """SELECT m.dag_id, m.run_id, s.task_id, s.map_index, s.trigger_timeout
               FROM staged_deadline s JOIN run_map m USING (run)"""
        )
        others = [task for task in self._pending if task["dag_id"] not in dag_ids]
        self._pending = others + [dict(zip(_FIELDS, row, strict=True)) for row in rows]

    def apply(self, db: Database, dag_id: str) -> bool:
        """True if a sensor of this DAG has yet to defer."""
        for task in [task for task in self._pending if task["dag_id"] == dag_id]:
            states = db.rows(f"SELECT state FROM task_instance WHERE {_SAME_TASK} FOR UPDATE", **task)
            if states == [("deferred",)]:
                sooner = "trigger_timeout = least(trigger_timeout, %(deadline)s)"
                db.execute(f"UPDATE task_instance SET {sooner} WHERE {_SAME_TASK}", **task)
            if not states or states[0][0] not in (None, "scheduled", "queued", "running"):
                self._pending.remove(task)
        return any(task["dag_id"] == dag_id for task in self._pending)
