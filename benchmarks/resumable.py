"""Results that survive an interruption, and tables that are written into the docs."""

import hashlib
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
_SOURCE = b"".join(path.read_bytes() for path in sorted((ROOT / "jaxrl").rglob("*.py")))


def remembered(job: str, work: Callable[..., Any], *arguments: Any) -> Any:
    """`work(*arguments)`, unless this `job` has been done with the present source of jaxrl."""
    path = ROOT / "build" / "results" / hashlib.sha256(_SOURCE + job.encode()).hexdigest()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".partial").write_text(json.dumps(work(*arguments)), encoding="utf-8")
        path.with_suffix(".partial").replace(path)
    return json.loads(path.read_text(encoding="utf-8"))


def write_table(name: str, rows: list[list[str]], page_name: str = "results") -> None:
    """Put `rows`, the first of which is the header, between the marks `name` in a page of docs/."""
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    lines.insert(1, "|" + "---|" * len(rows[0]))
    page, first, last = ROOT / "docs" / f"{page_name}.md", f"<!-- {name} -->", f"<!-- /{name} -->"
    table = "\n".join([first, *lines, last])
    old = page.read_text(encoding="utf-8")
    page.write_text(re.sub(f"{first}.*{last}", lambda _: table, old, flags=re.S), encoding="utf-8")
