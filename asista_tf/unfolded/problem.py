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

    def gradient_step(self, x: tf.Tensor, y: tf.Tensor, step: float | tf.Tensor) -> tf.Tensor:
        """f(x) = x − γ Aᵀ(Ax − y)."""
        return x + step * self.operator.matvec(self.residual(x, y), adjoint=True)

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

    def objective(self, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        cost = self.lam * self.penalty.total(x, tf.ones_like(x))[:, None]
        return tf.reduce_sum(tf.square(self.residual(x, y)), 1) / 2 + cost[:, 0]
