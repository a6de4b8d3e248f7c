"""Which DAGs depend on each other, as far as their code says."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from mwaa_cutover.model.records import Link
from mwaa_cutover.model.settings import SettingsUsed
from mwaa_cutover.preflight.evidence import Evidence, Task
from mwaa_cutover.preflight.findings import UnknownLink
from mwaa_cutover.preflight.probe.facts import HOLE, STAND_IN, Site, Use
from mwaa_cutover.preflight.rules.xcom import pulls

_OPERATORS = {"ExternalTaskSensor": "sensor", "TriggerDagRunOperator": "trigger", "ExternalTaskMarker": "marker"}
_VARIABLE_CALL = re.compile(r"airflow\..*\bVariable\.(get|set|update|delete|setdefault)\(\)")
_VARIABLE_IN_CONTEXT = re.compile(r"context\.var\.(?:value|json)\.(?:get\(\)|(?!get$)([^.(\[]+))")
_TRIGGER_IN_TEXT = re.compile(
    r"airflow dags trigger(?: +-\S+ +(?:'[^']*'|\"[^\"]*\"|\S+))* +['\"]?([^\s'\";&|]+)"
    r"|(?:api/v[12]|^)/dags/([^/]+)/dagRuns/?$",
    re.MULTILINE,
)
_TRIGGER_CALL = re.compile(r"airflow\..*\.(TriggerDagRunOperator|trigger_dag)\(\)")
_LOOKUP_CALL = re.compile(
    r"(airflow\..*\b(DagRun\.find|XCom\.get_\w+)|context\.ti\.get_(dr_count|ti_count|\w+_states?))\(\)"
)
_MAX_MAP_LENGTH = 1024

Ends = dict[str, dict[str, Site]]  # by the thing that is shared, then by DAG


def is_known(name: Any) -> bool:
    return isinstance(name, str) and not any(mark in name for mark in (HOLE, STAND_IN, "{{", "{%"))


def kind_of(task: Task) -> str | None:
    return next((kind for name, kind in _OPERATORS.items() if task.is_a(name)), None)


def settings_used(evidence: Evidence) -> dict[str, SettingsUsed]:
    """By the code of both sides. A kind of setting stands alone where the code does not show the key."""
    used: dict[str, set[str]] = defaultdict(set)
    written: dict[str, set[str]] = defaultdict(set)
    for task in (*evidence.tasks, *(task for dag in evidence.old.dags.values() for task in evidence.tasks_of(dag))):
        variables = [(name, is_write) for name, is_write, _ in _variable_uses(task)]
        for name, is_write in variables + [(None, True)] * bool(task.facts.gaps):
            item = f"variable {name}" if is_known(name) else "variable"
            used[task.dag_id].add(item)
            written[task.dag_id] |= {item} if is_write else set()
        used[task.dag_id] |= {f"pool {pool}"} if (pool := _pool_of(task)) else set()
    return {dag_id: SettingsUsed(tuple(sorted(used[dag_id])), tuple(sorted(written[dag_id]))) for dag_id in used}


def find_links(evidence: Evidence) -> tuple[list[Link], list[UnknownLink]]:
    only_old = [dag for dag_id, dag in evidence.old.dags.items() if dag_id not in evidence.dags]
    tasks = [*evidence.tasks, *(task for dag in only_old for task in evidence.tasks_of(dag))]
    found = [*(link for task in tasks for link in _named(task)), *_datasets(tasks), *_variables(tasks), *_pools(tasks)]
    links = {
        (link.upstream, link.downstream, link.kind, link.via): link
        for link in found[::-1]
        if isinstance(link, Link) and link.upstream != link.downstream
    }
    return sorted(links.values()), sorted({link for link in found if isinstance(link, UnknownLink)})


def _named(task: Task) -> Iterator[Link | UnknownLink]:
    for kind, other, site in _references(task):
        if not is_known(other):
            yield UnknownLink(task.dag_id, kind, "the other DAG is named at run time", site.file, site.line)
        else:
            upstream, downstream = (task.dag_id, other) if kind in ("trigger", "marker") else (other, task.dag_id)
            is_plain = kind == kind_of(task) != "marker" and not task.facts.is_mapped and not _has_templated_id(task)
            yield Link(upstream, downstream, kind, "", site.file, site.line, not is_plain)


def _has_templated_id(task: Task) -> bool:
    return any(path.endswith("_dag_id") and it.text != it.source for path, it in task.facts.renderings.items())


def _references(task: Task) -> Iterator[tuple[str, Any, Site]]:
    if kind := kind_of(task):
        site = task.argument("trigger_dag_id" if kind == "trigger" else "external_dag_id")
        yield from ((kind, other, site) for other in task.facts.other_dags)
    for use, arguments in pulls(task):
        if (other := arguments.get("dag_id")) and not _is_own_id(other):
            yield "xcom", other, task.place(use)
    for use in task.facts.uses:
        if _TRIGGER_CALL.fullmatch(use.name):
            yield "trigger", _first(use, "trigger_dag_id", "dag_id", "0"), task.place(use)
        elif _LOOKUP_CALL.fullmatch(use.name) and (other := _first(use, "dag_id", "dag_ids")) and not _is_own_id(other):
            yield "xcom" if "XCom" in use.name else "sensor", other, task.place(use)
        elif use.name.endswith("invoke_rest_api()") and (match := _TRIGGER_IN_TEXT.search(str(use.args.get("Path")))):
            yield "trigger", match[2], task.place(use)
    for use, text in task.texts():
        for match in _TRIGGER_IN_TEXT.finditer(text):
            if use.name == "shell" or (match[2] and "api/" in match[0]):
                yield (
                    "trigger",
                    match[1] or match[2],
                    task.place(use, "trigger" if match[1] else "dagRuns", match.start()),
                )


def _datasets(tasks: list[Task]) -> Iterator[Link | UnknownLink]:
    producers: Ends = defaultdict(dict)
    for task in tasks:
        for outlet in task.facts.outlets:
            producers[outlet][task.dag_id] = task.site
            if outlet.startswith("alias "):
                reason = f"the datasets behind {outlet} are named at run time"
                yield UnknownLink(task.dag_id, "dataset", reason, task.site.file, task.site.line)
    for task in (task for task in tasks if task.task_id is None and task.dag.assets):
        site = task.argument("schedule")
        for asset in task.dag.assets:
            yield from (
                Link(dag_id, task.dag_id, "dataset", asset, site.file, site.line) for dag_id in producers[asset]
            )
            if not producers[asset]:
                reason = f"no DAG here updates {asset}; its events may come from outside"
                yield UnknownLink(task.dag_id, "dataset", reason, site.file, site.line)


def _variables(tasks: list[Task]) -> Iterator[Link | UnknownLink]:
    writers: Ends = defaultdict(dict)
    readers: dict[str, set[str]] = defaultdict(set)
    unnamed_reads = []
    for task in tasks:
        for name, is_write, use in _variable_uses(task):
            if not use:
                readers[name].add(task.dag_id)
            elif not is_known(name):
                site, reason = task.place(use), f"it {'writes' if is_write else 'reads'} a variable named at run time"
                unknown = UnknownLink(task.dag_id, "variable", reason, site.file, site.line)
                yield from [unknown] if is_write else ()
                unnamed_reads.append(unknown)
            elif is_write:
                writers[name].setdefault(task.dag_id, task.place(use))
            else:
                readers[name].add(task.dag_id)
    for name, sites in writers.items():
        for writer, site in sites.items():
            # Two writers must be together too, or each side would end up with a value of its own.
            others = readers[name] | {next(iter(sites))}
            yield from (Link(writer, other, "variable", name, site.file, site.line, True) for other in others)
    writing = {dag_id for sites in writers.values() for dag_id in sites}
    yield from (unknown for unknown in unnamed_reads if writing - {unknown.dag_id})


def _variable_uses(task: Task) -> Iterator[tuple[Any, bool, Use | None]]:
    """Each key, whether it is written, and where. A key that is read while the file is parsed has no place."""
    yield from ((name, False, None) for name in (task.dag.variables if task.task_id is None else ()))
    for use in task.facts.uses:
        if call := _VARIABLE_CALL.fullmatch(use.name):
            yield _first(use, "key", "0"), call[1] != "get", use
        elif read := _VARIABLE_IN_CONTEXT.fullmatch(use.name):
            yield read[1] or _first(use, "key", "0"), False, use


def _pool_of(task: Task) -> str | None:
    pool = task.facts.settings.get("pool")
    return str(pool) if is_known(pool) and pool != "default_pool" else None


def _most_slots(task: Task) -> int:
    """That the task's instances could fill at once."""
    settings = task.facts.settings
    instances = (task.facts.instances or _MAX_MAP_LENGTH) if task.facts.is_mapped else 1
    at_once = instances * int(task.dag.settings["max_active_runs"])
    return int(settings.get("pool_slots") or 1) * min(at_once, int(settings.get("max_active_tis_per_dag") or at_once))


def _pools(tasks: list[Task]) -> Iterator[Link]:
    """A chain through each pool's DAGs, both ways. Only the live environment knows how many slots the pool has."""
    members: dict[str, dict[str, Task]] = defaultdict(dict)
    demand = Counter[str]()
    for task in tasks:
        if pool := _pool_of(task):
            members[pool].setdefault(task.dag_id, task)
            demand[pool] += _most_slots(task)
    for name, users in members.items():
        for one, other in pairwise(users.values()):
            site = one.argument("pool", name)
            yield Link(one.dag_id, other.dag_id, "pool", name, site.file, site.line, True, demand[name])
            yield Link(other.dag_id, one.dag_id, "pool", name, site.file, site.line, True, demand[name])


def _first(use: Use, *names: str) -> Any:
    return next((use.args[name] for name in names if name in use.args), None)


def _is_own_id(value: Any) -> bool:
    return bool(re.fullmatch(rf"{HOLE}context\.(dag|ti|dag_run|task)\.dag_id.", str(value)))
