"""Whether a side has our DAGs, of this release."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from mwaa_cutover import kit
from mwaa_cutover.bundle.messages import EXPORT_DAG, IMPORT_DAG, VERSION_TAG
from mwaa_cutover.model.records import Dag


class KitProblem(NamedTuple):
    fault: str
    remedy: str


def kit_problem(dags: Mapping[str, Dag]) -> KitProblem | None:
    """Why our DAGs, as a side lists them, cannot serve this release of the CLI."""
    ours = [dags[dag_id] for dag_id in (EXPORT_DAG, IMPORT_DAG) if dag_id in dags and not dags[dag_id].is_stale]
    deploy = f"Run `cdk deploy --all -c {kit.REUPLOAD}={int(time.time())}`"
    if len(ours) < 2:
        return KitProblem(
            "our DAGs are missing",
            f"{deploy}, and keep `aws s3 sync --delete` and .airflowignore away from {kit.FOLDER}/ in "
            "the DAG folder. MWAA takes up to 5 minutes to see them.",
        )
    if not all(VERSION_TAG.format(kit.version()) in dag.tags for dag in ours):
        return KitProblem("our DAGs there are from another release of mwaa-cutover", f"{deploy}.")
    if paused := [dag.dag_id for dag in ours if dag.paused]:
        return KitProblem("our DAGs are paused", f"Unpause {' and '.join(paused)}.")
    return None
