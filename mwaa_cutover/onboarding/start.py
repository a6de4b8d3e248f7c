"""`init`, from its options to the files on disk."""

from pathlib import Path

import boto3

from mwaa_cutover.errors import UsageError
from mwaa_cutover.onboarding.adoption import adopt
from mwaa_cutover.onboarding.draft import NEW_DAGS, OLD_DAGS, blank, project_name
from mwaa_cutover.onboarding.project import Project, create
from mwaa_cutover.progress import Progress

_SOME_REGION = "us-east-1"


def start(
    config_path: Path, progress: Progress, *, environment: str | None, name: str | None, region: str | None
) -> Project:
    session = boto3.Session(region_name=region.lower() if region else None)
    if environment is not None:
        if not session.region_name:
            raise UsageError(f"Say which Region {environment} is in, with --region.")
        progress.status(f"Reading {environment} in {session.region_name}")
        return create(config_path, adopt(session, environment, name))
    draft = blank(name or project_name(config_path.resolve().parent.name), session.region_name or _SOME_REGION)
    draft.notes.append(f"Put your DAGs in {OLD_DAGS}, and their Airflow 3 versions in {NEW_DAGS}.")
    if not session.region_name:
        draft.notes.append(f"No Region is set, so the config says {_SOME_REGION}. Change it if that is not yours.")
    return create(config_path, draft)
