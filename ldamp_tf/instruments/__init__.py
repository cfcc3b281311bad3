"""From a lab's plain arrays to (y, operator)."""

from ldamp_tf.instruments.instrument import Instrument

__all__ = ["Instrument"]
