"""Whether now is a time at which a wave may be moved."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

from mwaa_cutover.config import Config, Wave
from mwaa_cutover.progress import spoken

LONGEST_MOVE = timedelta(days=7)
MAINTENANCE_LASTS = timedelta(hours=2)
_DAYS = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"]


def time_to_go_back(dag_count: int) -> timedelta:
    return timedelta(minutes=3, seconds=dag_count)


def closing_time(config: Config, wave: Wave, maintenance: Mapping[str, str | None], now: datetime) -> datetime:
    """When the window closes, or MWAA's maintenance or a blackout starts. During either, that is in the past."""
    ends = [_maintenance_around(start, now) for start in maintenance.values() if start]
    ends += [begins for begins, _, _ in _blackouts_not_over(config, wave, now)]
    return min([*ends, wave.window.closes if wave.window else now + LONGEST_MOVE])


def timing_problems(
    config: Config, wave: Wave, maintenance: Mapping[str, str | None], dag_count: int, now: datetime
) -> list[str]:
    window, needed, problems = wave.window, time_to_go_back(dag_count), []
    zone = _zone(wave)

    def shown(moment: datetime) -> str:
        return f"{moment.astimezone(zone):%a %Y-%m-%d %H:%M %Z}"

    if window and now < window.opens:
        problems.append(
            f"The window opens on {shown(window.opens)}, in {spoken(window.opens - now)}; --wait waits for it."
        )
    elif window and now >= window.closes:
        problems.append(f"The window closed on {shown(window.closes)}.")
    elif window and now + needed >= window.closes:
        problems.append(
            f"The window closes on {shown(window.closes)}, which leaves less than {spoken(needed)} to go back."
        )
    for begins, first, last in _blackouts_not_over(config, wave, now):
        if begins <= now:
            problems.append(f"{now.astimezone(zone).date()} is in the blackout from {first} to {last}.")
        elif begins <= now + needed:
            problems.append(f"The blackout from {first} to {last} leaves less than {spoken(needed)} to go back.")
    for name, start in maintenance.items():
        if start and (begins := _maintenance_around(start, now)) <= now + needed:
            problems.append(f"MWAA may restart {name} from {shown(begins)} to {shown(begins + MAINTENANCE_LASTS)}.")
    return problems


def _blackouts_not_over(config: Config, wave: Wave, now: datetime) -> list[tuple[datetime, date, date]]:
    """Each with the moment at which it begins, and its first and last day."""
    zone = _zone(wave)
    today = now.astimezone(zone).date()
    return [(datetime.combine(first, time(), zone), first, last) for first, last in config.blackout if last >= today]


def _zone(wave: Wave) -> tzinfo:
    if wave.window and wave.window.timezone:
        return ZoneInfo(wave.window.timezone)
    return (wave.window and wave.window.start.tzinfo) or UTC


def _maintenance_around(weekly_start: str, now: datetime) -> datetime:
    """The start of the maintenance that is going on, or else of the next."""
    day, hour, minute = weekly_start.split(":")
    that_day = now.astimezone(UTC) + timedelta(days=_DAYS.index(day) - now.astimezone(UTC).weekday() - 7)
    start = that_day.replace(hour=int(hour), minute=int(minute), second=0, microsecond=0)
    while start + MAINTENANCE_LASTS <= now:
        start += timedelta(days=7)
    return start
