"""The limits on quantised values that let a CPU without VNNI sum products in 16 bits, exactly.

x86 multiplies unsigned bytes by signed ones, and adds neighbouring products into a 16-bit lane.
Within each span of 32 inputs, the 16 whose index is 0 or 1 modulo 4 form one *group* and share a
lane, and the rest form another. If a group's activations and weights have Euclidean norms of at
most `ACTIVATION_NORM` and `WEIGHT_NORM`, Cauchy-Schwarz keeps their dot product within 16 bits.

numba does not notice an edit to this file: delete `__pycache__` after one.
"""

SPAN = 32
"""Inputs are padded to a multiple of this."""
OUTPUT_MULTIPLE = 16
ZERO_POINT = 128
"""Added to activations, which lie in -127..127, to make them unsigned."""

ACTIVATION_NORM = 180
WEIGHT_NORM = (2**15 - 1) // ACTIVATION_NORM
ROUNDING_NORM = 2
"""The most that rounding 16 values can add to their norm."""

WEIGHT_PAIR = 128
"""The largest sum of two neighbouring weights' magnitudes: 255 times this cannot saturate."""
