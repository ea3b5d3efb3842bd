"""Trust region policy optimisation (Schulman et al. 2015)."""

from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl import blocks
from jaxrl.agents.a2c import A2C
from jaxrl.agents.bases import Samples, check_minibatches, minibatch_steps
from jaxrl.core import Metrics, TrainState, Trajectory, setting
from jaxrl.core.ranges import COUNT, NON_NEGATIVE, POSITIVE


class TRPO(A2C):
    """Trust region policy optimisation: a natural-gradient step under a bound on the KL."""

    num_envs: int = 4
    rollout_length: int = 256
    critic_rate_ratio: float = 1.0
    entropy_coef: float | None = 0.0
    normalize_advantages: bool = True
    form: Literal["bound", "penalty"] = setting("bound", "bound the KL, or penalise it in the loss")
    max_kl: float = setting(0.01, "bound on the mean KL(old‖new) of an update", POSITIVE)
    damping: float = setting(0.1, "added to the diagonal of the Fisher matrix", POSITIVE)
    cg_iterations: int = setting(10, "most iterations of conjugate gradients", COUNT)
    kl_coef: float = setting(3.0, "η, the weight of the KL in the penalty form", NON_NEGATIVE)
    epochs: int = setting(4, "passes over each rollout, of the critic or the penalty form", COUNT)
    minibatches: int = setting(8, "gradient steps in each pass", COUNT)

    # The critic's steps would move a shared trunk, and so the policy, past the bound.
    memory: ClassVar = "none"  # type: ignore[misc]
    memory_size: ClassVar = 0  # type: ignore[misc]
    share_torso: ClassVar = False  # type: ignore[misc]

    def validate(self) -> None:
        check_minibatches(self)
        if self.form == "penalty":
            self.check_batches("minibatches", self.minibatches)
        super().validate()

    def init_optimizer(self, params: Any) -> Any:
        return super().init_optimizer(
            {"critic": params["critic"]} if self.form == "bound" else params
        )

    def policy_terms(self, policy: Any, state: TrainState, batch: Samples) -> Metrics:
        old, _ = jax.lax.stop_gradient(self.distribution(state, None, batch.obs))
        ratio = jnp.exp(policy.log_prob(batch.action) - old.log_prob(batch.action))
        kl, coef = old.kl(policy), self.kl_coef if self.form == "penalty" else 0.0
        losses = blocks.kl_penalty_loss(ratio, batch.advantage, kl, coef=coef)
        return {"policy_loss": losses, "kl": kl}

    def loss(self, params: Any, state: TrainState, batch: Samples) -> tuple[Array, Metrics]:
        """What the optimiser descends: under a bound, that is the critic's loss alone."""
        if self.form == "penalty":
            return super().loss(params, state, batch)
        value_loss = self.critic_loss(params, state, batch)
        return self.value_coef * value_loss, {"value_loss": value_loss}

    def improve_actor(self, state: TrainState, batch: Samples) -> tuple[Any, Metrics]:
        """The longest natural step that lowers `actor_loss` and keeps the KL within the bound."""

        def policy(actor: Any) -> Any:
            moved = state.replace(params=state.params | {"actor": actor})
            return self.distribution(moved, None, batch.obs)[0]

        def loss(actor: Any) -> tuple[Array, Metrics]:
            return self.actor_loss(state.params | {"actor": actor}, state, batch)

        def acceptable(actor: Any) -> Array:
            after, metrics = blocks.mean_over_shards(loss(actor), state.axis_name)
            return (after < before["loss"]) & (metrics["kl"] <= max_kl)

        actor, max_kl = state.params["actor"], self.annealed(state, self.max_kl)
        grads, before = blocks.gradient(loss, actor, state.axis_name)
        step = blocks.natural_step(
            policy,
            actor,
            grads,
            max_kl=max_kl,
            damping=self.damping,
            iterations=self.cg_iterations,
            axis_name=state.axis_name,
        )
        actor, fraction = blocks.line_search(acceptable, actor, step, shrink=0.8, tries=15)
        return actor, loss(actor)[1] | {"step_fraction": fraction}

    def update(
        self, state: TrainState, trajectory: Trajectory, key: Array
    ) -> tuple[TrainState, Metrics]:
        batch = self.batch(state, trajectory)
        if self.form == "penalty":
            return minibatch_steps(self, state, batch, key)
        actor, actor_metrics = blocks.in_turns(
            lambda: self.improve_actor(state, batch),
            params=state.params["actor"],
            samples=len(batch.target),
        )
        state, metrics = minibatch_steps(self, state, batch, key, part="critic")
        return state.replace(params=state.params | {"actor": actor}), metrics | actor_metrics
