"""Solvers whose structure is learned, by DARTS (Liu, Simonyan and Yang 2019)."""

from collections.abc import Callable
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from asista_tf.unfolded.layers import RELAXATION, State, Unfolded
from asista_tf.unfolded.problem import Lasso

PRODUCTS = {"gradient": 2, "admm": 2, "matched": 2, "support": 3}  # With A or Aᵀ.
MATCHED_DAMPING = 0.93

type Slots = tuple[tuple[str, ...], tuple[str, ...]]


class Searchable(Unfolded):
    """Each layer has two slots, and each slot mixes its steps by the softmax of its `logits`.

    A hardened layer keeps the likeliest step of each slot, and pays for that one alone.
    """

    slots: ClassVar[Slots]
    safe_choice: ClassVar[tuple[int, int]]  # The hand-made algorithm that it contains.

    def __init__(self, depth: int, step_shape: tuple[int, ...], **kwargs: Any) -> None:
        super().__init__(depth, **kwargs)
        self.steps = self._table("steps", *step_shape)
        self.logits = self._table("logits", 2, max(map(len, self.slots)))
        self.hardened = self._table("hardened", trainable=False)

    def structure(self) -> tf.Tensor:
        """The weight of each step: [depth, slot, step]."""
        width = self.logits.shape[-1]
        logits = tf.where(tf.sequence_mask([*map(len, self.slots)]), self.logits.value, -1e9)
        # Ties, as before any training, go to the safe choice.
        leaning = logits + 1e-6 * tf.one_hot(self.safe_choice, width)
        chosen = tf.one_hot(tf.argmax(leaning, -1), width)
        return tf.where(self.hardened.value[:, None, None] > 0, chosen, tf.nn.softmax(logits))

    def harden(self, depth: int | None = None) -> None:
        """Fixes the structure of the first `depth` layers, by default of all."""
        self.hardened.assign(np.arange(self.depth) < (self.depth if depth is None else depth))

    def products(self) -> np.ndarray:
        is_used = self.structure().numpy() > 0
        costs = np.zeros(is_used.shape[1:], int)
        for slot, names in enumerate(self.slots):
            costs[slot, : len(names)] = [PRODUCTS.get(name, 0) for name in names]
        return (is_used * costs).sum((1, 2))

    def describe(self) -> str:
        """One line for each layer: its steps, with their weights where it is still a mixture."""
        lines = []
        for index, (weights, values) in enumerate(
            zip(self.structure().numpy(), self.steps.numpy(), strict=True)
        ):
            settings = self._settings(values)
            slots = [
                " + ".join(
                    (f"{weight:.2f} " if weight < 1 else "") + name + settings.get(name, "")
                    for name, weight in zip(names, slot, strict=False)
                    if weight > 0
                )
                for names, slot in zip(self.slots, weights, strict=True)
            ]
            lines.append(f"{index + 1:3}: {' → '.join(slots)}")
        return "\n".join([*lines, f"{self.products().sum()} matrix products in all"])

    def _settings(self, values: np.ndarray) -> dict[str, str]:
        raise NotImplementedError

    def _mix(self, layer: tf.Tensor, slot: int, training: bool, **known: Callable[[], Any]) -> Any:
        steps = [known[name] for name in self.slots[slot]]
        weights = tf.gather(self.structure(), layer)[slot, : len(steps)]

        def mixture() -> Any:
            return tf.nest.map_structure(
                lambda *parts: sum(weights[at] * part for at, part in enumerate(parts)),
                *(step() for step in steps),
            )

        if training:
            return mixture()
        is_single = tf.math.count_nonzero(weights) == 1
        chosen = tf.where(is_single, tf.argmax(weights, output_type=tf.int32), len(steps))
        return tf.switch_case(chosen, [*steps, mixture])


@keras.saving.register_keras_serializable("asista_tf")
class ASISTA(Searchable):
    """r = w_r1 f(x) + w_r2 g(x);   x' = w_x1 f(r) + w_x2 g(r)   (Nagahisa, slide 13).

    f is the gradient step and g the shrinkage, with one learned γ in each layer.
    """

    slots = (("gradient", "shrink"), ("gradient", "shrink"))
    safe_choice = (0, 1)

    def __init__(self, depth: int = 100, **kwargs: Any) -> None:
        super().__init__(depth, (), **kwargs)  # Steps are log γ‖A‖².

    def call(
        self,
        state: State,
        y: tf.Tensor,
        *,
        problem: Lasso,
        layer: tf.Tensor,
        training: bool = False,
    ) -> State:
        step = tf.exp(tf.gather(self.steps.value, layer)) / problem.lipschitz

        def mixed(slot: int, x: tf.Tensor) -> tf.Tensor:
            return self._mix(
                layer,
                slot,
                training,
                gradient=lambda: problem.gradient_step(x, y, step),
                shrink=lambda: problem.shrink(x, step),
            )

        return State(mixed(1, mixed(0, state.x)))

    def _settings(self, values: np.ndarray) -> dict[str, str]:
        return dict.fromkeys(self.slots[0], f"(γ={np.exp(values):.3g}/L)")


