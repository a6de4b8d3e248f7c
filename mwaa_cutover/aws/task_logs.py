"""Task logs in CloudWatch: reading a run's streams from one environment's group, and writing them to the other's."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

from mwaa_cutover.errors import CutoverError

if TYPE_CHECKING:
    from mypy_boto3_logs import CloudWatchLogsClient
    from mypy_boto3_logs.type_defs import InputLogEventTypeDef

# CloudWatch takes no older event, and MWAA's UI shows none that is later than its task, so none can be dated anew.
OLDEST_EVENT = timedelta(days=14)
_BATCH_EVENTS = 10_000
_BATCH_BYTES = 1_048_576
_EVENT_OVERHEAD_BYTES = 26
_BATCH_SPAN_MS = 24 * 3600 * 1000


def run_prefix(dag_id: str, run_id: str) -> str:
    """How Airflow's default `log_filename_template` begins, as MWAA makes a stream's name of it."""
    return f"dag_id={dag_id}/run_id={run_id}/".replace(":", "_")


class TaskLogs:
    def __init__(self, logs: CloudWatchLogsClient, environment: str) -> None:
        self._logs, self.group = logs, f"airflow-{environment}-Task"

    def streams(self, prefix: str) -> list[str]:
        pages = self._logs.get_paginator("describe_log_streams").paginate(
            logGroupName=self.group, logStreamNamePrefix=prefix
        )
        try:
            return [stream["logStreamName"] for page in pages for stream in page["logStreams"]]
        except self._logs.exceptions.ResourceNotFoundException:
            raise CutoverError(
                f"There is no log group {self.group}. Is task logging on for that environment?"
            ) from None

    def read(self, stream: str, since_ms: int) -> Iterator[InputLogEventTypeDef]:
        token: dict[str, str] = {}
        while True:
            page = self._logs.get_log_events(
                logGroupName=self.group,
                logStreamName=stream,
                startTime=since_ms,
                startFromHead=True,
                **token,  # type: ignore[arg-type]
            )
            for event in page["events"]:
                yield {"timestamp": event["timestamp"], "message": event["message"]}
            # A page may be empty before the end; only a token that stays the same marks it.
            if token == (token := {"nextToken": page["nextForwardToken"]}):
                return

    def create(self, stream: str) -> None:
        self._logs.create_log_stream(logGroupName=self.group, logStreamName=stream)

    def append(self, stream: str, events: Iterable[InputLogEventTypeDef]) -> tuple[int, bool]:
        """Returns how many events were sent, and whether CloudWatch turned some away as too old."""
        sent, has_rejects = 0, False
        for batch in _batches(events):
            answer = self._logs.put_log_events(logGroupName=self.group, logStreamName=stream, logEvents=batch)
            sent, has_rejects = sent + len(batch), has_rejects or bool(answer.get("rejectedLogEventsInfo"))
        return sent, has_rejects


def _batches(events: Iterable[InputLogEventTypeDef]) -> Iterator[list[InputLogEventTypeDef]]:
    batch: list[InputLogEventTypeDef] = []
    size = 0
    for event in events:
        weight = len(event["message"].encode()) + _EVENT_OVERHEAD_BYTES
        is_full = len(batch) == _BATCH_EVENTS or size + weight > _BATCH_BYTES
        if batch and (is_full or event["timestamp"] - batch[0]["timestamp"] >= _BATCH_SPAN_MS):
            yield batch
            batch, size = [], 0
        batch.append(event)
        size += weight
    if batch:
        yield batch
