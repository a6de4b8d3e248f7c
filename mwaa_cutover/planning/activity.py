"""When DAGs are busy, from their past runs."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from mwaa_cutover.config import Config, Wave
from mwaa_cutover.cutover.plan.windows import closing_time
from mwaa_cutover.planning.model import HISTORY_DAYS, History, ProposedWindow

SLOT = 1800
DAY = 86400 // SLOT
WEEK = 7 * DAY
WINDOW = timedelta(hours=2)
SHORTEST_GAP = timedelta(seconds=5)
_WINDOW_SLOTS = int(WINDOW.total_seconds()) // SLOT
# A run, however short, is in the way for about this long.
_SHORTEST_RUN = 60
_ENOUGH_RUNS = 5
_ANY_WAVE = Wave(name="any", dags=("*",))


def week_of(histories: Iterable[History], now: datetime) -> list[float]:
    """How many runs are going on, on average, in each half hour of the week."""
    week, day, always, until = [0.0] * WEEK, [0.0] * DAY, 0.0, now.timestamp()
    for history in histories:
        spans = [(run.start.timestamp(), (run.end or now).timestamp()) for run in history.runs]
        seen = max(until - min(spans)[0], SLOT) if history.is_cut and spans else HISTORY_DAYS * 86400
        # The newest runs of a busy DAG say nothing of the other days, or even of the other hours.
        if seen < DAY * SLOT:
            always += sum(max(end - start, _SHORTEST_RUN) for start, end in spans) / seen
            continue
        slots = week if seen >= WEEK * SLOT else day
        for start, end in spans:
            end = max(end, start + _SHORTEST_RUN)
            for slot in range(int(start // SLOT), int(end // SLOT) + 1):
                slots[slot % len(slots)] += (min(end, (slot + 1) * SLOT) - max(start, slot * SLOT)) * len(slots) / seen
    return [load + day[slot % DAY] + always for slot, load in enumerate(week)]


def least_load(week: list[float]) -> float:
    return min(_load(week, slot) for slot in range(WEEK))


def is_never_idle(histories: Iterable[History], now: datetime) -> bool:
    """Whether, since the first of these runs, they never all rested at once."""
    histories = list(histories)
    runs = sorted((run.start, run.end or now) for history in histories for run in history.runs)
    if not runs or (len(runs) < _ENOUGH_RUNS and now - runs[0][0] < timedelta(days=1)):
        return False
    # Before this, a busy DAG's runs were not read.
    busy_until = max([runs[0][0], *(min(run.start for run in it.runs) for it in histories if it.is_cut and it.runs)])
    for start, end in runs:
        if start - busy_until >= SHORTEST_GAP:
            return False
        busy_until = max(busy_until, end)
    return now - busy_until < SHORTEST_GAP


def quietest(
    week: list[float], after: datetime, config: Config, maintenance: Iterable[str], timezone: str
) -> tuple[datetime, ProposedWindow, float] | None:
    """The first window that is about as quiet as any in the next open week, with the runs expected in it."""
    starts = list(_open_slots(after, config, tuple(maintenance), ZoneInfo(timezone)))
    if not starts:
        return None
    loads = {slot: _load(week, slot) for slot in starts}
    good_enough = min(loads.values()) * 1.1 + 1e-6
    first = next(slot for slot in starts if loads[slot] <= good_enough)
    start = datetime.fromtimestamp(first * SLOT, UTC)
    return start, ProposedWindow(f"{start.astimezone(ZoneInfo(timezone)):%Y-%m-%d %H:%M}", "2h", timezone), loads[first]


def _load(week: list[float], slot: int) -> float:
    return sum(week[(slot + step) % WEEK] for step in range(_WINDOW_SLOTS)) / _WINDOW_SLOTS


def _open_slots(after: datetime, config: Config, maintenance: tuple[str, ...], zone: ZoneInfo) -> Iterator[int]:
    first, left = -int(-after.timestamp() // SLOT), WEEK
    no_blackout, starts = config.model_copy(update={"blackout": ()}), {start: start for start in maintenance}
    for slot in range(first, first + 366 * DAY):
        start = datetime.fromtimestamp(slot * SLOT, UTC)
        local, last_day = start.astimezone(zone), (start + WINDOW).astimezone(zone).date()
        if any(begins <= last_day and local.date() <= ends for begins, ends in config.blackout):
            continue
        if (left := left - 1) < 0:
            return
        comes_twice = local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()
        if not comes_twice and closing_time(no_blackout, _ANY_WAVE, starts, start) >= start + WINDOW:
            yield slot
