"""Whether a side's workers have what its requirements file asks for. MWAA only logs a failed install, and starts."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from mwaa_cutover.config.requirements_file import requirement_lines
from mwaa_cutover.config.text import decode
from mwaa_cutover.doctor.findings import CheckResult, check, passed
from mwaa_cutover.doctor.subjects import LiveSide
from mwaa_cutover.errors import CutoverError
from mwaa_cutover.progress import counted

_ADDS_PACKAGES = re.compile(r"-[re]|--requirement|--editable")


@check(
    "requirements",
    "The file that `requirements` names must be there. Without that key, these credentials need s3:GetObject and "
    "s3:GetObjectVersion on the environment's own.",
    on_error="not-checked",
)
def requirements(side: LiveSide) -> CheckResult:
    if path := side.config.requirements:
        try:
            content = path.read_bytes()
        except OSError as error:
            raise CutoverError(f"Cannot read {path}: {error.strerror}.") from None
    elif deployed := side.facts.requirements:
        content = deployed.read(side.installation.account.s3)
    else:
        return passed("It has no requirements file")
    return judge(content, **side.ask("packages"))


def judge(content: bytes, installed: Mapping[str, Any], markers: dict[str, str]) -> CheckResult:
    packages = {canonicalize_name(name): found for name, found in installed.items()}

    def applies(wanted: Requirement, extra: str = "") -> bool:
        return not wanted.marker or wanted.marker.evaluate(markers | {"extra": extra})

    def unmet(wanted: Requirement, seen: frozenset[str] = frozenset()) -> Iterator[str]:
        # Never the line itself, whose URL may hold a password.
        if not (found := packages.get(canonicalize_name(wanted.name))):
            yield f"{wanted.name} is not installed"
        elif not wanted.specifier.contains(found["version"], prereleases=True):
            yield f"{wanted.name} is {found['version']}, not {wanted.specifier}"
        elif wanted.extras and str(wanted) not in seen:
            for needed in filter(None, map(_requirement, found["requires"])):
                if not applies(needed) and any(applies(needed, extra) for extra in wanted.extras):
                    yield from unmet(needed, seen | {str(wanted)})

    lines = {
        number: _requirement(line)
        for number, line in requirement_lines(decode(content))
        if not line.startswith("-") or _ADDS_PACKAGES.match(line)
    }
    wanted = [each for each in lines.values() if each and applies(each)]
    if problems := list(dict.fromkeys(problem for each in wanted for problem in unmet(each))):
        remedy = (
            "Run `cdk deploy --all` if the file has changed. Else pip has failed: see the requirements_install "
            "stream in the environment's Worker log group."
        )
        return CheckResult("failed", "The workers do not have what the file asks for.", remedy, problems)
    if unread := [f"line {number}" for number, each in lines.items() if not each]:
        remedy = "Write a URL as `name @ URL`, and put the lines of an included file in its place."
        return CheckResult("not-checked", "Some lines name no package. The rest are installed.", remedy, unread)
    return passed(f"{counted(len(wanted), 'package')} installed as asked")


def _requirement(line: str) -> Requirement | None:
    line = re.split(r"\s+--", line)[0]
    if egg := re.search(r"[#&]egg=([\w.-]+)", line):
        line = egg[1]
    with suppress(InvalidWheelFilename):
        name, version, _, _ = parse_wheel_filename(PurePosixPath(line).name)
        line = f"{name}=={version}"
    with suppress(InvalidRequirement):
        return Requirement(line)
    return None
