"""What the old execution role may do that the new one may not, by their own policies' text."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mwaa_cutover.doctor.findings import CheckResult, check, passed
from mwaa_cutover.doctor.subjects import Installation

if TYPE_CHECKING:
    from mypy_boto3_iam import IAMClient


@dataclass(frozen=True)
class Names:
    """The actions or the resources of a statement: those that match a pattern or, if inverted, all the others."""

    patterns: tuple[str, ...]
    is_inverted: bool
    ignores_case: bool

    @classmethod
    def read(cls, statement: Mapping[str, Any], key: str) -> Names:
        given = statement.get(key) or statement[f"Not{key}"]
        return cls(tuple(_listed(given)), key not in statement, key == "Action")

    def __str__(self) -> str:
        return "all but " * self.is_inverted + ", ".join(self.patterns)

    def each(self) -> list[Names]:
        return [self] if self.is_inverted else [Names((one,), False, self.ignores_case) for one in self.patterns]

    def includes(self, other: Names) -> bool:
        if self.is_inverted and other.is_inverted:
            return all(other._matches(pattern) for pattern in self.patterns)
        if self.is_inverted:
            return not any(self._meets(pattern) for pattern in other.patterns)
        return all(self._matches(pattern) for pattern in (["*"] if other.is_inverted else other.patterns))

    def overlaps(self, other: Names) -> bool:
        return not Names(self.patterns, not self.is_inverted, self.ignores_case).includes(other)

    def _matches(self, text: str) -> bool:
        return any(self._is_within(text, pattern) for pattern in self.patterns)

    def _meets(self, text: str) -> bool:
        """Errs towards yes: two patterns may share a name unless their fixed starts or ends differ."""

        def may_meet(pattern: str) -> bool:
            one, other = (re.split(r"[*?]", each.lower() if self.ignores_case else each) for each in (text, pattern))
            if len(one) == 1 or len(other) == 1:
                return self._is_within(text, pattern) or self._is_within(pattern, text)
            starts, ends = sorted((one[0], other[0]), key=len), sorted((one[-1], other[-1]), key=len)
            return starts[1].startswith(starts[0]) and ends[1].endswith(ends[0])

        return any(map(may_meet, self.patterns))

    def _is_within(self, text: str, pattern: str) -> bool:
        expression = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "[^*]")
        return bool(re.fullmatch(expression, text, re.IGNORECASE if self.ignores_case else 0))


@dataclass(frozen=True)
class Grant:
    actions: Names
    resources: Names
    conditions: Mapping[tuple[str, str], frozenset[str]]  # by operator and key

    def includes(self, other: Grant) -> bool:
        def asks_no_more(test: tuple[str, str], values: frozenset[str]) -> bool:
            theirs = other.conditions.get(test)
            return theirs is not None and (values <= theirs if "Not" in test[0] else theirs <= values)

        return (
            self.actions.includes(other.actions)
            and self.resources.includes(other.resources)
            and all(asks_no_more(*condition) for condition in self.conditions.items())
        )

    def overlaps(self, other: Grant) -> bool:
        return self.actions.overlaps(other.actions) and self.resources.overlaps(other.resources)


@dataclass(frozen=True)
class Role:
    policies: Sequence[Any]
    boundary: Any = None

    @classmethod
    def read(cls, iam: IAMClient, arn: str) -> Role:
        def managed(policy: str) -> Any:
            version = iam.get_policy(PolicyArn=policy)["Policy"]["DefaultVersionId"]
            return iam.get_policy_version(PolicyArn=policy, VersionId=version)["PolicyVersion"]["Document"]

        name = arn.rpartition("/")[2]
        boundary = iam.get_role(RoleName=name)["Role"].get("PermissionsBoundary")
        inline = iam.get_paginator("list_role_policies").paginate(RoleName=name).search("PolicyNames")
        attached = iam.get_paginator("list_attached_role_policies").paginate(RoleName=name)
        return cls(
            [iam.get_role_policy(RoleName=name, PolicyName=each)["PolicyDocument"] for each in inline]
            + [managed(each) for each in attached.search("AttachedPolicies[].PolicyArn")],
            managed(boundary["PermissionsBoundaryArn"]) if boundary else None,
        )

    def grants(self, effect: str) -> list[Grant]:
        return list(_grants([*self.policies, *([self.boundary] if self.boundary and effect == "Deny" else [])], effect))


@check(
    "execution roles",
    "Allow these credentials iam:GetRole, GetRolePolicy, ListRolePolicies, ListAttachedRolePolicies, GetPolicy and "
    "GetPolicyVersion, or compare the two roles yourself.",
    on_error="not-checked",
)
def execution_roles(both: Installation) -> CheckResult:
    old, new = both.old.facts, both.new.facts
    assert old.execution_role and new.execution_role, "MWAA requires one"
    if old.execution_role == new.execution_role:
        return passed("Both sides run under one role")
    counterparts = {
        f":environment/{both.config.old.name}": f":environment/{both.config.new.name}",
        f":log-group:airflow-{both.config.old.name}": f":log-group:airflow-{both.config.new.name}",
        f":::{old.bucket}": f":::{new.bucket}",
    }
    roles = (Role.read(both.account.iam, arn) for arn in (old.execution_role, new.execution_role))
    if lost := lost_grants(*roles, counterparts=counterparts):
        remedy = (
            "If your tasks need these, put them in a managed policy under `new.execution_policies`, or in your own "
            "role. Bucket, key and trust policies that name the old role need the new one too."
        )
        return CheckResult("warning", "The old role may do what the new one may not.", remedy, lost)
    return passed("The new role's policies allow all that the old one's do")


def lost_grants(old: Role, new: Role, *, counterparts: Mapping[str, str]) -> list[str]:
    """A right to a resource of the old environment's own is kept if the new role has it on the counterpart."""
    old_denials, allowed = old.grants("Deny"), new.grants("Allow")
    new_denials = [denial for denial in new.grants("Deny") if denial not in old_denials]
    limits = list(_grants([new.boundary], "Allow")) if new.boundary and new.boundary != old.boundary else None

    def is_kept(grant: Grant) -> bool:
        return (
            any(each.includes(grant) for each in allowed)
            and not any(each.overlaps(grant) for each in new_denials)
            and (limits is None or any(each.includes(grant) for each in limits))
        )

    def moved(grant: Grant) -> Grant:
        patterns = grant.resources.patterns
        for own, counterpart in counterparts.items():
            whole_name = re.compile(re.escape(own) + r"(?=$|[/:]|-?\*)")
            patterns = tuple(whole_name.sub(counterpart, pattern) for pattern in patterns)
        return Grant(grant.actions, Names(patterns, grant.resources.is_inverted, False), grant.conditions)

    lost: dict[str, dict[str, None]] = {}
    for grant in old.grants("Allow"):
        if not (is_kept(grant) or is_kept(moved(grant)) or any(each.includes(grant) for each in old_denials)):
            lost.setdefault(str(grant.resources), {})[str(grant.actions)] = None
    return [f"{', '.join(actions)} on {resource}" for resource, actions in lost.items()]


def _grants(policies: Sequence[Any], effect: str) -> Iterator[Grant]:
    for statement in (each for policy in policies for each in _listed(policy["Statement"])):
        conditions = {
            (operator, key.lower()): frozenset(map(json.dumps, _listed(values)))
            for operator, tests in statement.get("Condition", {}).items()
            for key, values in tests.items()
        }
        if statement["Effect"] == effect:
            for actions in Names.read(statement, "Action").each():
                yield from (Grant(actions, each, conditions) for each in Names.read(statement, "Resource").each())


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
