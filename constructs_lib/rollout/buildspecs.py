"""What each build runs. Users' text reaches a command only through a quoted variable."""

from collections.abc import Sequence
from typing import Any

from mwaa_cutover.config.rollout import Rollout
from mwaa_cutover.errors import Exit

Spec = dict[str, Any]

# `check` adds this folder to the source. With it, no later build needs a package index or an Airflow of its own.
_KEPT = "mwaa-cutover-release"
_ENTER = 'cd "$CODEBUILD_SRC_DIR/$FOLDER"'
# CodeBuild's images are not known to have this Python, so uv fetches it, and the release keeps it for the later builds.
_PYTHON = "3.15"
_FRESH_VENV = (
    'WORK=$(mktemp -d) && python -m pip install --quiet --target "$WORK/uv" uv && '
    f'"$WORK/uv/bin/uv" venv --quiet --seed --python {_PYTHON} "$WORK/venv" && . "$WORK/venv/bin/activate"'
)
_KEEP_PYTHON = (
    f"tar -cf {_KEPT}/python.tar --exclude=__pycache__ --exclude=test --exclude='*.a' "
    """-C "$(python -c 'import sys; print(sys.base_prefix)')" ."""
)
_VENV = (
    f'WORK=$(mktemp -d) && mkdir "$WORK/python" && tar -xf {_KEPT}/python.tar -C "$WORK/python" && '
    '"$WORK/python/bin/python3" -m venv "$WORK/venv" && . "$WORK/venv/bin/activate"'
)
_INSTALL = f"pip install --quiet --no-index --no-deps {_KEPT}/wheels/*.whl"
_CACHE = 'mkdir -p "$MWAA_CUTOVER_CACHE/checks"'
# An exported variable should be short and one line, so the end of the output goes out as a JSON string.
_SAID = (
    'export SAID=$(tail -c 2000 "$WORK/said" | python -c '
    """'import json, sys; print(json.dumps(sys.stdin.buffer.read().decode(errors="ignore")))')"""
)
_PLANNED = (
    "export PLANNED=$(python -c 'import json, sys; saved = json.load(sys.stdin.buffer); "
    'print(json.dumps({"hash": saved["hash"], "summary": saved["summary"][:1000], "dags": len(saved["plan"]["dags"])}))'
    """' < "$WORK/plan.json")"""
)
_EXECUTE = '--execute --yes --ticket="$TICKET"'


def check(settings: Rollout) -> Spec:
    tolerance = f" || [ $? = {Exit.REFUSED} ]" if settings.on_blockers == "continue" else ""
    install = [
        _ENTER,
        _FRESH_VENV,
        f'rm -rf {_KEPT} && pip wheel --quiet {_constraint(settings)}--wheel-dir {_KEPT}/wheels "$INSTALL"',
        _KEEP_PYTHON,
        _INSTALL,
    ]
    build = [f'mwaa-cutover check -c "$CONFIG"{tolerance}', f'{_CACHE} && cp -r "$MWAA_CUTOVER_CACHE/checks" {_KEPT}']
    return _spec(install, build) | {"artifacts": {"files": ["**/*"], "enable-symlinks": "yes"}}


def deploy(settings: Rollout) -> Spec:
    install = f'pip install --quiet {_constraint(settings)}"$(ls {_KEPT}/wheels/mwaa_cutover-*.whl)[cdk]"'
    command = 'npx --yes aws-cdk@2 deploy --all --ci --require-approval never --app "python app.py" -c config="$CONFIG"'
    return _spec([_ENTER, _VENV, install], [command], nodejs=26)


def steps() -> dict[str, Spec]:
    """The state machine's builds. One that the CLI has answered succeeds, and exports the exit code."""
    return {
        "doctor": _step(_cli("doctor")),
        "sync": _step(_cli(f"sync {_EXECUTE}")),
        "plan": _step(
            _cli('run "$WAVE" --out "$WORK/plan.json"'),
            f'if [ "$EXIT_CODE" = 0 ]; then aws s3 cp "$WORK/plan.json" "$PLAN" && {_PLANNED}; fi',
            exported=["PLANNED"],
        ),
        "run": _step(
            'aws s3 cp "$PLAN" "$WORK/plan.json"', _resuming(_cli(f'run "$WAVE" --plan "$WORK/plan.json" {_EXECUTE}'))
        ),
        "verify": _step(_cli('verify "$WAVE" --bake "$BAKE"')),
        "rollback": _step(_resuming(_cli(f'rollback "$WAVE" {_EXECUTE}'))),
    }


def watch() -> Spec:
    """The line of JSON is what the alarms count. A pass that could not run prints none."""
    known = f"{Exit.DONE}|{Exit.REFUSED}|{Exit.DARK}"
    # CodeBuild logs each command, so the command itself must not read as such a line.
    line = f"""printf '{{"watch_findings": %d, "watch_dark": %d}}\\n' $((CODE != 0)) $((CODE == {Exit.DARK}))"""
    install = [_FRESH_VENV, "pip install --quiet --requirement requirements.txt"]
    return _spec(install, ["python -m mwaa_cutover watch; CODE=$?", f"case $CODE in {known}) {line};; *) false;; esac"])


def _constraint(settings: Rollout) -> str:
    return '--constraint "$CONSTRAINTS" ' if settings.constraints else ""


def _cli(arguments: str) -> str:
    return f'mwaa-cutover {arguments} -c "$CONFIG" 2>&1 | tee "$WORK/said"; export EXIT_CODE=${{PIPESTATUS[0]}}'


def _resuming(command: str) -> str:
    """A dark DAG should not wait for another machine to start. Codes above 5 are those of a killed process."""
    return f'for try in 1 2 3; do {command}; [ "$EXIT_CODE" -ge {Exit.DARK} ] || break; done'


def _step(*commands: str, exported: Sequence[str] = ()) -> Spec:
    install = [_ENTER, _VENV, _INSTALL, f'{_CACHE} && cp -r {_KEPT}/checks "$MWAA_CUTOVER_CACHE"']
    spec = _spec(install, [*commands, _SAID])
    spec["env"]["exported-variables"] = ["EXIT_CODE", "SAID", *exported]
    return spec


def _spec(install: list[str], build: list[str], **runtimes: int) -> Spec:
    return {
        "version": "0.2",
        "env": {"shell": "bash"},
        "phases": {
            # This Python starts uv, and runs every Airflow that `check` installs.
            "install": {"runtime-versions": {"python": "3.11", **runtimes}, "commands": install},
            "build": {"commands": build},
        },
    }
