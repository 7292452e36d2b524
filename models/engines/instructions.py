"""For each kind of CPU, the instructions that add four byte products to each 32-bit lane."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, codegen, config
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

Value = Any  # an LLVM value
INT8, INT16, INT32 = (ir.IntType(bits) for bits in (8, 16, 32))


@dataclass(frozen=True)
class InstructionSet:
    name: str
    lanes: int  # outputs in a register
    rows: int  # reviews in a tile
    registers: int  # registers of outputs for each row of a tile
    # (builder, sums, unsigned inputs, signed weights) -> sums, all typed as 32-bit lanes.
    accumulate: Callable[[Any, Value, Value, Value], Value]
    # If set, a lane holds two 16-bit sums, which `widen` adds up after this many inputs.
    narrow_run: int = 0
    # States and weights share the bits of a narrow sum, and the error is least if both give some.
    state_scale: int = 127
    # Whether `accumulate` itself takes from each input the offset that makes it unsigned.
    centres_inputs: bool = False

    @property
    def panel(self) -> int:
        return self.lanes * self.registers


def widen(builder: Any, sums: Value) -> Value:
    halves = _as(builder, sums, INT16)
    return call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, halves, halves.type(1))


def prefetch(builder: Any, pointer: Value, level: int) -> None:
    """Ask for a line of memory in the first or second cache. A wild address does no harm."""
    for_reading, nearness, as_data = INT32(0), INT32(4 - level), INT32(1)
    line = builder.bitcast(pointer, INT8.as_pointer())
    call(builder, "llvm.prefetch.p0", ir.VoidType(), line, for_reading, nearness, as_data)


def _avx2(builder: Any, sums: Value, inputs: Value, weights: Value) -> Value:
    # Widening after every product, as general libraries must, would halve the speed.
    halves = _as(builder, sums, INT16)
    operands = _as(builder, inputs, INT8), _as(builder, weights, INT8)
    pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", halves.type, *operands)
    added = builder.add(halves, pairs)
    # An empty barrier. Without it LLVM regroups the additions and runs out of registers.
    pinned = builder.asm(ir.FunctionType(added.type, [added.type]), "", "=x,0", [added], True)
    return builder.bitcast(pinned, sums.type)


def _vnni(builder: Any, sums: Value, inputs: Value, weights: Value) -> Value:
    name = f"llvm.x86.avx512.vpdpbusd.{32 * sums.type.count}"
    return call(builder, name, sums.type, sums, inputs, weights)


def _arm_dot(builder: Any, sums: Value, inputs: Value, weights: Value) -> Value:
    # Arm's instruction takes two signed operands, so the inputs lose their offset here.
    signed = builder.xor(_as(builder, inputs, INT8), ir.VectorType(INT8, 16)(-128))
    # As assembly, since LLVM knows of it only on the processors that it knows by name.
    binding.initialize_native_asmparser()
    operands = [sums, signed, _as(builder, weights, INT8)]
    signature = ir.FunctionType(sums.type, [operand.type for operand in operands])
    code = ".arch_extension dotprod\nsdot $0.4s, $2.16b, $3.16b"
    return builder.asm(signature, code, "=w,0,w,w", operands, False)


def _portable(builder: Any, sums: Value, inputs: Value, weights: Value) -> Value:
    wide = ir.VectorType(INT32, 4 * sums.type.count)
    products = builder.mul(
        builder.zext(_as(builder, inputs, INT8), wide),
        builder.sext(_as(builder, weights, INT8), wide),
    )
    # Neighbours are added twice over, a form that most CPUs have an instruction for.
    return builder.add(sums, _add_pairs(builder, _add_pairs(builder, products)))


def _add_pairs(builder: Any, values: Value) -> Value:
    count = values.type.count
    places = (ir.VectorType(INT32, count // 2)(list(range(first, count, 2))) for first in (0, 1))
    return builder.add(*(builder.shuffle_vector(values, values, picks) for picks in places))


def _as(builder: Any, lanes: Value, element: Any) -> Value:
    return builder.bitcast(lanes, ir.VectorType(element, lanes.type.count * 32 // element.width))


def call(builder: Any, name: str, result: Any, *operands: Value) -> Value:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


# By the CPU feature that each needs, the fastest first.
INSTRUCTION_SETS = {
    "avx512vnni": InstructionSet("avx512-vnni", 16, 6, 4, _vnni),
    "avxvnni": InstructionSet("avx-vnni", 8, 6, 2, _vnni),
    "avx2": InstructionSet("avx2", 8, 4, 2, _avx2, narrow_run=64, state_scale=90),
    "dotprod": InstructionSet("arm-dot", 4, 4, 4, _arm_dot, centres_inputs=True),
}
PORTABLE = InstructionSet("portable", 4, 4, 2, _portable)


def _best_for_target() -> InstructionSet:
    if (features := config.CPU_FEATURES) is None:
        features = codegen.get_host_cpu_features() + ",+dotprod" * __cpu_features__.get(
            "ASIMDDP", 0
        )
    features = features.split(",")
    usable = (found for feature, found in INSTRUCTION_SETS.items() if f"+{feature}" in features)
    return next(usable, PORTABLE)


NATIVE = _best_for_target()
