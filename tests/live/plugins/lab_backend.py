"""An XCom backend that keeps values in files. On Airflow 2 it stores their URLs bare, not as JSON."""

import json
import os
import uuid
from pathlib import Path

import airflow

IS_AIRFLOW_2 = airflow.__version__.startswith("2.")
if IS_AIRFLOW_2:
    from airflow.models.xcom import BaseXCom
else:
    from airflow.sdk.bases.xcom import BaseXCom


class Files(BaseXCom):
    @staticmethod
    def serialize_value(value, **_):
        (path := Path(os.environ["LAB_FOLDER"], uuid.uuid4().hex)).write_text(json.dumps(value))
        return path.as_uri().encode() if IS_AIRFLOW_2 else path.as_uri()

    @staticmethod
    def deserialize_value(result):
        url = bytes(result.value).decode() if IS_AIRFLOW_2 else result.value
        return json.loads(Path(url.removeprefix("file://")).read_text())
