"""The LASSO problem, and the steps that all its solvers are made of."""

import dataclasses

import tensorflow as tf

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

    def residual(self, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        return y - self.operator.matvec(x)

    def gradient_step(self, x: tf.Tensor, y: tf.Tensor, step: float | tf.Tensor) -> tf.Tensor:
        """f(x) = x − γ Aᵀ(Ax − y)."""
        return x + step * self.operator.matvec(self.residual(x, y), adjoint=True)

    def shrink(self, x: tf.Tensor, step: float | tf.Tensor) -> tf.Tensor:
        """g(x) = S_λγ(x), soft thresholding."""
        threshold = self.lam * step
        if self.nonnegative:
            return tf.nn.relu(x - threshold)
        if self.pairs:
            kept = tf.nn.relu(1 - threshold / tf.maximum(self.sizes(x), 1e-30))
            return x * tf.repeat(kept, 2, axis=1)
        return x - tf.minimum(tf.maximum(x, -threshold), threshold)

    def ridge_step(self, x: tf.Tensor, y: tf.Tensor, ridge: tf.Tensor) -> tf.Tensor:
        """argmin ‖y − Az‖² + ρ‖z − x‖², less x."""
        return tf.reshape(self.operator.least_squares(self.residual(x, y), ridge), tf.shape(x))

    def usual_ridge(self, y: tf.Tensor) -> tf.Tensor:
        """A ρ for each row [B,1]: the denser the solution, the lower."""
        eigenvalues, counts = (tf.cast(part, y.dtype) for part in self.operator.spectrum)
        counts *= tf.cast(eigenvalues > 1e-6 * tf.reduce_max(eigenvalues), y.dtype)
        logs = tf.math.xlogy(counts, eigenvalues)
        typical = tf.exp(tf.reduce_sum(logs) / tf.reduce_sum(counts))
        largest = tf.reduce_max(self.sizes(self.operator.matvec(y, adjoint=True)), 1, keepdims=True)
        share = tf.clip_by_value(self.lam / tf.maximum(largest, 1e-30), 1e-6, 0.2)
        return tf.stop_gradient(RIDGE * typical * share**RIDGE_POWER)

    def sizes(self, x: tf.Tensor) -> tf.Tensor:
        if not self.pairs:
            return tf.abs(x)
        return tf.sqrt(tf.square(x[:, 0::2]) + tf.square(x[:, 1::2]) + 1e-36)

    def objective(self, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        return self._objective(x, self.residual(x, y))

    def gap(self, x: tf.Tensor, y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each row's duality gap relative to its objective, and Aᵀ(y − Ax).

        The dual point is the residual, shrunk until ‖Aᵀθ‖∞ ≤ λ.
        """
        residual = self.residual(x, y)
        correlation = self.operator.matvec(residual, adjoint=True)
        strongest = tf.reduce_max(self.pull(correlation), 1, keepdims=True)
        dual = residual * (self.lam / tf.maximum(strongest, self.lam))
        bound = tf.reduce_sum(dual * (y - dual / 2), 1)
        objective = self._objective(x, residual)
        gap = tf.math.divide_no_nan(objective - bound, objective)
        return tf.where(tf.reduce_any(y != 0, 1), gap, 0), correlation

    def pull(self, correlation: tf.Tensor) -> tf.Tensor:
        """How strongly each entry wants to leave zero; at the optimum, never more than λ."""
        return correlation if self.nonnegative else self.sizes(correlation)

    def _objective(self, x: tf.Tensor, residual: tf.Tensor) -> tf.Tensor:
        penalty = self.lam * tf.reduce_sum(self.sizes(x), 1, keepdims=True)
        return tf.reduce_sum(tf.square(residual), 1) / 2 + penalty[:, 0]
