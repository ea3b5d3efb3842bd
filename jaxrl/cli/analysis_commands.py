"""`jaxrl compare` and `plot`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxrl import experiments
from jaxrl.cli.parser import Parser
from jaxrl.errors import UsageError
from jaxrl.text import number


def compare(parser: Parser, arguments: Sequence[str]) -> int:
    """`jaxrl compare`."""
    print(experiments.compare(**_options(parser, arguments)))
    return 0


def plot(parser: Parser, arguments: Sequence[str]) -> int:
    """`jaxrl plot`."""
    parser.add_argument("--out", metavar="FILE", default="plot.png", help="(default: plot.png)")
    parser.add_argument(
        "--metric", metavar="NAME", help="such as eval_return (default: episode_return)"
    )
    parser.add_argument(
        "--iqm", action="store_true", help="interquartile mean in place of the mean"
    )
    parser.add_number("--smooth", "rows of the log to average (default: 1)")
    parser.add_argument("--profiles", action="store_true", help="performance profiles, not curves")
    options = _options(parser, arguments)
    profiles = options.pop("profiles", False)
    for name in options.keys() & ({"metric", "iqm", "smooth"} if profiles else {"ranges"}):
        raise UsageError(
            f"--{name.removesuffix('s')} is for {'curves' if profiles else '--profiles'}"
        )
    (experiments.plot_profiles if profiles else experiments.plot)(**options)
    print(f"wrote {options['out']}")
    return 0


def _options(parser: Parser, arguments: Sequence[str]) -> dict[str, Any]:
    parser.add_argument(
        "runs",
        nargs="+",
        metavar="[NAME=]DIR",
        help="a run, a sweep or a folder of them, and what to call the method",
    )
    parser.add_argument(
        "--range",
        dest="ranges",
        action="append",
        nargs=3,
        metavar=("TASK", "LOW", "HIGH"),
        help="the returns that count as 0 and 1 (default: the task's worst and best seed)",
    )
    options = parser.parse(arguments)
    named: dict[str | None, list[str]] = {}
    for text in options["runs"]:
        name, equals, folder = text.partition("=")
        if equals and not Path(text).exists():
            named.setdefault(name, []).append(folder)
        else:
            named.setdefault(None, []).append(text)
    if "ranges" in options:
        try:
            options["ranges"] = {
                t: (number(low), number(high)) for t, low, high in options["ranges"]
            }
        except ValueError:
            raise UsageError("--range takes a task and two numbers") from None
    return options | {"runs": named}
