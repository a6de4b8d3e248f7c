"""What is left of faulty settings without their faulty keys, so that one run can name every other problem too."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mwaa_cutover.config.document import Location
from mwaa_cutover.config.environment import EnvironmentSettings
from mwaa_cutover.config.fields import Section, plain_key
from mwaa_cutover.config.loader import _dotted, _explain

_ROUNDS = 3


def remainder[S: Section](section: type[S], data: Any, folder: Path) -> S | None:
    """None if a key is at fault that the others cannot be judged without. Changes `data`."""
    for _ in range(_ROUNDS):
        try:
            return section.model_validate(data, context={"folder": folder})
        except ValidationError as error:
            for location in (detail["loc"] for detail in error.errors()):
                if not location or location[-1] == "existing":
                    return None
                _drop(data, location)
    return None


def sound_settings(data: dict[str, Any]) -> tuple[EnvironmentSettings | None, list[str]]:
    """A construct's props as settings, and what is wrong with them."""
    try:
        return EnvironmentSettings.model_validate(data), []
    except ValidationError as error:
        problems = [f"{_dotted(detail['loc'])}: {_explain(detail)}" for detail in error.errors()]
        return remainder(EnvironmentSettings, data, Path.cwd()), problems


def _drop(data: dict[str, Any], location: Location) -> None:
    side = location[:1] if location[0] in ("old", "new") and len(location) > 1 else ()
    rest = location[len(side) :]
    *parents, last = (*side, *rest[: 2 if rest[0] == "airflow_options" else 1])
    with suppress(StopIteration):  # the key is missing, or went with an earlier fault
        for parent in parents:
            data = data[_as_written(data, parent)]
        del data[_as_written(data, last)]
    if rest == ("name",):  # nothing else is judged by a name, so it can be stood in for
        data["name"] = "-".join(map(str, ("unnamed", *side)))
    if rest == ("environment_class",):  # the counts are judged by it
        for key in [key for key in data if plain_key(key).endswith(("workers", "schedulers", "webservers"))]:
            del data[key]


def _as_written(data: dict[str, Any], key: str | int) -> str:
    return next(written for written in data if plain_key(written) == plain_key(str(key)))
