import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxrl
from jaxrl.experiments.progress import Progress
from jaxrl.experiments.run import Results


def results(finals, agent="ppo", env="A", first_seed=0, steps=(10, 20, 30), faults=(), **settings):
    """Seeds whose return rises in a line from 0 to `finals`."""
    finals = np.array(finals, float)
    log = [{"step": step, "episode_return": finals * step / steps[-1]} for step in steps]
    failed = dict.fromkeys(faults, (1, "NaN"))
    progress = Progress(steps[-1], np.full(len(finals), steps[-1]), steps[-1], log, failed, finals)
    settings = {"agent": agent, "env": env, "env_params": {}, "gamma": 0.9} | settings
    seeds = tuple(range(first_seed, first_seed + len(finals)))
    return Results(settings=settings, seeds=seeds, progress=progress)


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_methods_are_ranked_and_labelled_by_what_differs():
    runs = [results([1, 2]), results([7, 9], gamma=0.5), results([3, 4], agent="dqn")]
    table = pd.DataFrame(jaxrl.compare([*runs, results([3, 100], first_seed=2)]).table())
    assert list(table.method) == ["ppo gamma=0.5", "dqn", "ppo gamma=0.9"]
    assert (list(table.iqm), list(table.seeds)) == ([8, 3.5, 2.5], [2, 2, 4])
    assert list(table.beats_best[1:]) == [0, 0.25]


def test_equal_settings_on_the_same_seeds_are_never_pooled():
    assert [row["seeds"] for row in jaxrl.compare([results([1, 2]), results([3, 4])]).rows] == [
        2,
        2,
    ]


def test_tasks_are_normalised_before_they_are_pooled():
    runs = [results([10, 10]), results([0, 0], "dqn"), results([-900, -900], env="B")]
    runs += [results([-500, -500], "dqn", "B"), results([5, 5], "sac", "B")]
    rows = jaxrl.compare(runs, ranges={"B": (-1000, 0)}).rows[-2:]
    assert [(row["task"], row["method"]) for row in rows] == [
        ("all tasks", "ppo"),
        ("all tasks", "dqn"),
    ]
    assert [row["iqm"].mean for row in rows] == pytest.approx([0.55, 0.25])
    (line, _) = jaxrl.plot_profiles(runs, ranges={"B": (-1000, 0)}).axes[0].lines
    assert np.interp([0, 0.5, 1.01], *line.get_data()).tolist() == [1, 0.5, 0]


def test_a_failed_seed_is_counted_and_left_out():
    runs = [results([1, 3, np.nan], faults=[2]), results([np.nan], "dqn", faults=[0])]
    first, second = jaxrl.compare(runs).rows
    assert (first["mean"].mean, first["failed"], second["seeds"]) == (2, 1, 0)
    panel = jaxrl.plot(runs).axes[0]
    assert panel.lines[0].get_ydata()[-1] == 2 and "ppo: 1 failed" in panel.texts[0].get_text()


@pytest.mark.parametrize("smooth", [1, 3])
def test_curves_with_different_grids_and_gaps_share_a_band(smooth):
    coarse = results([60, 120], steps=(20, 40, 60))
    fine = results([180], steps=tuple(range(15, 61, 15)), first_seed=2)
    coarse.log[0]["episode_return"][0] = 20
    coarse.log[1]["episode_return"][1] = np.nan
    panel = jaxrl.plot([coarse, fine], smooth=smooth).axes[0]
    steps, mean = panel.lines[0].get_data()
    assert steps.tolist() == [20, 30, 40, 45, 60]
    np.testing.assert_allclose(mean, 2 * steps)
    top = panel.collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx(stats.ttest_1samp([60, 120, 180], 0).confidence_interval().high)


def test_a_notebook_can_show_a_figure():
    assert jaxrl.plot(results([1, 2]))._repr_png_().startswith(b"\x89PNG")


def test_names_stay_text(tmp_path):
    names = [r"$\oops$", "_mine", "<b>"]
    runs = {name: results([1, 2, 3], env=r"$\x$") for name in names}
    assert legend(jaxrl.plot(runs, iqm=True, out=tmp_path / "new" / "a.svg")) == names
    assert "<b>" not in (tmp_path / "new" / "a.svg").read_text()


def test_bad_requests_name_the_cause(tmp_path):
    run = results([1, 2])
    with pytest.raises(jaxrl.UsageError, match="did you mean 'episode_return'"):
        jaxrl.plot(run, "return")
    with pytest.raises(jaxrl.UsageError, match="kind of image"):
        jaxrl.plot(run, out=tmp_path / "a.doc")
    with pytest.raises(jaxrl.UsageError, match="holds no run"):
        jaxrl.compare(tmp_path)
    run.progress.stop = 5
    with pytest.raises(jaxrl.UsageError, match="resume it"):
        jaxrl.compare(run)
