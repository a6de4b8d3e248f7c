"""Where a report goes, and writing it there."""

import os
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic_core import to_json

from mwaa_cutover.errors import CutoverError, UsageError
from mwaa_cutover.report.evidence import KIND, Evidence
from mwaa_cutover.report.page import page


@dataclass(frozen=True)
class Files:
    html: Path
    json: Path

    @classmethod
    def at(cls, out: Path, name: str) -> Files:
        """`out` is the page, or a folder for it. This fails before the slow reading if writing would fail after it."""
        html = out / f"{name}-report-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.html" if out.is_dir() else out
        if html.suffix.lower() not in (".html", ".htm"):
            raise UsageError(f"--out takes a folder that exists, or a file name that ends in .html; {out} is neither.")
        files = cls(html, html.with_suffix(".json"))
        try:
            tempfile.TemporaryFile(dir=html.parent).close()
            for path in (files.html, files.json):
                if path.exists() and (start := path.read_bytes()[:500]) and KIND.encode() not in start:
                    raise UsageError(f"{path} exists and is no report, so it is not replaced. Choose another --out.")
        except OSError as error:
            raise UsageError(f"Cannot write {html}: {error.strerror}.") from None
        return files

    def write(self, evidence: Evidence) -> None:
        """An earlier report is replaced only once both new files are whole."""
        contents = {self.json: to_json(evidence, indent=1), self.html: page(evidence).encode()}
        drafts = {path: path.with_name(f".{path.name}.{os.getpid()}") for path in contents}
        try:
            for path, draft in drafts.items():
                draft.write_bytes(contents[path])
            for path, draft in drafts.items():
                draft.replace(path)
        except OSError as error:
            raise CutoverError(f"Cannot write {self.html}: {error.strerror}.") from None
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)
