import doctest
import re
from pathlib import Path

import pytest

import jaxrl
from jaxrl.envs import make
from jaxrl.experiments import presets

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jaxrl, "setup", lambda: None)  # This process is set up.
    names = {"__name__": __name__}
    exec("\n".join(EXAMPLES[page]), names)
    assert names["jaxrl"] is jaxrl


def test_the_example_agent_is_under_60_lines_of_public_names():
    (example,) = (block for block in EXAMPLES["extending.md"] if "class ExpectedSarsa" in block)
    assert len(example.splitlines()) < 60 and "._" not in example


@pytest.mark.parametrize("module", [make, presets])
def test_the_docstring_examples_run(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed
