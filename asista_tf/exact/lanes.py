"""A cache line of numbers as one value in Numba. LLVM maps it to the processor's own vectors.

Left to itself, LLVM vectorises only loops that are longer than most supports.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, register_model

BYTES = 64
intrinsic: Any = (
    numba.extending.intrinsic
)  # Its own type keeps the first argument, which callers omit.


def aligned(rows: int, columns: int, dtype: type) -> np.ndarray:
    """Zeros whose rows start on a cache line. They are an odd number apart, to share no set."""
    count = BYTES // np.dtype(dtype).itemsize
    width = (-(-columns // count) | 1) * count
    room: np.ndarray = np.zeros(rows * width + count, dtype)
    return room[-room.ctypes.data % BYTES // room.itemsize :][: rows * width].reshape(rows, width)


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, 8 * BYTES // dtype.bitwidth
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        one = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(one, kind.count))


def _address(context: Any, builder: Any, kind: Any, array: Any, *place: Any) -> Any:
    array = context.make_array(kind)(context, builder, array)
    first = cgutils.get_item_pointer(context, builder, kind, array, place)
    return builder.bitcast(first, context.get_value_type(Lanes(kind.dtype)).as_pointer())


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=1)

    return Lanes(array.dtype)(array, types.intp, types.intp), build


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, array, *values[:3]), align=1)

    return types.void(array, types.intp, types.intp, lanes), build


@intrinsic
def fused(_: Any, factor: Any, lanes: Any, term: Any) -> Any:
    """factor · lanes + term, where the first and the last may be plain numbers."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def spread(value: Any) -> Any:
            if isinstance(value.type, ir.VectorType):
                return value
            first = builder.insert_element(values[1].type(None), value, cgutils.int32_t(0))
            everywhere = ir.VectorType(cgutils.int32_t, lanes.count)(None)
            return builder.shuffle_vector(first, first, everywhere)

        product = builder.fmul(spread(values[0]), values[1], flags=["contract"])
        return builder.fadd(product, spread(values[2]), flags=["contract"])

    kinds = (kind if kind == lanes else lanes.dtype for kind in (factor, lanes, term))
    return lanes(*kinds), build


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        one, name = values[0].type.element, f"v{lanes.count}f{lanes.dtype.bitwidth}"
        kind = ir.FunctionType(one, [one, values[0].type])
        add = cgutils.get_or_insert_function(
            builder.module, kind, f"llvm.vector.reduce.fadd.{name}"
        )
        return builder.call(add, [one(-0.0), values[0]], fastmath=["reassoc"])

    return lanes.dtype(lanes), build
