"""What the module in terraform/ deploys, for its `external` data sources: a query on stdin, an answer on stdout."""

import hashlib
import json
import sys
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mwaa_cutover import kit, permissions
from mwaa_cutover.config import Config, load_config
from mwaa_cutover.config.airflow_options import PINNED, not_inherited
from mwaa_cutover.config.option_comparison import option_problems
from mwaa_cutover.config.schema import SIDES
from mwaa_cutover.errors import CutoverError, UsageError

# A module from another release may ask for other things.
FORMAT = "1"

Query = Mapping[str, str]


def contents(config: Config, query: Query) -> dict[str, Any]:
    """What can be known before anything is made. Files are left in `folder`, which keeps them out of the state."""
    if problems := list(_problems(config, query)):
        raise UsageError("\n".join(f"{query['config_file']}: {problem}." for problem in problems))
    folder = Path(query["folder"])
    if config.retirement.done:
        files = {"old": {}, "new": {kit.RELEASE_FILE: _staged(folder, b"")}}
    else:
        ours = {f"{kit.FOLDER}/{name}": _staged(folder, text.encode()) for name, text in kit.dag_files().items()}
        files = {"old": ours, "new": ours}
    return {
        "name": config.name,
        "bucket": config.transfer_bucket(query["account"]),
        "is_retired": config.retirement.done,
        "files": files,
        "settings_file": f"{kit.FOLDER}/{kit.SETTINGS_FILE}",
        "plugins": _staged(folder, kit.plugins_zip(config.new.plugins, hold=True)),
        "options": config.airflow_options("new"),
        "expiries": [asdict(expiry) for expiry in permissions.EXPIRIES],
        "abort_uploads_after_days": permissions.ABORT_UPLOADS_AFTER_DAYS,
        "policies": {"cli": permissions.OPERATOR_DESCRIPTION, "read-only": permissions.READ_ONLY_DESCRIPTION},
    }


def grants(config: Config, query: Query) -> dict[str, Any]:
    """What names the transfer key, and so is known only once that is made."""
    transfer = permissions.Transfer(
        query["partition"], config.region, query["account"], query["bucket_arn"], query["key_arn"]
    )
    old = permissions.Environment(config.old.name, query["old_role_arn"], query["old_bucket_arn"], config.old.kms_key)
    new = permissions.Environment(config.new.name, query["new_role_arn"], query["new_bucket_arn"], config.new.kms_key)
    # The roles are named in our resources' policies, so that nothing which the user manages has to change.
    roles = {"Principal": {"AWS": sorted({old.role_arn, new.role_arn})}}
    bucket = config.transfer_bucket(transfer.account)
    return {
        "bucket": [statement.json() | roles for statement in permissions.dags_on_bucket(transfer)],
        "key": [statement.json() | roles | {"Resource": "*"} for statement in permissions.dags_on_key(transfer)],
        "policies": {
            "cli": permissions.document(permissions.operator(transfer, old, new)),
            "read-only": permissions.document(permissions.read_only(transfer, old, new)),
        },
        "settings": {
            side: kit.settings(side=side, region=config.region, bucket=bucket, key=transfer.key_arn) for side in SIDES
        },
    }


def _problems(config: Config, query: Query) -> Iterator[str]:
    if config.region != query["region"]:
        yield f"region is {config.region}, but the AWS provider is in {query['region']}"
    if config.account not in (None, query["account"]):
        yield f"account is {config.account}, but the AWS provider is in {query['account']}"
    for key, value in config.airflow_options("new").items():
        if "{{resolve:" in value:
            yield (
                f"only CloudFormation can resolve the value of {key}. "
                "Leave it out, and merge it into the module's new_airflow_options"
            )
    if config.retirement.done:
        return
    if not (old := json.loads(query["old"])):
        yield "retirement.done is not set, so the module needs `old`"
    elif old["name"] != config.old.name:
        yield f"old.name is {config.old.name}, but the module was given {old['name']}"
    else:
        live, ignored = old["airflow_configuration_options"] or {}, not_inherited(config.new.without_options)
        yield from option_problems(config.old.name, live, config.old.airflow_options, ignored, PINNED)


def _staged(folder: Path, content: bytes) -> str:
    """The name is the content's hash, so Terraform uploads a file again exactly when it has changed."""
    path = folder / hashlib.sha256(content).hexdigest()[:32]
    folder.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path.as_posix()


def answer(query: Query) -> dict[str, Any]:
    if query.get("format") != FORMAT:
        raise UsageError("The Terraform module and the installed mwaa-cutover are from different releases.")
    return {"contents": contents, "grants": grants}[query["ask"]](load_config(Path(query["config_file"])), query)


def main() -> None:
    try:
        # A data source can return only strings.
        print(json.dumps({"json": json.dumps(answer(json.load(sys.stdin.buffer)))}))
    except CutoverError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main()
