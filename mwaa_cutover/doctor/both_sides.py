"""Checks that need both environments."""

import secrets

from mwaa_cutover.config.airflow_options import PINNED, contradictions, new_side_options
from mwaa_cutover.doctor.findings import CheckResult, check, passed
from mwaa_cutover.doctor.subjects import Installation, LiveSide
from mwaa_cutover.model.ownership import running_on_both
from mwaa_cutover.progress import counted

_TIME_ZONE = "core.default_timezone"
_SEAL_REMEDY = (
    "Each execution role must be allowed the transfer key, and bundles/ in the transfer bucket. "
    "Check `execution_role`, and run `cdk deploy --all`."
)


@check(
    "one owner",
    "Pause each on the side that should not run it. `mwaa-cutover verify` lists what ran twice.",
    on_error="not-checked",
)
def one_owner(both: Installation) -> CheckResult:
    def doubled() -> set[str]:
        return running_on_both({side.side: side.airflow.dags() for side in (both.old, both.new)})

    # A DAG that moves between the two readings looks unpaused on both sides; it cannot do so twice.
    if (found := doubled()) and (found := found & doubled()):
        return CheckResult("failed", f"Unpaused on both sides: {counted(len(found), 'DAG')}.", details=sorted(found))
    return passed("No DAG is unpaused on both sides")


@check("sealed, old to new", _SEAL_REMEDY)
def sealed_forward(both: Installation) -> CheckResult:
    return _carry_sealed(both.old, both.new)


@check("sealed, new to old", _SEAL_REMEDY)
def sealed_back(both: Installation) -> CheckResult:
    return _carry_sealed(both.new, both.old)


def _carry_sealed(source: LiveSide, target: LiveSide) -> CheckResult:
    if source.task.key_arn != target.task.key_arn:
        return CheckResult("failed", "The sides were given different transfer keys.", "Run `cdk deploy --all`.")
    bundle = source.ask("seal", text=(sent := secrets.token_hex()))
    received = target.ask("unseal", bundle_id=bundle)
    source.ask("erase", bundle_id=bundle)
    if received != sent:
        return CheckResult("failed", "What was opened is not what was sealed.")
    return passed("A bundle was sealed, opened and erased")


@check(
    "pinned settings",
    "Put the old side's values under `old.airflow_options`, and run `cdk deploy --all`; on an adopted new side, set "
    "them yourself. A startup script can override them.",
    on_error="not-checked",
)
def pinned_settings(both: Installation) -> CheckResult:
    old, new = both.old.ask("options"), both.new.ask("options")
    wanted = new_side_options(old, {}, both.config.new.version)
    differing = [key for key, value in new.items() if contradictions(old, {key: value})]
    if old[_TIME_ZONE].lower() != new[_TIME_ZONE].lower():
        differing.append(_TIME_ZONE)
    if differing:
        details = [f"{key} is {new[key]} on the new side, and must be {wanted[key]}" for key in differing]
        return CheckResult("failed", "The sides would schedule differently.", details=details)
    if untold := PINNED.keys() - new.keys():
        return CheckResult(
            "not-checked",
            "This Airflow does not have them all.",
            "Compare the sides' schedules yourself.",
            sorted(untold),
        )
    return passed("The new side schedules as the old one does")


@check(
    "other options",
    "List each under `old.airflow_options` or `new.without_options`, and run `cdk deploy --all`.",
)
def other_options(both: Installation) -> CheckResult:
    # Names alone: values may be secrets.
    new = both.config.new
    inherited = new_side_options(both.old.facts.options, {}, new.version, new.without_options)
    pinned = new_side_options({}, {}, new.version)
    if missing := sorted(inherited.keys() - pinned.keys() - both.new.facts.options.keys()):
        return CheckResult("warning", "The old side sets options that the new side does not.", details=missing)
    return passed("None is missing on the new side")


@check("network", "Make sure that your databases and firewalls admit the new side too.")
def network(both: Installation) -> CheckResult:
    old, new = ({*side.facts.subnet_ids, *side.facts.security_group_ids} for side in (both.old, both.new))
    if missing := sorted(old - new):
        return CheckResult(
            "warning", "The new side lacks subnets or security groups of the old side's.", details=missing
        )
    return passed("The new side has the old side's subnets and groups")
