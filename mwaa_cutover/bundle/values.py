"""Values that one version stores, and that JSONB or the other version would refuse or misread."""

import json
import math
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from mwaa_cutover.bundle import classes

_COPY_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})
_TEXT_OR_LARGE_FLOAT = re.compile(r'"(?:[^"\\]++|\\.)*+"|(\d(?:\.\d+)?e\+\d+)')

# Whether a stored value can go into a bundle as it is. The function lives only as long as the transaction.
IS_PLAIN_FUNCTION = f"""
CREATE OR REPLACE FUNCTION pg_temp.is_plain(stored bytea) RETURNS bool LANGUAGE plpgsql STRICT AS $$
DECLARE content text;
BEGIN
  content := convert_from(stored, 'UTF8');
  RETURN content::jsonb IS NOT NULL AND strpos(content, 'e+') = 0 AND NOT {classes.might_hold_classes("content")};
EXCEPTION WHEN data_exception OR program_limit_exceeded OR statement_too_complex THEN
  RETURN false;
END $$"""


def storable_json(text: str | bytes) -> tuple[str, set[str]]:
    """The same JSON as a bundle holds it, which JSONB accepts, and what was lost for that."""
    changes: set[str] = set()

    def clean(value: Any) -> Any:
        if isinstance(value, float) and not math.isfinite(value):
            changes.add("NaN or Infinity became text")
            return json.dumps(value)
        if isinstance(value, str):
            cleaned = value.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "\ufffd")
            if cleaned != value:
                changes.add("NUL or half a surrogate pair became U+FFFD")
            return cleaned
        if isinstance(value, dict):
            return classes.as_in_airflow_2({clean(key): clean(item) for key, item in value.items()}, changes)
        return [clean(item) for item in value] if isinstance(value, list) else value

    return _dump(clean(json.loads(text))), changes


def with_airflow_3_classes(text: str) -> str:
    return _dump(json.loads(text, object_hook=classes.as_in_airflow_3))


def _dump(value: Any) -> str:
    """JSONB would give 1e+22 back as an integer. With a decimal place, it stays a float."""
    text = json.dumps(value)
    if "e+" not in text:
        return text
    return _TEXT_OR_LARGE_FLOAT.sub(lambda found: f"{Decimal(found[1]):.1f}" if found[1] else found[0], text)


def copy_line(fields: Iterable[object]) -> bytes:
    """One row in the text format of COPY."""
    texts = (r"\N" if field is None else str(field).translate(_COPY_ESCAPES) for field in fields)
    return ("\t".join(texts) + "\n").encode()
