"""Fused CPU loops for the work between matrix products. Numba brings its own compiler.

Arrays are (fits, rows, columns). bfloat16 travels as uint16, which `_read` and `_stored`
convert. Sums are split by fixed blocks of rows, so they do not depend on the thread count.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, prange, types
from numba.extending import intrinsic, overload

from eigendecode.training import optimizer

BLOCK = 50


def _can_cache() -> bool:
    """Not in a read-only install without a writable home, as in some containers."""
    try:
        njit(cache=True)(_can_cache)
    except RuntimeError:
        return False
    return True


_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "cache": _can_cache()}
_kernel = njit(parallel=True, **_OPTIONS)
_inner = njit(**_OPTIONS)
_adam, _sgd = _inner(optimizer.adam), _inner(optimizer.sgd)
_instructions: Any = intrinsic  # its first argument is Numba's, not the caller's
_I32 = ir.IntType(32)


@overload(optimizer.square_root)
def _square_root(value):  # type: ignore[no-untyped-def]  # Numba compares the signatures
    return lambda value: np.sqrt(value)


@_instructions
def _read(_: Any, value: Any) -> Any:
    def widen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if value != types.uint16:
            return arguments[0]
        bits = builder.shl(builder.zext(arguments[0], _I32), _I32(16))
        return builder.bitcast(bits, ir.FloatType())

    return (types.float32 if value == types.uint16 else value)(value), widen


@_instructions
def _stored(_: Any, value: Any, array: Any) -> Any:
    def narrow(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if array.dtype != types.uint16:
            return arguments[0]
        bits = builder.bitcast(arguments[0], _I32)
        odd = builder.and_(builder.lshr(bits, _I32(16)), _I32(1))
        nearest_even = builder.add(bits, builder.add(odd, _I32(0x7FFF)))
        return builder.trunc(builder.lshr(nearest_even, _I32(16)), ir.IntType(16))

    return array.dtype(types.float32 if array.dtype == types.uint16 else array.dtype, array), narrow


@_inner
def _block(job: int, n_rows: int) -> tuple[Any, Any, Any]:
    """The fit, first row and end row of a job."""
    fit, block = divmod(np.int64(job), -(-n_rows // BLOCK))
    return fit, block * BLOCK, min((block + 1) * BLOCK, n_rows)


@_inner
def _n_jobs(array: Any) -> int:
    return array.shape[0] * -(-array.shape[1] // BLOCK)


@_kernel
def drop(x: Any, table: Any, offsets: Any, out: Any) -> None:
    for job in prange(_n_jobs(x)):
        fit, first, end = _block(job, x.shape[1])
        for row in range(first, end):
            values, mask, result = x[fit, row], table[offsets[fit, row] :], out[fit, row]
            for c in range(len(values)):
                result[c] = _stored(_read(values[c]) * mask[c], result)


@_kernel
def sum_moments(z: Any, sums: Any) -> None:
    """Σz and Σz² of each job, added to `sums` (jobs, 2, columns)."""
    for job in prange(_n_jobs(z)):
        fit, first, end = _block(job, z.shape[1])
        total, squares = sums[job, 0], sums[job, 1]
        for row in range(first, end):
            values = z[fit, row]
            for c in range(len(values)):
                value = _read(values[c])
                total[c] += value
                squares[c] += value * value


@_kernel
def activate(z: Any, scales: Any, shifts: Any, table: Any, offsets: Any, out: Any) -> None:
    zero = table.dtype.type(0)
    for job in prange(_n_jobs(z)):
        fit, first, end = _block(job, z.shape[1])
        scale, shift = scales[fit], shifts[fit]
        for row in range(first, end):
            values, mask, result = z[fit, row], table[offsets[fit, row] :], out[fit, row]
            for c in range(len(values)):
                normed = _read(values[c]) * scale[c] + shift[c]
                result[c] = _stored((zero if normed < zero else normed) * mask[c], result)


@_kernel
def gate_gradient(
    gradient: Any, z: Any, scales: Any, shifts: Any, table: Any, offsets: Any, out: Any, sums: Any
) -> None:
    """The gradient g behind dropout and ReLU, with Σg and Σgz of each job."""
    zero = table.dtype.type(0)
    for job in prange(_n_jobs(z)):
        fit, first, end = _block(job, z.shape[1])
        scale, shift, total, products = scales[fit], shifts[fit], sums[job, 0], sums[job, 1]
        for row in range(first, end):
            values, mask = z[fit, row], table[offsets[fit, row] :]
            incoming, result = gradient[fit, row], out[fit, row]
            for c in range(len(values)):
                value, passed = _read(values[c]), _read(incoming[c]) * mask[c]
                gated = passed if value * scale[c] + shift[c] > zero else zero
                result[c] = _stored(gated, result)
                total[c] += gated
                products[c] += gated * value


@_kernel
def blend(gradient: Any, z: Any, scales: Any, slopes: Any, constants: Any) -> None:
    """gradient ← scale·gradient + slope·z + constant."""
    for job in prange(_n_jobs(z)):
        fit, first, end = _block(job, z.shape[1])
        scale, slope, constant = scales[fit], slopes[fit], constants[fit]
        for row in range(first, end):
            values, result = z[fit, row], gradient[fit, row]
            for c in range(len(values)):
                blended = scale[c] * _read(result[c]) + slope[c] * _read(values[c]) + constant[c]
                result[c] = _stored(blended, result)


@_kernel
def update(
    master: Any, working: Any, momentum: Any, square: Any, gradient: Any, decay: Any, controls: Any
) -> None:
    """`optimizer.adam` or, with no `square`, `optimizer.sgd`. `decay` is (fits, rows)."""
    n_fits, n_rows, _ = master.shape
    for job in prange(n_fits * n_rows):
        fit, row = divmod(np.int64(job), n_rows)
        w, m, g, a = master[fit, row], momentum[fit, row], gradient[fit, row], decay[fit, row]
        active, rate, first, second, epsilon = controls[fit, :5]
        if square is None:
            for c in range(len(w)):
                w[c], moved = _sgd(w[c], _read(m[c]), _read(g[c]), a, active, rate, first)
                m[c] = _stored(moved, m)
        else:
            v = square[fit, row]
            for c in range(len(w)):
                w[c], moved, v[c] = _adam(
                    w[c], _read(m[c]), v[c], _read(g[c]), a, rate, first, second, epsilon
                )
                m[c] = _stored(moved, m)
        if working is not None:
            rounded = working[fit, row]
            for c in range(len(w)):
                rounded[c] = _stored(w[c], rounded)
