"""Airflow's own classes inside XComs and confs. Airflow 3 has moved them, and neither version reads the other's names.

A bundle holds them as Airflow 2 writes them.
"""

from typing import Any

CLASS, VERSION, DATA = "__classname__", "__version__", "__data__"

_DATASET, _ALIAS = "airflow.datasets.Dataset", "airflow.datasets.DatasetAlias"
_PARAM = "airflow.models.param.Param"
_IN_AIRFLOW_3 = {
    _DATASET: "airflow.sdk.definitions.asset.Asset",
    _ALIAS: "airflow.sdk.definitions.asset.AssetAlias",
    _PARAM: "airflow.sdk.definitions.param.Param",
    "airflow.io.path.ObjectStoragePath": "airflow.sdk.io.path.ObjectStoragePath",
}
_IN_AIRFLOW_2 = {new: old for old, new in _IN_AIRFLOW_3.items()} | {
    "airflow.sdk.definitions.asset.Dataset": _DATASET,
    "airflow.sdk.definitions.asset.Model": _DATASET,
    "pendulum.date.Date": "datetime.date",
    "pandas.DataFrame": "pandas.core.frame.DataFrame",
    "numpy.bool": "numpy.bool_",
}
# Airflow 2 has no serializer for these, and gets their plain values.
_UNKNOWN_TO_AIRFLOW_2 = ("uuid.UUID", "numpy.float32")
_FIELDS_IN_AIRFLOW_2 = {_DATASET: ("uri", "extra"), _ALIAS: ("name",), _PARAM: ("value", "description", "schema")}


def as_in_airflow_2(fields: dict[str, Any], changes: set[str]) -> Any:
    """Of one JSON object. What is lost on the way is added to `changes`."""
    name, data = fields.get(CLASS), fields.get(DATA)
    if name in _UNKNOWN_TO_AIRFLOW_2:
        changes.add(f"a {name} became its plain value")
        return data
    if not isinstance(name, str) or name not in _IN_AIRFLOW_2:
        return fields
    name = _IN_AIRFLOW_2[name]
    if isinstance(data, dict) and name in _FIELDS_IN_AIRFLOW_2:
        if name == _DATASET and data.get("name", data.get("uri")) != data.get("uri"):
            changes.add("an asset lost its name, as a dataset has only a URI")
        data = {field: data[field] for field in _FIELDS_IN_AIRFLOW_2[name] if field in data}
    return fields | {CLASS: name, DATA: data}


def as_in_airflow_3(fields: dict[str, Any]) -> dict[str, Any]:
    name = fields.get(CLASS)
    if not isinstance(name, str) or name not in _IN_AIRFLOW_3:
        return fields
    return fields | {CLASS: _IN_AIRFLOW_3[name]}


def might_hold_classes(text: str) -> str:
    """SQL that is true of any JSON text which one of these functions would change."""
    return f"""(strpos({text}, '{CLASS}') > 0 AND {text} ~ '"(airflow|uuid|numpy|pandas|pendulum[.]date)[.]')"""
