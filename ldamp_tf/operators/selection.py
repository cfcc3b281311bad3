"""An operator that heeds only some of its equations, and other ones for each image of a batch."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from ldamp_tf.core.tracing import traced_when_busy
from ldamp_tf.linalg.batches import as_float, energy, mean
from ldamp_tf.linalg.chebyshev import chebyshev
from ldamp_tf.linalg.conjugate_gradient import conjugate_gradient
from ldamp_tf.operators.base import Composite, Operator

STEPS, TOLERANCE, ROUNDING = 8, 0.02, 3e-5


class Selection(Composite):
    """Π A. Π zeroes the equations that are not `kept` [B, m], and takes out their fit by `trends`.

    `trends` [K, m] are shapes that y may hold in any amount, where `active` [B, K] says so.
    `excess` [B, m] is each equation's noise variance beyond the usual, in units of the usual.
    """

    def __init__(
        self,
        whole: Operator,
        kept: tf.Tensor,
        trends: tf.Tensor,
        active: tf.Tensor,
        excess: tf.Tensor,
    ) -> None:
        gram = (
            tf.einsum("im,bm,jm->bij", trends, kept, trends) * active[:, None] * active[..., None]
        )
        padding = 1e-6 * tf.linalg.diag_part(gram) + 1 - active + 1e-20
        inverse = tf.linalg.inv(gram + tf.linalg.diag(padding)) * active[:, None]
        arrays = {"kept": kept, "trends": trends, "active": active, "excess": excess}
        arrays["inverse"] = inverse
        super().__init__(whole.layout, whole.y_shape, arrays, whole.is_complex, [whole])
        self.kept_share = mean(kept) - tf.reduce_sum(active, 1) / as_float(self.equations)

    @property
    def cameras(self) -> Sequence[Any]:
        return self.parts[0].cameras

    def withholdable(self) -> tf.Tensor:
        return self.parts[0].withholdable()

    def select(self, y: tf.Tensor) -> tf.Tensor:
        return self.arrays["kept"] * self.detrend(y)

    def detrend(self, y: tf.Tensor) -> tf.Tensor:
        kept, trends, inverse = (self.arrays[name] for name in ("kept", "trends", "inverse"))
        amounts = tf.linalg.matvec(inverse, tf.matmul(kept * y, trends, transpose_b=True))
        return y - amounts @ trends

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        return self.select(self.parts[0].measure(images))

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        return self.parts[0].back_project(self.select(y))

    @traced_when_busy
    def invert_gram(self, y: tf.Tensor, ridge: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        solve = self._in_steps if self.parts[0].is_solved_in_steps else self._by_whole
        return solve(self.select(y), ridge + 0 * y[:, :1])

    def _in_steps(self, y: tf.Tensor, ridge: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The whole's own iteration. Fewer rows, scaled so, stay within its spectrum."""
        whole, excess = self.parts[0], ridge * self.arrays["excess"]
        scales = tf.math.rsqrt(1 + excess / (tf.reduce_max(whole.spectrum.eigenvalues) + ridge))

        def gram(dual: tf.Tensor) -> tf.Tensor:
            return (
                scales * self._gram(scales * dual) + (scales**2 * (ridge + excess) - ridge) * dual
            )

        dual, gains = chebyshev(gram, whole.spectrum, scales * y, ridge, whole.most_solver_steps)
        return self.select(scales * dual), gains

    def _by_whole(self, y: tf.Tensor, ridge: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """f(AAᵀ)(y − c), with the c that minimises ⟨y − c, f(AAᵀ)(y − c)⟩ + Σ c² / (ridge excess).

        What Π removes, c may hold at no cost. So only the whole operator's solver is needed.
        """
        whole = self.parts[0]
        dual, gains = whole.invert_gram(y, ridge)
        usual = tf.reduce_sum(gains * whole.spectrum.counts, 1, True) / as_float(self.equations)
        # In these units, the system is the identity wherever the spectrum is flat.
        stiffness = 1 / (1 + ridge * usual * self.arrays["excess"])
        reach = tf.sqrt(1 - stiffness)

        def spread(amounts: tf.Tensor) -> tf.Tensor:
            free, costly = tf.split(amounts, 2, 1)
            return free - self.select(free - reach * costly)

        def gather(dual: tf.Tensor) -> tf.Tensor:
            selected = self.select(dual)
            return tf.concat([dual - selected, reach * selected], 1) / usual

        def multiply(amounts: tf.Tensor) -> tf.Tensor:
            costs = amounts * tf.concat([0 * stiffness, stiffness], 1)
            return gather(whole.invert_gram(spread(amounts), ridge)[0]) + costs

        # The system is singular, so steps must stop before rounding is all that is left.
        target = gather(dual)
        rounding = ROUNDING**2 * tf.math.divide_no_nan(energy(dual / usual), energy(target))
        tolerance = tf.stop_gradient(tf.sqrt(TOLERANCE**2 + rounding))
        amounts, _ = conjugate_gradient(multiply, target, STEPS, tolerance)
        return dual - whole.invert_gram(spread(amounts), ridge)[0], gains

    def least_squares(self, y: tf.Tensor, ridge: tf.Tensor) -> tf.Tensor:
        return self.parts[0].back_project(self.invert_gram(y, ridge)[0])


def leaving_out(operator: Operator, rows: tf.Tensor) -> Selection:
    """The operator, or a selection from one, without the equations where `rows` [B, m] is 1."""
    none = 0 * rows
    own = {"kept": 1 + none, "trends": none[:1], "active": none[:, :1], "excess": none}
    if own.keys() <= operator.arrays.keys():
        own, operator = {name: operator.arrays[name] for name in own}, operator.parts[0]
    return Selection(operator, **own | {"kept": own["kept"] * (1 - rows)})
