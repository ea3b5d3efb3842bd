import pytest
import tomli_w

import jaxrl
from jaxrl.envs import environment_names
from jaxrl.experiments.lanes import program_key
from jaxrl.experiments.schedule import Schedule
from jaxrl.experiments.storage.saved_settings import plain_settings
from tests.helpers import same

CLEAN = """agent = "ppo"
env = "CartPole-v1"
steps = 100000
learning_rate = 0.001
hidden = [32, 32]

[env_params]
gravity = 5.0
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **changes):
        path = tmp_path / "mes réglages" / "été 1.toml"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return jaxrl.read_settings(path, **changes)

    return read


@pytest.mark.parametrize(
    ("old", "new", "encoding"),
    [
        ("\n", "\r\n", "utf-8"),
        ("\n", "\r\n", "utf-8-sig"),
        ("100000", "1e5", "utf-8"),
        ("100000", "100_000  # réglé", "utf-8"),
        ("learning_rate = 0.001", "learning-rate=1E-3", "utf-8"),
        ("5.0\n", "5", "utf-8"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_run(read, old, new, encoding):
    def meaning(arguments):
        schedule = Schedule(arguments["steps"], 1, 1)
        return plain_settings(arguments["agent"], arguments["env"], schedule)

    assert repr(meaning(read(CLEAN.replace(old, new), encoding))) == repr(meaning(read(CLEAN)))


def test_changes_go_on_top_of_the_file_on_top_of_the_preset(read):
    preset, _ = jaxrl.preset("ppo", "CartPole-v1")
    arguments = read(CLEAN, learning_rate=0.5, env_params={"tau": 0.5}, first_seed=5, seeds=2)
    assert arguments["agent"] == preset.replace(learning_rate=0.5, hidden=(32, 32))
    assert (arguments["env"].params.gravity, arguments["env"].params.tau) == (5, 0.5)
    assert list(arguments["seeds"]) == [5, 6]
    assert read(CLEAN, preset=False)["agent"] == jaxrl.PPO(learning_rate=1e-3, hidden=(32, 32))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("learning_rate", "learning_rat", "did you mean 'learning_rate'"),
        ("steps", "step", "did you mean 'steps'"),
        ("gravity", "gravty", "did you mean 'gravity'"),
        ("0.001", "0,001", "not valid TOML.*line 4"),
        ("0.001", '"0.001"', "learning_rate must be a number"),
        ("[32, 32]", "[32, [32]]", "hidden must be"),
        ("steps", "learning-rate = 1\nsteps", "sets learning_rate twice"),
        ("learning_rate", "[settings]\nlearning_rate", r"remove the line \[settings\]"),
        ("steps", 'out = "runs\\new"\nsteps', "single quotes"),
        ('agent = "ppo"', "", "name no agent"),
        ('env = "CartPole-v1"', "", "name no environment"),
        ('env = "CartPole-v1"', "env.name = 3", "takes a name"),
    ],
)
def test_a_bad_file_names_the_cause(read, old, new, message):
    with pytest.raises(jaxrl.UsageError, match=message):
        read(CLEAN.replace(old, new))


def test_another_encoding_is_named(read):
    with pytest.raises(jaxrl.UsageError, match="save it as UTF-8"):
        read(CLEAN, "utf-16")


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        *((name, {}) for name in environment_names() if not name.startswith("MNIST")),
        ("DeepSea-bsuite", {"size": 5}),
        ("Breakout-MinAtar", {"use_minimal_action_set": False}),
        ("CartPole-v1", {"masspole": 0.3, "total_mass": 7}),
        ("RandomWalk-finite", {"states": 3, "time_limit": 9}),
    ],
    ids=str,
)
def test_a_named_environment_comes_back_from_its_settings(read, name, changes):
    env = jaxrl.make_env(name, changes)
    again = read(tomli_w.dumps(plain_settings(jaxrl.A3C(), env, Schedule(1, 1, 1))))
    assert again["agent"] == jaxrl.A3C()
    assert program_key(again["env"]) == program_key(env) and same(again["env"], env)
