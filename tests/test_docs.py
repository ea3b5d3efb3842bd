import doctest
import json
import re
import shlex
from pathlib import Path

import pytest

import jaxrl
from docs import make_api
from jaxrl import cli
from jaxrl.cli import flags
from jaxrl.envs import make
from jaxrl.experiments import presets

ROOT = Path(__file__).parents[1]
PAGES = {
    page: page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def code(language):
    found = {p.name: re.findall(f"```{language}\n(.*?)```", PAGES[p], re.DOTALL) for p in PAGES}
    return {name: blocks for name, blocks in found.items() if blocks}


EXAMPLES = code("python")
COMMANDS = {
    page: lines
    for page, blocks in code("sh").items()
    if (lines := re.findall(r"\bjaxrl ([^;#\n]+)", "".join(blocks).replace("\\\n", "")))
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


@pytest.mark.thorough
@pytest.mark.parametrize("page", COMMANDS)
def test_the_commands_run(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(flags, "setup", lambda **_: None)  # So the one process does all the work.
    for index, line in enumerate(COMMANDS[page]):
        words = shlex.split(line.replace("/shared/run", f"run-{index - ('resume' in line)}"))
        if words[0] in ("train", "sweep"):
            words += ["--steps", "2048", "--seeds", "2", "--eval-episodes", "1"]
        if words[0] == "bench":
            words += ["--seeds", "1", "--num-envs", "4", "--seconds", "0.01"]
        assert cli.main(words) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", PAGES[page]):
        target = (page.parent / path).resolve() if path else page
        assert target.exists()
        headings = re.findall("^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings
        ]


@pytest.mark.parametrize("module", make_api.MODULES)
def test_every_public_name_has_a_docstring(module):
    for name, value in make_api.public_names(module).items():
        members = make_api.members(value) if isinstance(value, type) else {}
        for label, each in ({name: value} | members).items():
            assert each.__doc__ and not each.__doc__.startswith(f"{name}("), (name, label)


def test_the_api_reference_is_up_to_date():
    assert PAGES[make_api.PAGE] == make_api.page(), "run: python docs/make_api.py"


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_stored_as_it_ran(path):
    cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert not any(
        each["output_type"] == "error" or each.get("name") == "stderr" for each in outputs
    )
    assert sum("image/png" in each.get("data", {}) for each in outputs) >= 2
