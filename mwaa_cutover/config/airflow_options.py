"""The Airflow options that make the new side schedule as the old side does."""

from collections.abc import Collection, Mapping

from mwaa_cutover.config.option_changes import REMOVED_IN_3, Version, renamed_by
from mwaa_cutover.config.option_changes import RENAMED_IN_3 as RENAMED_IN_3

# Airflow 2's defaults for the options whose default changed in Airflow 3.
PINNED = {
    "scheduler.create_cron_data_intervals": "True",
    "scheduler.create_delta_data_intervals": "True",
    "scheduler.catchup_by_default": "True",
    "core.dag_ignore_file_syntax": "regexp",
}
FORCED = {"core.dags_are_paused_at_creation": "True"}

# These describe one web server. Airflow 3's workers would report to the address in base_url.
NEVER_INHERITED = frozenset(
    f"webserver.{name}"
    for name in (
        "base_url",
        "secret_key",
        "web_server_host",
        "web_server_port",
        "web_server_ssl_cert",
        "web_server_ssl_key",
    )
)
_TRUTH = {"t": "true", "1": "true", "f": "false", "0": "false"}


def new_side_options(
    old: Mapping[str, str], new: Mapping[str, str], version: Version, without: Collection[str] = ()
) -> dict[str, str]:
    """The old side's options under the names that `version` reads, less `without`, with the new side's on top."""
    renamed = renamed_by(version)
    passed_on = {key: value for key, value in old.items() if key not in NEVER_INHERITED and key not in without}
    inherited = {name: passed_on[key] for key, name in renamed.items() if key in passed_on}
    inherited |= {key: value for key, value in passed_on.items() if key not in renamed}
    return {**inherited, **new, **_required(old)}


def plugin_options(has_plugins: bool) -> dict[str, str]:
    """MWAA finds a user's plugins only if they load at start-up."""
    return {"core.lazy_load_plugins": "False"} if has_plugins else {}


def not_inherited(without: Collection[str]) -> set[str]:
    return {*without, *NEVER_INHERITED, *REMOVED_IN_3}


def contradictions(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return [
        f"airflow_options sets {key} to {new[key]}; it must be {value}, or the sides would schedule differently"
        for key, value in _required(old).items()
        if key in new and _meaning(new[key]) != _meaning(value)
    ]


def _required(old: Mapping[str, str]) -> dict[str, str]:
    return {key: old.get(key, default) for key, default in PINNED.items()} | FORCED


def _meaning(value: str) -> str:
    return _TRUTH.get(value.lower(), value.lower())
