"""When a wave may be moved."""

import re
from datetime import UTC, date, datetime
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, available_timezones

from dateutil.parser import parse
from pydantic import AfterValidator, BeforeValidator, model_validator

from mwaa_cutover.config.fields import Duration, Section, suggestion

# What a date leaves out is filled from a default, so two that differ in every field show it up.
_DEFAULTS = (datetime(2000, 1, 1, 0), datetime(2004, 3, 3, 1))  # noqa: DTZ001


def _readings(text: str) -> set[datetime]:
    """Every moment that the text could mean."""

    def offset(name: str | None, seconds: int | None) -> int | None:
        if name and seconds is None:
            raise ValueError(f"{name} is a zone's short name")
        return seconds

    orders = [False] if re.match(r"\s*\d{4}", text) else [False, True]
    try:
        return {parse(text, dayfirst=order, default=each, tzinfos=offset) for order in orders for each in _DEFAULTS}
    except ValueError, OverflowError:
        return set()


def _parse_moment(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if len(readings := _readings(value)) != 1:
        raise ValueError(f'"{value}" is not one clear date and time; write the year first: "2027-02-06 22:00"')
    return readings.pop()


def _parse_days(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    ends = [{moment.date() for moment in _readings(part)} for part in re.split(r"\.\.| to | - ", value)]
    if len(ends) > 2 or any(len(days) != 1 for days in ends) or min(ends[0]) > min(ends[-1]):
        raise ValueError(f'"{value}" is not one clear day or span of days; write 2027-12-24 or 2027-12-20..2028-01-03')
    return min(ends[0]), min(ends[-1])


Blackout = Annotated[tuple[date, date], BeforeValidator(_parse_days)]
Day = Annotated[date, BeforeValidator(lambda value: _parse_days(value)[1] if isinstance(value, str) else value)]


def known_zone(name: str) -> str:
    zones = {zone.lower(): zone for zone in available_timezones()}
    if name.lower() not in zones:
        hint = suggestion(name, sorted(zones.values())) or "Use a name such as Europe/Berlin."
        raise ValueError(f'"{name}" is not a time zone. {hint}')
    return zones[name.lower()]


class Window(Section):
    start: Annotated[datetime, BeforeValidator(_parse_moment)]
    duration: Duration
    timezone: Annotated[str, AfterValidator(known_zone)] | None = None

    @model_validator(mode="after")
    def _is_one_moment(self) -> Self:
        if self.timezone is None:
            if self.start.tzinfo is None:
                raise ValueError("say which time zone the start is in, such as `timezone: Europe/Berlin`")
            return self
        earlier, later = (self.start.replace(tzinfo=ZoneInfo(self.timezone), fold=fold) for fold in (0, 1))
        shown = f"{self.start:%Y-%m-%d %H:%M}"
        if self.start.tzinfo is not None:
            if self.start.utcoffset() not in (earlier.utcoffset(), later.utcoffset()):
                raise ValueError(f"{self.timezone} is at {earlier:%z} on {shown}, but the start says {self.start:%z}")
        elif earlier.timestamp() > later.timestamp():
            raise ValueError(f"{shown} does not exist in {self.timezone}: the clocks skip it")
        elif earlier.timestamp() < later.timestamp():
            raise ValueError(
                f"{shown} comes twice in {self.timezone}; "
                f'write "{shown}{earlier:%z}" for the first or "{shown}{later:%z}" for the second'
            )
        return self

    @property
    def opens(self) -> datetime:
        return self.start.replace(tzinfo=self.start.tzinfo or ZoneInfo(str(self.timezone))).astimezone(UTC)

    @property
    def closes(self) -> datetime:
        return self.opens + self.duration
