"""The body of our task: stand by for a command's requests, or do one job by hand."""

import json
import logging
import re
from typing import Any

import boto3
from botocore.config import Config

from mwaa_cutover.aws.sealing import Keyring
from mwaa_cutover.aws.store import Store
from mwaa_cutover.bundle.messages import SESSION_RUN_ID, Mailbox
from mwaa_cutover.bundle.settings import KINDS
from mwaa_cutover.dags.agent.checkup import Checkup
from mwaa_cutover.dags.agent.mailbox import stand_by
from mwaa_cutover.dags.agent.operations import Operations
from mwaa_cutover.errors import CutoverError

log = logging.getLogger(__name__)

_BY_HAND = "by-hand"


def run_task(kit: dict[str, str], task_id: str, run_id: str, conf: dict[str, Any]) -> None:
    aws, config = boto3.Session(region_name=kit["region"]), Config(retries={"mode": "standard", "max_attempts": 8})
    store = Store(aws.client("s3", config=config), kit["bucket"], owner=kit["key"].split(":")[4])
    keyring = Keyring(aws.client("kms", config=config), kit["key"])
    if re.fullmatch(SESSION_RUN_ID, run_id):
        mailbox = Mailbox(run_id)
        if not (stored := store.get(mailbox.keep_alive)):
            raise CutoverError("No command is waiting for this run. Its id is for the CLI alone.")
        purpose = json.loads(stored.body)
        service = Checkup if purpose["checkup"] else Operations
        stand_by(kit, store, lambda: service(kit["side"], store, keyring), mailbox, purpose["holder"])
        return
    operations = Operations(kit["side"], store, keyring)
    if task_id == "export":
        dag_ids = [conf["dag_ids"]] if isinstance(conf["dag_ids"], str) else conf["dag_ids"]
        exported = operations.export(dict.fromkeys(dag_ids), is_fenced=False, with_settings=True, days=None)
        log.info("Exported bundle %s. Notes: %s", exported.bundle, exported.notes)
    else:
        # Nothing says which DAGs use which settings, so any DAG here may use any of them.
        terms = {"pair": _BY_HAND, "arrival_count": conf["bundle"], "users": {"staying": list(KINDS)}}
        imported = operations.load(conf["bundle"], terms, lease=None, handing_over={})
        operations.erase(conf["bundle"])
        log.info("Imported %s. Settings: %s. Notes: %s", imported.rows, imported.settings, imported.notes)
