"""Tell from a DAG file's parses that the callback of one of its runs has ended. Pure.

The DAG processor runs such a callback in the next process that it starts for the file, and never has two at once.
So the first parse to end after the request may have begun before it, and the second one has not.
"""

from datetime import datetime, timedelta

# From a run's end until the DAG processor has taken the request for its callback.
_REQUEST_TIME = timedelta(seconds=2)
# No parse takes longer: the default of `dag_file_processor_timeout`.
_LONGEST_PARSE = timedelta(seconds=50)
# A DAG processor that has not got to the file by then is not working, and the source would not wait for it either.
GIVEN_UP_AFTER = timedelta(minutes=10)


class Parses:
    def __init__(self) -> None:
        self._requested_at: dict[str, datetime] = {}
        self._last_two: dict[str, list[datetime]] = {}

    def record_waiting_request(self, dag_id: str, now: datetime) -> None:
        self._requested_at[dag_id] = now

    def may_be_calling_back(self, dag_id: str, run_ended_at: datetime, parsed_at: datetime, now: datetime) -> bool:
        seen = self._last_two[dag_id] = sorted({*self._last_two.get(dag_id, ()), parsed_at})[-2:]
        taken_at = max(run_ended_at + _REQUEST_TIME, self._requested_at.get(dag_id, run_ended_at))
        has_ended = (len(seen) == 2 and seen[0] > taken_at) or seen[-1] > taken_at + _LONGEST_PARSE
        return not has_ended and now < taken_at + GIVEN_UP_AFTER
