"""The checks in their order, each with those that must have gone well before it can run."""

from dataclasses import dataclass

from mwaa_cutover.config import Config
from mwaa_cutover.doctor import access, both_sides, one_side
from mwaa_cutover.doctor.findings import CheckEntry, Diagnosis, Record
from mwaa_cutover.doctor.requirements import requirements
from mwaa_cutover.doctor.roles import execution_roles
from mwaa_cutover.doctor.subjects import Installation, LiveSide
from mwaa_cutover.progress import Progress
from mwaa_cutover.waiting import in_parallel


@dataclass(frozen=True)
class _Reached:
    record: Record
    environment: CheckEntry
    airflow: CheckEntry
    task: CheckEntry


def examine(config: Config, progress: Progress, start_seconds: float) -> Diagnosis:
    both, account, pair = Installation(config, start_seconds), Record("account", progress), Record("both", progress)
    signed_in = account.run(access.credentials, both)
    bucket = account.run(access.transfer_bucket, both, [signed_in])

    def examine_side(side: LiveSide) -> _Reached:
        record = Record(side.side, progress)
        environment = record.run(one_side.environment, side, [signed_in])
        version = record.run(one_side.airflow_version, side, [environment])
        record.run(access.invoke_rest_api, side, [version])
        record.run(access.web_login, side, [version])
        airflow = record.run(access.airflow_role, side, [version])
        health = record.run(one_side.health, side, [airflow])
        our_dags = record.run(one_side.our_dags, side, [airflow])
        record.run(one_side.dag_files, side, [airflow])
        if side.side == "new":
            record.run(one_side.hold_policy, side, [our_dags, health])
        task = record.run(one_side.our_task, side, [bucket, our_dags, health])
        record.run(one_side.database, side, [task])
        record.run(requirements, side, [task])
        return _Reached(record, environment, airflow, task)

    try:
        old, new = in_parallel(examine_side, [both.old, both.new])
        account.run(access.transfer_key, both, [old.task])
        pair.run(both_sides.one_owner, both, [old.airflow, new.airflow])
        for check in (both_sides.sealed_forward, both_sides.sealed_back, both_sides.pinned_settings):
            pair.run(check, both, [old.task, new.task])
    finally:
        both.old.dismiss()
        both.new.dismiss()
    old.record.run(access.task_logs, both.old, [old.environment])
    new.record.run(access.task_logs, both.new, [new.environment])
    for check in (both_sides.other_options, both_sides.network, execution_roles):
        pair.run(check, both, [old.environment, new.environment])
    entries = [entry for record in (account, old.record, new.record, pair) for entry in record.entries]
    return Diagnosis({"old": config.old.name, "new": config.new.name}, entries)