@keras.saving.register_keras_serializable("asista_tf")
class Searched(Searchable):
    """A richer search: stay or add momentum, then a gradient or an ADMM step, then shrink.

    With the slope u = λ ∂‖x‖₁ and the last move d:

    momentum:  x += β₁ Δx;   u += β₂ Δu;   push = β₃ d
    gradient:  r = f(x);   τ = γ
    ADMM:      d' = argmin_z (‖y − Az‖² + ρ‖z − x + u/ρ‖²) − x;   r = x + τ u + α d'
    shrink:    x' = S_λτ(r + push);   u' = (r + push − x') / τ

    The LASSO solution is a fixed point for all values of the weights.
    """

    slots: ClassVar[Slots] = (("stay", "momentum"), ("gradient", "admm"))
    safe_choice = (1, 1)

    def __init__(self, depth: int = 30, **kwargs: Any) -> None:
        super().__init__(depth, (7,), **kwargs)
        # An even mixture gets the good of all steps at the cost of all, and then rounds badly.
        leaning = tf.one_hot(self.safe_choice, self.logits.shape[-1]) * [[1], [4]]
        self.logits.assign(np.broadcast_to(leaning, self.logits.shape))

    def start(self, zero: tf.Tensor, y: tf.Tensor, problem: Lasso) -> State:
        ridge = problem.usual_ridge(y)
        return State(zero, (zero, zero, zero, zero, ridge, ridge))

    def call(
        self,
        state: State,
        y: tf.Tensor,
        *,
        problem: Lasso,
        layer: tf.Tensor,
        training: bool = False,
    ) -> State:
        slope, last_x, last_slope, last_move, usual_ridge, matched_ridge = state.memory
        gamma, rho, tau, alpha, *betas = _decode(tf.gather(self.steps.value, layer))
        x, u, push = self._mix(
            layer,
            0,
            training,
            stay=lambda: (state.x, slope, 0 * last_move),
            momentum=lambda: (
                state.x + betas[0] * (state.x - last_x),
                slope + betas[1] * (slope - last_slope),
                betas[2] * last_move,
            ),
        )

        def descend(correlation: tf.Tensor, step: tf.Tensor) -> tuple[tf.Tensor, ...]:
            return x + step * correlation, step, step * (correlation - u), matched_ridge

        def split(ridge: tf.Tensor, reach: Any, relaxation: Any) -> tuple[tf.Tensor, ...]:
            dual = u / ridge
            move = problem.ridge_step(x - dual, y, ridge) - dual
            return x + reach * dual + relaxation * move, reach / ridge, move

        def gradient() -> tuple[tf.Tensor, ...]:
            return descend(problem.correlate(x, y), gamma / problem.lipschitz + 0 * usual_ridge)

        def matched() -> tuple[tf.Tensor, ...]:
            ridge, share = problem.matched_ridge(state.x, matched_ridge)
            relaxation = MATCHED_DAMPING / share * alpha / RELAXATION
            return *split(rho * ridge, tau * (1 / share - 1), relaxation), ridge

        def support() -> tuple[tf.Tensor, ...]:
            correlation = problem.correlate(x, y)
            return descend(correlation, gamma * problem.support_step(x, correlation))

        mixed, step, move, matched_ridge = self._mix(
            layer,
            1,
            training,
            gradient=gradient,
            admm=lambda: (*split(rho * usual_ridge, tau, alpha), matched_ridge),
            matched=matched,
            support=support,
        )
        mixed += push
        shrunk = problem.shrink(mixed, step)
        return State(
            shrunk, ((mixed - shrunk) / step, state.x, slope, move, usual_ridge, matched_ridge)
        )

    def _settings(self, values: np.ndarray) -> dict[str, str]:
        gamma, rho, tau, alpha, *betas = map(float, _decode(values))
        return {
            "momentum": f"({', '.join(f'{beta:+.2f}' for beta in betas)})",
            "gradient": f"(γ={gamma:.3g}/L) → shrink",
            "support": f"(γ={gamma:.3g}γ₀) → shrink",
            "matched": f"(ρ={rho:.3g}ρₛ, α={alpha / RELAXATION:.3g}αₛ) → shrink(τ={tau:.3g}τₛ)",
            "admm": f"(ρ={rho:.3g}ρ₀, α={alpha:.3g}) → shrink(τ={tau:.3g}/ρ)",
        }


@keras.saving.register_keras_serializable("asista_tf")
class Wide(Searched):
    """`Searched` with two more steps to choose from, which both follow each row's support.

    matched:  ADMM with VAMP's ρ, τ and α for a support of that size
    support:  a gradient step whose γ is the exact line search's on the support
    """

    slots = (("stay", "momentum"), ("gradient", "admm", "matched", "support"))


def _decode(values: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """γL, ρ/ρ₀, τρ, α and the three β. Zeros stand for ISTA and for over-relaxed ADMM."""
    gamma, rho, tau, alpha, *betas = tf.unstack(values)
    return tf.exp(gamma), tf.exp(2 * rho), tf.exp(2 * tau), RELAXATION * tf.exp(alpha + tau), *betas
