"""Delete on the target what has been deleted on the source. Each such row is kept in the transfer bucket."""

from collections.abc import Mapping

from mwaa_cutover.bundle.container import Keep
from mwaa_cutover.bundle.convert import Converter, Readers
from mwaa_cutover.bundle.database import Database
from mwaa_cutover.model.copies import TASKS, XCOMS, Repair

_WHY = "deleted on the target, because the source no longer has it"
_XCOMS_OF = "(SELECT json_agg(x) FROM xcom x WHERE {})".format


def remove_runs(db: Database, repairs: Mapping[str, Repair], keep: Keep) -> None:
    """Call before the load, which may bring another run of the same date."""
    for dag_id, repair in repairs.items():
        chosen = {"dag_id": dag_id, "run_ids": repair.remove}
        runs = "dag_run r WHERE r.dag_id = %(dag_id)s AND r.run_id = ANY(%(run_ids)s)"
        tasks = "(SELECT json_agg(t) FROM task_instance t WHERE (t.dag_id, t.run_id) = (r.dag_id, r.run_id))"
        rows = f"json_build_array(r, {tasks}, {_XCOMS_OF('x.dag_run_id = r.id')})::text"
        for run_id, stored in db.each(f"SELECT r.run_id, {rows} FROM {runs}", **chosen):
            keep(f"run {dag_id} {run_id}", _WHY, stored.encode())
        db.execute(f"DELETE FROM {runs}", **chosen)


def remove_rows(db: Database, readers: Readers, keep: Keep) -> None:
    """Of the runs in `run_map` whose tasks or XComs are to be replaced, those that the bundle does not have."""
    extra_tasks = f"""task_instance t USING run_map m
        WHERE '{TASKS}' = ANY(m.replaced) AND (t.dag_id, t.run_id) = (m.dag_id, m.run_id) AND NOT EXISTS (
          SELECT FROM staged_task_instance s WHERE (s.run, s.task_id, s.map_index) = (m.run, t.task_id, t.map_index))"""
    its_xcoms = _XCOMS_OF("(x.dag_run_id, x.task_id, x.map_index) = (m.id, t.task_id, t.map_index)")
    for dag_id, run_id, task_id, stored in db.rows(
        f"DELETE FROM {extra_tasks} RETURNING t.dag_id, t.run_id, t.task_id, json_build_array(t, {its_xcoms})::text"
    ):
        keep(f"task {task_id} of {dag_id} {run_id}", _WHY, stored.encode())

    chosen = f"SELECT id AS run, dag_id, run_id, run AS staged FROM run_map WHERE '{XCOMS}' = ANY(replaced)"
    if not db.temporary("scope_run", chosen):
        return
    # An XCom that has no JSON form never went over, so the source cannot have deleted it.
    present = Converter(db, readers, lambda *_: None).xcoms()
    for dag_id, run_id, task_id, key, is_gone, stored in db.rows(
        f"""DELETE FROM xcom x USING {present} p JOIN scope_run r USING (run)
            LEFT JOIN staged_xcom s
              ON (s.run, s.task_id, s.map_index, s.key) = (r.staged, p.task_id, p.map_index, p.key)
            WHERE (x.dag_run_id, x.task_id, x.map_index, x.key) = (p.run, p.task_id, p.map_index, p.key)
              AND (s.key IS NULL OR s.value::jsonb IS DISTINCT FROM p.value::jsonb)
            RETURNING x.dag_id, x.run_id, x.task_id, x.key, s.key IS NULL,
                      CASE WHEN s.key IS NULL THEN to_json(x)::text END"""
    ):
        if is_gone:
            keep(f"XCom {key} of {dag_id} {run_id} {task_id}", _WHY, stored.encode())
