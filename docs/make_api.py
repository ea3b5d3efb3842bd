"""Writes api.md from the docstrings and the settings. A test holds that it is up to date."""

import ast
import inspect
import re
import textwrap
from pathlib import Path

import jaxrl
from jaxrl.text import shown

PAGE = Path(__file__).with_name("api.md")
MODULES = ["", ".envs", ".envs.exact", ".testing", ".statistics", ".bases", ".networks", ".blocks"]
HEAD = """# API reference

`docs/make_api.py` writes this page from the docstrings. [Concepts](concepts.md#units) gives
the units and the letters in shapes. An agent's [settings](#settings) are keywords of its class."""


def public_names(path):
    """What a module of jaxrl offers, by name."""
    module = jaxrl
    for part in path.split(".")[1:]:
        module = getattr(module, part)
    own = [k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    names = getattr(module, "__all__", [name for name in own if not name.startswith("_")])
    found = {name: getattr(module, name) for name in names}
    return {k: v for k, v in found.items() if getattr(v, "__module__", "").startswith("jaxrl")}


def members(cls):
    """The public methods and properties that `cls` is the first to have, or its private base."""
    base = cls.__mro__[1]
    owners = [base, cls] if base.__name__ == "Results" else [cls]
    return {
        name: getattr(member, "fget", None) or getattr(member, "__func__", member)
        for owner in owners
        for name, member in vars(owner).items()
        if inspect.isfunction(member) or isinstance(member, property | classmethod)
        if not name.startswith("_") and name not in ("replace", "setup")
        if not any(hasattr(parent, name) for parent in owner.__bases__)
    }


def signature(function):
    """As it is written, without the types."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(inspect.unwrap(function)))).body
    if any(getattr(decorator, "id", "") == "property" for decorator in definition.decorator_list):
        return ""
    arguments = definition.args
    arguments.args = [each for each in arguments.args if each.arg not in ("self", "cls")]
    for node in ast.walk(arguments):
        node.annotation = None
    return f"({ast.unparse(arguments)})"


def bullet(title, documented):
    """The docstring as running text, with a list for its `Args` or `Attributes`."""
    lines = []
    for paragraph in inspect.getdoc(documented).split("\n\n"):
        if paragraph.startswith(("Args:", "Attributes:")):
            items = re.findall(r"^    (\w+): (.*(?:\n        .*)*)", paragraph, re.MULTILINE)
            lines += [f"  - `{name}`: {' '.join(text.split())}" for name, text in items]
        elif not paragraph.startswith(">>>"):
            lines += [""] * any(line.startswith("  - ") for line in lines)
            lines.append("  " + " ".join(paragraph.split()))
    return "\n".join([f"- {title}:", *lines])


def entry(name, value):
    if not inspect.isclass(value):
        return bullet(f"**`{name}`**`{signature(value)}`", value)
    lines = [bullet(f"**`{name}`**", value)]
    for member, function in members(value).items():
        lines.append(textwrap.indent(bullet(f"`{member}{signature(function)}`", function), "  "))
    return "\n".join(lines)


def settings_table():
    rows = {}
    for name, cls in jaxrl.AGENTS.items():
        for key, value in cls().settings().items():
            default = getattr(value, "__name__", None) or shown(value)
            rows.setdefault((key, cls.schema[key].help), {}).setdefault(default, []).append(name)
    lines = ["| Setting | Meaning | Defaults |", "|---|---|---|"]
    for (key, meaning), defaults in rows.items():
        (usual, most), *others = sorted(defaults.items(), key=lambda item: -len(item[1]))
        everywhere = sum(map(len, defaults.values())) == len(jaxrl.AGENTS)
        cells = [f"`{usual}`" if everywhere else f"`{usual}` in {', '.join(most)}"]
        cells += [f"`{default}` in {', '.join(names)}" for default, names in others]
        lines.append(f"| `{key}` | {meaning} | {'; '.join(cells)} |")
    return "\n".join(lines) + "\n"


def page():
    parts = [HEAD]
    for path in MODULES:
        parts.append(f"\n## jaxrl{path}\n")
        parts += [entry(name, value) for name, value in sorted(public_names(path).items())]
    return "\n".join([*parts, "\n## Settings\n", settings_table()])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
