import json
import os
import re
import subprocess
import sys

import pytest

import jaxrl
from jaxrl.cli import main, train_command
from tests.helpers import every_agent

QUICK = "--steps 1e3 --hidden 8 --num-envs 4 --rollout-length 4 --minibatches 2 --epochs 2"


@pytest.fixture
def jaxrl_command(capsys, monkeypatch):
    monkeypatch.setattr(train_command, "setup", lambda **_: None)  # This process is set up.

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
    summary = json.loads((tmp_path / "summary.json").read_text())
    expected = {"gamma": 0.5, "normalize_rewards": False, "activation": "elu", "hidden": [8]}
    expected["learning_rate"] = jaxrl.preset("ppo", "CartPole-v1")[0].settings()["learning_rate"]
    assert status == 0 and "1 seed, so no interval" in out
    assert {name: summary["settings"][name] for name in expected} == expected
    assert (summary["seeds"], summary["env_params"]["gravity"]) == ([4], 5)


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
        ("train", "AGENT, ENV"),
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
