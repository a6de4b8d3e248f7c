"""The condition on datasets that starts a DAG."""

from typing import Any


def plain_condition(expression: Any) -> Any:
    """One form for the expression that each version keeps in its `dag` table, and shows in its API."""
    if isinstance(expression, str):
        return expression
    ((kind, content),) = expression.items()
    if kind in ("all", "any"):
        parts = sorted(map(plain_condition, content), key=str)
        return parts[0] if len(parts) == 1 else {f"asset_{kind}": parts}
    if kind == "alias":
        return f"alias {content if isinstance(content, str) else content['name']}"
    return content.get("uri") or content["name"]
