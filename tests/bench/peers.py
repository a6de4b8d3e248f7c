"""What our copy is measured against: mwaa-dr, and PostgreSQL's bare COPY."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from mwaa_cutover import programs
from tests.live.spare_postgres import copy_database, spare_databases

TABLES = ("dag_run", "task_instance")
WITHOUT_HISTORY = [f"--exclude-table-data={name}*" for name in (*TABLES, "xcom", "rendered", "task_", "dagrun_")]
COUNT = "SELECT count(*) FROM task_instance WHERE dag_id NOT LIKE 'mwaa%'"
MWAA_DR = """
import sys, time
from mwaa_dr.v_2_10.dr_factory import DRFactory_2_10

tables = {table.name: table for table in DRFactory_2_10("bench", storage_type="LOCAL_FS").tables()}
started = time.perf_counter()
for name in sys.argv[2:]:
    getattr(tables[name], sys.argv[1])()
print(time.perf_counter() - started)
"""


def time_mwaa_dr(lab):
    """Seconds for its backup plus its restore, on Airflow 2, without start-up."""
    source, home = lab.running.variables["SANDBOX_OLD_DB_URL"], Path(tempfile.mkdtemp(dir=lab.root))
    (home / "dags/data").mkdir(parents=True)
    (home / "requirements.txt").write_text("mwaa-dr==2.2.0\n")
    python = programs.airflow_python("2.10.3", home / "requirements.txt")

    def mwaa_dr(action, url):
        env = os.environ | {"AIRFLOW_HOME": str(home), "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": url}
        return float(subprocess.check_output([python, "-Wignore", "-c", MWAA_DR, action, *TABLES], env=env).split()[-1])

    with spare_databases(home) as targets:
        copy_database(source, targets[0], *WITHOUT_HISTORY)
        peer = mwaa_dr("backup", source) + mwaa_dr("restore", targets[0])
        assert _sql(source, COUNT, home) == _sql(targets[0], COUNT, home)
    shutil.rmtree(home)
    return peer


def time_bare_copy(lab, side):
    """Out of this side's two tables, and into an empty database of the same Airflow."""
    source, home = lab.running.variables[f"SANDBOX_{side.upper()}_DB_URL"], Path(tempfile.mkdtemp(dir=lab.root))
    with spare_databases(home) as (target, _):
        copy_database(source, target, *WITHOUT_HISTORY)
        started = time.perf_counter()
        for url, direction in ((source, "TO"), (target, "FROM")):
            for table in TABLES:
                _sql(url, f"\\copy {table} {direction} {table}.copy", home)
        seconds = time.perf_counter() - started
        assert _sql(source, COUNT, home) == _sql(target, COUNT, home)
    shutil.rmtree(home)
    return seconds


def _sql(url, command, folder):
    return subprocess.check_output([programs.postgres_folder() / "psql", "-qAt", url, "-c", command], cwd=folder)
