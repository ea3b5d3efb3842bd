import json
import os
import re
import subprocess
import sys

import pytest

import jaxrl
from jaxrl.cli import flags, main
from tests.helpers import every_agent

QUICK = "--steps 1e3 --hidden 8 --num-envs 4 --rollout-length 4 --minibatches 2 --epochs 2"


@pytest.fixture
def jaxrl_command(capsys, monkeypatch):
    monkeypatch.setattr(flags, "setup", lambda **_: None)  # This process is set up.

    def run(line, *more):
        try:
            status = main([*line.split(), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_a_whole_process_trains_reports_and_fills_the_cache(tmp_path):
    command = f"train ppo CartPole-v1 {QUICK} --seeds 3 --out run"
    done = subprocess.run(
        [sys.executable, "-m", "jaxrl.cli", *command.split()],
        cwd=tmp_path,
        env={**os.environ, "XDG_CACHE_HOME": str(tmp_path), "JAX_COMPILATION_CACHE_DIR": ""},
        capture_output=True,
        text=True,
        check=True,
    )
    returns = json.loads((tmp_path / "run" / "summary.json").read_text())["returns"]
    assert re.search(r"100%  return [\d.]+  [\d,]+ steps/s", done.stderr)
    last = re.match(r"mean return ([\d.]+) \[.+, .+\] \(95%", done.stdout.splitlines()[-1])
    assert float(last[1]) == pytest.approx(sum(returns) / 3, abs=0.06)
    assert any((tmp_path / "jaxrl").iterdir())


def test_flags_go_on_top_of_the_preset(jaxrl_command, tmp_path):
    flags = (
        "--gamma=0.5 --no-normalize-rewards --activation elu --first-seed 4 --env-param gravity=5"
    )
    status, out, _ = jaxrl_command(f"train ppo CartPole-v1 {QUICK} {flags} --out", tmp_path)
    settings = jaxrl.load(tmp_path).settings
    expected = {"gamma": 0.5, "normalize_rewards": False, "activation": "elu", "hidden": [8]}
    expected["learning_rate"] = jaxrl.preset("ppo", "CartPole-v1")[0].settings()["learning_rate"]
    assert status == 0 and "1 seed, so no interval" in out
    assert {name: settings[name] for name in expected} == expected
    assert (settings["seeds"], settings["env_params"]["gravity"]) == ([4], 5)


def test_from_a_settings_file_to_a_figure_and_an_exported_policy(
    jaxrl_command, tmp_path, monkeypatch
):
    def run(line):
        status, out, err = jaxrl_command(line)
        assert status == 0, err
        return out

    monkeypatch.chdir(tmp_path)
    text = 'agent = "ppo"\nenv = "CartPole-v1"\ngamma = 0.9\nclip = 0.1\nminibatches = 3\n'
    (tmp_path / "a.toml").write_text(text)
    trained = run(f"train --config a.toml {QUICK} --gamma 0.8 --seeds 3 --out runs/a")
    settings = jaxrl.load("runs/a").settings
    assert (settings["gamma"], settings["clip"]) == (0.8, 0.1)
    for again in "train --config runs/a/settings.toml", "resume runs/a", "eval runs/a":
        assert run(again).splitlines()[-2:] == trained.splitlines()[-2:]
    assert "mean return 3.000" in run("eval runs/a --seed 2 --env-param max_steps_in_episode=3")
    swept = run(
        "sweep --config runs/a/settings.toml --vary clip log:0.2:0.3 --samples 2 --out runs/b"
    )
    assert run("resume runs/b") == swept == run("sweep --config runs/b/settings.toml")
    assert len(re.findall(r"ppo clip=0\.", run("compare runs"))) == 3
    assert "mine" in run("compare mine=runs/a runs/b")
    for line in (
        "plot runs --metric eval_return",
        "render runs/a --max-steps 2",
        "export runs/b --seed 1",
    ):
        assert (tmp_path / re.match(r"wrote ([^\s,;]+)", run(line))[1]).stat().st_size > 1000


@every_agent
def test_every_setting_that_text_can_give_is_a_flag_with_help(jaxrl_command, name):
    status, out, _ = jaxrl_command(f"train {name} --help")
    assert status == 0
    for setting in jaxrl.AGENTS[name].schema.values():
        if setting.name not in ("torso", "optimizer"):
            assert "--" + setting.name.replace("_", "-") in out
            assert "".join(setting.help.split()) in "".join(out.split())


@pytest.mark.parametrize(
    ("line", "words"),
    [("", "train list"), ("train -h", "--seeds"), ("list", "dqn ppo Pendulum-v1")],
)
def test_overviews(jaxrl_command, line, words):
    status, out, _ = jaxrl_command(line)
    assert status == 0 and set(words.split()) <= set(out.split())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("trian", "did you mean 'train'"),
        ("train", "the agent and the environment first"),
        ("train --config nowhere.toml", "cannot read nowhere.toml: No such file"),
        ("train ppo CartPole-v1 --checkpoint-every 5", "needs a run folder"),
        ("sweep ppo CartPole-v1", "give something to vary"),
        ("sweep ppo CartPole-v1 --vary gamma 0.9,0.99", "gamma must be a number"),
        ("sweep ppo CartPole-v1 --vary hidden 64x64", "widths such as 64,64"),
        ("sweep ppo CartPole-v1 --vary gamma 0.9:1 --samples 2", "uniform:LOW:HIGH"),
        ("resume nowhere", "no such folder"),
        ("eval nowhere", "no such folder"),
        ("compare nowhere", "no such folder"),
        ("plot nowhere --profiles --iqm", "--iqm is for curves"),
        ("train ppo", "give the environment"),
        ("train --seeds 2 ppo CartPole-v1", "the agent and the environment first"),
        ("train pop CartPole-v1", "did you mean 'ppo'"),
        ("train ppo cartpole", "did you mean 'CartPole-v1'"),
        ("train ppo CartPole-v1 --learning_rate=1", "did you mean '--learning-rate'"),
        (
            "train ppo CartPole-v1 --learning-rate -1e-3",
            "learning_rate must be a number in [0, inf)",
        ),
        ("train ppo CartPole-v1 --gamma 0,9", "--gamma: invalid number value: '0,9'"),
        ("train ppo CartPole-v1 --steps 1.5", "steps must be a whole number"),
        ("train ppo CartPole-v1 --seeds 0", "seeds must be a whole number"),
        ("train ppo CartPole-v1 --seeds 1 2", "unexpected argument '2'"),
        ("train ppo CartPole-v1 --activation rleu", "did you mean 'relu'"),
        ("train ppo CartPole-v1 --env-param gravty=1", "did you mean 'gravity'"),
        ("train ppo CartPole-v1 --env-param gravity", "NAME=VALUE"),
        ("train dqn Pendulum-v1", "agents that can: A2C, A3C, CACLA, DDPG, PPO"),
        ("train ppo CartPole-v1 --gsde", "needs continuous actions"),
        ("train td-q RandomWalk-finite --env-param state=3", "did you mean 'states'"),
        ("train dqn CartPole-v1 --steps 100", "warmup_steps"),
        ("train dqn CartPole-v1 --buffer-size 1e12", "GB"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(jaxrl_command, line, cause):
    status, out, err = jaxrl_command(line)
    assert (status, out) == (2, "") and len(err.splitlines()) == 1 and cause in err


def test_a_failed_run_is_one_line_too(jaxrl_command):
    status, _, err = jaxrl_command(f"train ppo CartPole-v1 {QUICK} --env-param gravity=inf")
    assert status == 1 and re.fullmatch(r"jaxrl: seed 0 failed: the environment .* step 4\n", err)


def test_the_overview_needs_no_jax():
    script = "import sys, jaxrl.cli; jaxrl.cli.main(['--help']); assert 'jax' not in sys.modules"
    assert "bench" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_bench_times_each_pair_of_seeds_and_environments(jaxrl_command):
    small = "bench td-q CartPole-v1 --hidden 8 --seconds 0.01 --num-envs 3"
    status, out, _ = jaxrl_command(f"{small} --seeds 1 2 --json")
    rows = [json.loads(line) for line in out.splitlines()]
    assert status == 0 and [(row["seeds"], row["num_envs"]) for row in rows] == [(1, 3), (2, 3)]
    assert all(row["steps_per_second"] > 0 and row["compile_seconds"] > 0 for row in rows)
    assert re.search(r"\n +1 +3 +[\d,]+ +[\d,]+ +[\d.]+\n", jaxrl_command(f"{small} --seeds 1")[1])
    huge = jaxrl_command("bench dqn CartPole-v1 --buffer-size 1e9 --seeds 999 --num-envs 3")
    assert huge[0] == 0 and "too large" in huge[1]
    assert "seeds must be a whole number" in jaxrl_command("bench --seeds 0")[2]
