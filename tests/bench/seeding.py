"""Daily DAGs of ten tasks, and made-up history for them that ends with today's run."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from mwaa_cutover.waiting import in_parallel
from tests.live.lab import Lab

TASKS = 10
DAGS = """
    for dag_id in {dag_ids}:
        with DAG(dag_id, schedule="@daily", start_date=datetime(1800, 1, 1, tzinfo=UTC), catchup=False) as globals()[dag_id]:
            for number in range({tasks}):
                task(task_id=f"step_{{number}}")(lambda: record())()
"""


@contextmanager
def bench_lab():
    with tempfile.TemporaryDirectory() as root:
        # On MWAA, finding and parsing DAG files has machines of its own. Here it shares our cores, so it is done seldom.
        seldom = {"scheduler.dag_dir_list_interval": "15", "scheduler.min_file_process_interval": "600"}
        lab = Lab(Path(root), options=seldom, sync_interval=5)
        try:
            yield lab
        finally:
            lab.close()


def seed(lab, wave, *, dags, runs_each, tasks=TASKS, conf="'\\x80047d942e'", xcom=None):
    dag_ids = [f"{wave}_{number:04}" for number in range(dags)]
    lab.deploy_many([DAGS.format(dag_ids=dag_ids[n : n + 50], tasks=tasks) for n in range(0, dags, 50)], dag_ids)
    lab.wave(wave, [f"{wave}_*"])
    halves = [dag_ids[0::2], dag_ids[1::2]]
    in_parallel(lambda some: _add_history(lab, some, runs_each, tasks, conf, xcom), filter(None, halves))
    lab.settle_databases()
    return dag_ids


def _add_history(lab, dag_ids, runs_each, tasks, conf, xcom):
    lab.sql(
        "old",
        f"""SET LOCAL plan_cache_mode = force_generic_plan;
            INSERT INTO dag_run (dag_id, run_id, run_type, state, execution_date, data_interval_start, data_interval_end,
              queued_at, start_date, end_date, updated_at, external_trigger, log_template_id, conf)
            SELECT dag_id, 'scheduled__' || to_char(day, 'YYYY-MM-DD"T"00:00:00+00:00'), 'scheduled', 'success', day, day,
                   due, due, due, due + interval '5 minutes', due + interval '5 minutes', false, 1, {conf}
            FROM generate_series(%s, 1, -1) n, unnest(%s) dag_id,
              LATERAL (SELECT date_trunc('day', now()) - n * interval '1 day' AS day) d,
              LATERAL (SELECT day + interval '1 day' AS due) e;
            INSERT INTO task_instance (dag_id, run_id, task_id, state, start_date, end_date, duration, try_number, max_tries,
              hostname, unixname, pool, pool_slots, queue, priority_weight, operator, queued_dttm, pid, executor_config,
              updated_at, task_display_name)
            SELECT dag_id, run_id, 'step_' || n, 'success', start_date + n * interval '20 s', end_date, 20 + random(), 1, 0,
                   'ip-10-192-20-' || (id %% 250) || '.eu-west-1.compute.internal', 'airflow', 'default_pool', 1,
                   'airflow-celery-queue', n, '_PythonDecoratedOperator', start_date, id %% 30000, '\\x80047d942e',
                   end_date, 'step_' || n
            FROM dag_run, generate_series(0, {tasks - 1}) n WHERE dag_id = ANY(%s) ORDER BY id;
            UPDATE dag SET next_dagrun_create_after = NULL, is_paused = false WHERE dag_id = ANY(%s)""",
        runs_each,
        *[dag_ids] * 3,
    )
    if xcom:
        lab.sql(
            "old",
            f"""INSERT INTO xcom (dag_run_id, dag_id, run_id, task_id, key, value, timestamp)
                SELECT r.id, dag_id, run_id, task_id, 'return_value', convert_to({xcom}::text, 'UTF8'), t.end_date
                FROM task_instance t JOIN dag_run r USING (dag_id, run_id) WHERE dag_id = ANY(%s)""",
            dag_ids,
        )
