"""int8 projections for CPUs. Attention, norms and the residual stream stay in fp32.

Each projection's inputs are centred, smoothed, spread by a Hadamard transform and then rounded
with one scale a token; its weights get the matching changes, with one scale an output. The modules
here need numba, so nothing imports them until int8 is a candidate.
"""
