import re
from pathlib import Path

import pytest

import jaxrl

ORDER = ["blocks", "networks", "envs", "core", "agents", "experiments", "testing", "cli"]


@pytest.mark.parametrize("folder", ORDER)
def test_a_folder_imports_only_from_those_above_it(folder):
    files = list((Path(jaxrl.__file__).parent / folder).rglob("*.py"))
    source = "\n".join(file.read_text(encoding="utf-8") for file in files)
    imported = re.findall(r"^\s*(?:from|import) jaxrl(?:\.| import )(\w+)", source, re.MULTILINE)
    assert files and set(imported) <= {
        "errors",
        "extras",
        "text",
        *ORDER[: ORDER.index(folder) + 1],
    }
