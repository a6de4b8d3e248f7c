"""What our task takes from the Airflow that it runs in."""

import json
import os
import pickle
import re
from typing import Any

import airflow
import sqlalchemy
from airflow.configuration import conf
from cryptography.fernet import Fernet, MultiFernet

from mwaa_cutover.bundle.convert import Readers
from mwaa_cutover.bundle.coverage import misfits
from mwaa_cutover.bundle.database import Connector
from mwaa_cutover.errors import CutoverError

VERSION: str = airflow.__version__
IS_AIRFLOW_3 = not VERSION.startswith("2.")
# As MWAA's images set them. Without them, its proxy drops a connection that is quiet during a long statement.
_KEEPALIVES = {"keepalives": 1, "keepalives_idle": 30, "keepalives_interval": 5, "keepalives_count": 5}
_BARE_URL = re.compile(rb'[\w+.-]+://[^\s"]+')


def connect() -> Connector:
    connector = Connector(_engine())
    with connector.transaction() as db:
        if problems := misfits(db.schema):
            raise CutoverError(f"the schema of Airflow {VERSION} does not fit: {'; '.join(problems)}.")
    return connector


def _engine() -> Any:
    if not IS_AIRFLOW_3:
        return airflow.settings.engine
    # Airflow 3 blocks its ORM in tasks. An engine, unlike bare psycopg2, still gets MWAA's hook for IAM tokens.
    try:
        login = json.loads(os.environ.get("MWAA__DB__CREDENTIALS", "{}"))
        url = sqlalchemy.engine.URL.create(
            "postgresql+psycopg2",
            username=login.get("username") or os.environ["MWAA__DB__POSTGRES_USER"],
            password=login.get("password") or os.environ["MWAA__DB__POSTGRES_PASSWORD"],
            host=os.environ["MWAA__DB__POSTGRES_HOST"],
            port=int(os.environ["MWAA__DB__POSTGRES_PORT"]),
            database=os.environ["MWAA__DB__POSTGRES_DB"],
            query={"sslmode": os.environ.get("MWAA__DB__POSTGRES_SSLMODE") or "require"},
        )
    except KeyError:
        raise CutoverError(
            "tasks have no access to the metadata database (MWAA__DB__* is not set). "
            "`mode: api-only` in the config works without it, but leaves history on the old side."
        ) from None
    return sqlalchemy.create_engine(url, pool_pre_ping=True, connect_args={"connect_timeout": 10, **_KEEPALIVES})


def fernet() -> MultiFernet:
    return MultiFernet([Fernet(key) for key in conf.get("core", "fernet_key").split(",")])


def xcom_backend() -> str:
    """Its name and where it stores values, as far as options say. Empty for Airflow's own."""
    name = conf.get("core", "xcom_backend").rpartition(".")[2]
    path = conf.get("common.io", "xcom_objectstorage_path", fallback="") if name == "XComObjectStorageBackend" else ""
    return "" if name in ("BaseXCom", "XCom") else f"{name} {path.rstrip('/')}".strip()


def task_overtime_seconds() -> float:
    """How long Airflow 3 lets a task's process live after the task has ended."""
    return float(conf.getfloat("core", "task_success_overtime"))


def pauses_new_dags() -> bool:
    return bool(conf.getboolean("core", "dags_are_paused_at_creation"))


def deserialize_dag(data: dict[str, Any]) -> Any:
    from airflow.serialization import serialized_objects

    reader = getattr(serialized_objects, "DagSerialization", None) or serialized_objects.SerializedDAG
    return reader.from_dict(data)


def _read_dict(stored: bytes) -> str:
    # Airflow 3's API fails on a whole list of runs if one conf is no mapping.
    return _as_json({**pickle.loads(stored)})


def _read_xcom(stored: bytes) -> str | bytes:
    # Where pickling is off, Airflow would not open a pickle, and neither do we.
    if stored.startswith(pickle.PROTO) and conf.getboolean("core", "enable_xcom_pickling"):
        return _as_json(pickle.loads(stored))
    # On Airflow 2 a custom backend may store its reference as it likes. On Airflow 3 that is a JSON string.
    return json.dumps(stored.decode()) if _BARE_URL.fullmatch(stored) and xcom_backend() else stored


def _as_json(value: Any) -> str:
    from airflow.utils.json import XComEncoder

    return json.dumps(value, cls=XComEncoder)


READERS = Readers(_read_dict, _read_xcom)
