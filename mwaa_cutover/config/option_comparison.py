"""Whether the config states an adopted environment's Airflow options truly. The new side inherits from the config.

This file also runs in Lambda as part of `constructs_lib/lookup_handler.py`, so it imports nothing of ours.
"""

from collections.abc import Collection, Iterator, Mapping


def option_problems(
    environment: str,
    live: Mapping[str, str],
    stated: Mapping[str, str],
    ignored: Collection[str],
    pinned: Collection[str],
) -> Iterator[str]:
    """It names keys only, because a value may be a secret. A `pinned` option is inherited, so never ignored."""
    for key in sorted({*live, *stated} - (set(ignored) - set(pinned))):
        if key not in stated:
            way_out = "" if key in pinned else ", or list it in new.without_options"
            yield f"{environment} sets {key}. Copy it to old.airflow_options{way_out}"
        elif key not in live:
            yield f"old.airflow_options has {key}, which {environment} does not set"
        elif not _agrees(live[key].strip(), stated[key].strip()):
            yield f"old.airflow_options has another value for {key} than {environment}"


def _agrees(live: str, stated: str) -> bool:
    """Letter case matters in a path or a time zone, but not in a boolean. A masked value cannot be compared."""
    return live == stated or {live.lower(), stated.lower()} in ({"true"}, {"false"}) or set(live) == {"*"}
