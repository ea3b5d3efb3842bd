"""Building blocks: arrays in, arrays out. None needs an agent or an environment."""

from jaxrl.blocks.distributions import (
    Categorical,
    Distribution,
    Gaussian,
    MultiCategorical,
    Noise,
    SquashedGaussian,
    restrict,
    select,
)
from jaxrl.blocks.exploration import EpsilonGreedy, linear_schedule
from jaxrl.blocks.frames import Frames
from jaxrl.blocks.locality import in_turns, on_cpu
from jaxrl.blocks.losses import (
    cacla_loss,
    clipped_surrogate_loss,
    clipped_value_loss,
    deterministic_policy_loss,
    kl_penalty_loss,
    policy_gradient_loss,
    quantile_loss,
    saturation_loss,
    value_loss,
    weighted_scores,
)
from jaxrl.blocks.noise import (
    HeldKey,
    NoiseProcess,
    OrnsteinUhlenbeck,
    StateDependentNoise,
    adapt_std,
    perturb,
)
from jaxrl.blocks.normalization import Moments
from jaxrl.blocks.optimization import (
    adam,
    apply_gradient,
    clip_by_global_norm,
    gradient,
    hard_update,
    rmsprop,
    scale_part,
    soft_update,
    where,
)
from jaxrl.blocks.parallel import any_in_batch, mean_over_shards, sum_over_shards
from jaxrl.blocks.priorities import Priorities
from jaxrl.blocks.replay import Cursor, Replay, Transition
from jaxrl.blocks.returns import (
    gae,
    lambda_return,
    monte_carlo_return,
    n_step_return,
    n_step_reward,
    q_lambda,
    running_return,
    td_target,
)
from jaxrl.blocks.shuffle import permutations
from jaxrl.blocks.trust_region import line_search, natural_step

__all__ = [
    "Categorical",
    "Cursor",
    "Distribution",
    "EpsilonGreedy",
    "Frames",
    "Gaussian",
    "HeldKey",
    "Moments",
    "MultiCategorical",
    "Noise",
    "NoiseProcess",
    "OrnsteinUhlenbeck",
    "Priorities",
    "Replay",
    "SquashedGaussian",
    "StateDependentNoise",
    "Transition",
    "adam",
    "adapt_std",
    "any_in_batch",
    "apply_gradient",
    "cacla_loss",
    "clip_by_global_norm",
    "clipped_surrogate_loss",
    "clipped_value_loss",
    "deterministic_policy_loss",
    "gae",
    "gradient",
    "hard_update",
    "in_turns",
    "kl_penalty_loss",
    "lambda_return",
    "line_search",
    "linear_schedule",
    "mean_over_shards",
    "monte_carlo_return",
    "n_step_return",
    "n_step_reward",
    "natural_step",
    "on_cpu",
    "permutations",
    "perturb",
    "policy_gradient_loss",
    "q_lambda",
    "quantile_loss",
    "restrict",
    "rmsprop",
    "running_return",
    "saturation_loss",
    "scale_part",
    "select",
    "soft_update",
    "sum_over_shards",
    "td_target",
    "value_loss",
    "weighted_scores",
    "where",
]
