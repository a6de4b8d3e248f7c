"""The steps that remove the old side, the transfer kit and the hold policy. None restarts the new environment."""

import shlex
from dataclasses import dataclass

from mwaa_cutover import kit
from mwaa_cutover.sides.pair import Pair


@dataclass(frozen=True)
class Step:
    what: str
    commands: list[str]


def removal_steps(pair: Pair) -> list[Step]:
    config, new = pair.config, pair.new.facts

    def aws(*words: str) -> str:
        return shlex.join(["aws", *words, "--region", config.region])

    # `cdk destroy` also takes the stacks that depend on these, so the rollout's goes with the pair's.
    parts = ["pair", *([] if config.old.existing else ["old-environment"])]
    stacks = [f"{config.name}-cutover-{part}" for part in parts]
    return [
        Step("Keep the evidence, which needs the old side.", ["mwaa-cutover report"]),
        Step(
            "Remove the stacks that only the migration needed. The environments stay.",
            [shlex.join(["cdk", "destroy", *stacks])],
        ),
        Step(
            "Delete the old environment, or remove it where you manage it. Its database goes with it, for good; "
            "its bucket and its log groups stay.",
            [aws("mwaa", "delete-environment", "--name", config.old.name)],
        ),
        Step(
            "Set `retirement.done: true` in the config and deploy. That puts the file mwaa_cutover_released in the "
            "new side's DAG folder, which ends the hold policy. Without the CDK, upload an empty one yourself.",
            ["cdk deploy --all"],
        ),
        Step(
            "Remove our DAGs. The journal and the receipts stay in the transfer bucket.",
            [aws("s3", "rm", "--recursive", f"s3://{new.bucket}/{new.dag_s3_path.rstrip('/')}/{kit.FOLDER}/")],
        ),
    ]
