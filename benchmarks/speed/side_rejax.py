"""Rejax's side. The ways are "vmap", "pmap" with a device a core, and "one thread"."""

import os
import time

import flax.linen as nn
import jax
from speed.work import Work, serve

NAMES = {
    "rollout_length": "num_steps",
    "epochs": "num_epochs",
    "minibatches": "num_minibatches",
    **{name: name for name in ("num_envs", "batch_size", "buffer_size", "learning_rate")},
}


def use_cores(way, seeds):
    """Before JAX starts. Returns the transformation that batches a function of one seed."""
    if way == "one thread":
        os.environ["PJRT_NPROC"] = "1"
    if way != "pmap":
        return lambda function: jax.jit(jax.vmap(function, (0, None)) if seeds > 1 else function)
    jax.config.update("jax_num_cpu_devices", min(seeds, len(os.sched_getaffinity(0))))
    return lambda function: jax.pmap(jax.vmap(function, (0, None)), in_axes=(0, None))


def keys_for(way, seeds):
    keys = jax.random.split(jax.random.PRNGKey(0), seeds)
    if way == "pmap":
        return keys.reshape(jax.device_count(), -1, 2)
    return keys if seeds > 1 else keys[0]


def create(agent, env, /, **config):
    import gymnax.wrappers  # It starts the backend, so it comes after the devices are set.
    import rejax

    class Legacy(gymnax.wrappers.LegacyStepAPIWrapper):
        def __deepcopy__(self, memo):
            return self

    env, params = gymnax.make(env)
    return rejax.get_algo(agent).create(env=Legacy(env), env_params=params, **config)


def with_convolution(network):
    """`network` behind MinAtar's usual convolution, as a user of flax would write it."""
    from rejax.networks import MLP, DiscretePolicy

    def convolve(obs):
        return nn.relu(nn.Conv(16, (3, 3), padding="VALID")(obs))

    class Features(MLP):
        @nn.compact
        def __call__(self, obs):
            return super().__call__(convolve(obs))

    class Policy(DiscretePolicy):
        def setup(self):
            self.features = Features(self.hidden_layer_sizes, self.activation)
            self.action_logits = nn.Dense(self.action_dim)

    class Critic(type(network)):
        @nn.compact
        def __call__(self, obs):
            return super().__call__(convolve(obs))

    names = vars(network).keys() & {"action_dim", "hidden_layer_sizes", "activation"}
    kind = Policy if isinstance(network, DiscretePolicy) else Critic
    return kind(**{name: getattr(network, name) for name in names})


def same_work(work: Work):
    settings = work.settings
    config = {NAMES[name]: value for name, value in settings.items() if name in NAMES}
    if "buffer_size" in settings:
        del config["num_steps"]
        config["fill_buffer"] = -1
    config |= {
        "ppo": {"max_grad_norm": 0.5},
        "dqn": {"ddqn": False, "target_update_freq": 500, "polyak": 0.0},
    }.get(work.agent, {})
    algorithm = create(work.agent, work.env, **config)
    for name in vars(algorithm).keys() & {"actor", "critic", "agent"}:
        network = getattr(algorithm, name).clone(hidden_layer_sizes=tuple(settings["hidden"]))
        if work.agent != "pqn":  # Its activation is fixed, and holds the LayerNorm.
            network = network.clone(activation=getattr(nn, settings["activation"]))
        if settings.get("convolve"):
            network = with_convolution(network)
        algorithm = algorithm.replace(**{name: network})
    return algorithm


def prepare(work: Work):
    batch = use_cores(work.way, work.seeds)
    algorithm, keys = same_work(work), keys_for(work.way, work.seeds)
    each = algorithm.policy_delay if work.agent == "td3" else 1

    @batch
    def train(key, iterations):
        """The loop of `algorithm.train`, with a length that needs no new compile."""
        state = jax.lax.fori_loop(
            0, iterations, lambda _, ts: algorithm.train_iteration(ts), algorithm.init_state(key)
        )
        # The parameters are returned so that XLA cannot drop the work.
        nets = [getattr(state, n) for n in ("q_ts", "critic_ts", "actor_ts") if hasattr(state, n)]
        return state.global_step, nets[0].step, [net.params for net in nets]

    def timed(iterations):
        began = time.perf_counter()
        steps, gradient_steps, _ = jax.block_until_ready(train(keys, iterations))
        return time.perf_counter() - began, int(steps.min()), int(gradient_steps.min())

    def run(rollouts):
        starting = min(timed(0)[0], timed(0)[0])  # Neither side is timed on initialising.
        seconds, *counts = timed(-(-rollouts // each))
        return max(seconds - starting, 1e-4), *counts

    return run


if __name__ == "__main__":
    serve(prepare, "rejax", "jax", "gymnax")
