"""Building blocks: arrays in, arrays out. None needs an agent or an environment."""

from jaxrl.blocks.distributions import Categorical, Distribution, Gaussian, Noise, select
from jaxrl.blocks.exploration import EpsilonGreedy, linear_schedule
from jaxrl.blocks.losses import (
    clipped_surrogate_loss,
    clipped_value_loss,
    quantile_loss,
    value_loss,
)
from jaxrl.blocks.normalization import Moments
from jaxrl.blocks.optimization import adam, clip_by_global_norm, gradient_step, soft_update, where
from jaxrl.blocks.parallel import mean_over_shards, shard_count
from jaxrl.blocks.priorities import Priorities
from jaxrl.blocks.replay import Cursor, Replay, Transition
from jaxrl.blocks.returns import gae, lambda_return, n_step_reward, running_return, td_target
from jaxrl.blocks.shuffle import permutations

__all__ = [
    "Categorical",
    "Cursor",
    "Distribution",
    "EpsilonGreedy",
    "Gaussian",
    "Moments",
    "Noise",
    "Priorities",
    "Replay",
    "Transition",
    "adam",
    "clip_by_global_norm",
    "clipped_surrogate_loss",
    "clipped_value_loss",
    "gae",
    "gradient_step",
    "lambda_return",
    "linear_schedule",
    "mean_over_shards",
    "n_step_reward",
    "permutations",
    "quantile_loss",
    "running_return",
    "select",
    "shard_count",
    "soft_update",
    "td_target",
    "value_loss",
    "where",
]
