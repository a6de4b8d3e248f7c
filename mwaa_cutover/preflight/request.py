"""What to check, from the config and the command line."""

from dataclasses import dataclass
from pathlib import Path

from mwaa_cutover.config import Config
from mwaa_cutover.errors import UsageError
from mwaa_cutover.preflight import waivers
from mwaa_cutover.preflight.cache import checked
from mwaa_cutover.preflight.findings import Report
from mwaa_cutover.preflight.fix import fix
from mwaa_cutover.preflight.review import review
from mwaa_cutover.preflight.subject import Subject
from mwaa_cutover.progress import Progress


@dataclass(frozen=True)
class Request:
    config: Config
    config_file: Path | None
    out: Path | None = None

    @property
    def dags(self) -> Path:
        """The folder that is checked. Until the new side has one, the old side's code stands for it."""
        if not (folder := self.out or self.config.new.dags_folder or self.config.old.dags_folder):
            raise UsageError("The config names no dags_folder. Give one there, or with --dags DIR.")
        return folder

    def run(self, progress: Progress, *, reuse: bool = False) -> Report:
        waivers.validate(self.config.waivers)
        old = self.config.old.dags_folder
        subject = Subject.of(self.config).with_dags(old, self.dags)
        if not self.out:
            report = checked(subject, progress, reuse=reuse)
        elif old:
            report = fix(subject, old, self.out, progress)
        else:
            raise UsageError("--fix starts from the Airflow 2 code. Name it in old.dags_folder, or with --dags DIR.")
        return review(report, subject, self.config, self.config_file)
