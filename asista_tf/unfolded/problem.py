"""The LASSO problem, and the steps that all its solvers are made of."""

import dataclasses

import tensorflow as tf

from asista_tf.exact import tensors
from asista_tf.exact.penalty import Penalty

# ρ = RIDGE · (typical eigenvalue) · (λ / λ_max)^RIDGE_POWER suits ADMM on random matrices.
RIDGE = 5.0
RIDGE_POWER = 0.78


@dataclasses.dataclass(frozen=True, eq=False)
class Lasso:
    """Minimise ½‖y − Ax‖² + λ‖x‖₁ for each row of y.

    `lipschitz` is ‖A‖². With `pairs`, x is complex, as (real, imaginary) neighbours. ADMM steps
    also need the operator to have `least_squares` and `spectrum`.
    """

    operator: tf.linalg.LinearOperator
    lam: float | tf.Tensor  # One number, or [B,1].
    lipschitz: float | tf.Tensor = 1.0
    nonnegative: bool = False
    pairs: bool = False

    @property
    def penalty(self) -> Penalty:
        return Penalty(tensors, self.nonnegative, self.pairs)

    def residual(self, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        return y - self.operator.matvec(x)

    def correlate(self, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        return self.operator.matvec(self.residual(x, y), adjoint=True)

    def gradient_step(self, x: tf.Tensor, y: tf.Tensor, step: float | tf.Tensor) -> tf.Tensor:
        """f(x) = x − γ Aᵀ(Ax − y)."""
        return x + step * self.correlate(x, y)

    def shrink(self, x: tf.Tensor, step: float | tf.Tensor) -> tf.Tensor:
        """g(x) = S_λγ(x), soft thresholding."""
        return x - self.penalty.clipper(self.lam * step)(x)

    def ridge_step(self, x: tf.Tensor, y: tf.Tensor, ridge: tf.Tensor) -> tf.Tensor:
        """argmin ‖y − Az‖² + ρ‖z − x‖², less x."""
        return tf.reshape(self.operator.least_squares(self.residual(x, y), ridge), tf.shape(x))

    def usual_ridge(self, y: tf.Tensor) -> tf.Tensor:
        """A ρ for each row [B,1]: the denser the solution, the lower."""
        eigenvalues, counts = (tf.cast(part, y.dtype) for part in self.operator.spectrum)
        counts *= tf.cast(eigenvalues > 1e-6 * tf.reduce_max(eigenvalues), y.dtype)
        logs = tf.math.xlogy(counts, eigenvalues)
        typical = tf.exp(tf.reduce_sum(logs) / tf.reduce_sum(counts))
        largest = tf.reduce_max(
            self.penalty.sizes(self.operator.matvec(y, adjoint=True)), 1, keepdims=True
        )
        share = tf.clip_by_value(self.lam / tf.maximum(largest, 1e-30), 1e-6, 0.2)
        return tf.stop_gradient(RIDGE * typical * share**RIDGE_POWER)

    def matched_ridge(self, x: tf.Tensor, ridge: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """A better ρ, and ridge regression's degrees of freedom there for each entry; both [B,1].

        It is one Newton step towards as many degrees as x has entries other than zero.
        """
        eigenvalues, counts = (tf.cast(part, x.dtype) for part in self.operator.spectrum)

        def total(values: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(counts * values, 1, keepdims=True)

        entries = tf.reduce_sum(tf.abs(tf.sign(x)), 1, keepdims=True)
        kept = eigenvalues / (eigenvalues + ridge)
        newton = (total(kept) - entries) / (total(kept * (1 - kept)) + 1e-20)
        ridge *= tf.exp(tf.clip_by_value(newton, -1, 1) * tf.sign(entries))
        ridge = tf.maximum(ridge, 1e-6 * tf.reduce_max(eigenvalues))
        share = total(eigenvalues / (eigenvalues + ridge)) / self.operator.shape[1]
        return tf.stop_gradient(ridge), tf.stop_gradient(tf.clip_by_value(share, 1e-6, 0.9))

    def support_step(self, x: tf.Tensor, correlation: tf.Tensor) -> tf.Tensor:
        """The exact line search's γ [B,1], for the entries of x other than zero."""
        signs = tf.math.divide_no_nan(x, self.penalty.sizes(x))
        downhill = tf.abs(tf.sign(x)) * correlation - self.lam * signs
        length, curvature = (
            tf.reduce_sum(tf.square(part), 1, keepdims=True)
            for part in (downhill, self.operator.matvec(downhill))
        )
        step = tf.math.divide_no_nan(length, curvature)
        return tf.stop_gradient(tf.maximum(step, 1 / self.lipschitz))

    def objective(self, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        cost = self.lam * self.penalty.total(x, tf.ones_like(x))[:, None]
        return tf.reduce_sum(tf.square(self.residual(x, y)), 1) / 2 + cost[:, 0]
