"""The compiled attention against the textbook formula in float64."""

import os
import subprocess
import sys

import pytest
import torch

from foldkin.encoders.int8.attention import FusedAttention
from tests.encoders.samples import attention_case, textbook_attention

# Both sides of each edge of a tile, and a short window after a long one, whose leftovers it sees.
LENGTHS = [1023, 65, 64, 33, 31, 17, 9, 2, 1, 40]


@pytest.mark.parametrize("positions", [None, "rotations", "bias"])
@pytest.mark.parametrize("width", [6, 24, 128])
def test_it_follows_the_formula(width, positions):
    qkv, *case = attention_case(LENGTHS, width, positions)
    found = FusedAttention(*case)(qkv)
    # The series for 2^x is good to 4e-6, and values reach about 4.
    expected = textbook_attention(qkv, *case)
    torch.testing.assert_close(found, expected, atol=5e-5, rtol=0)


def test_huge_scores_do_not_overflow():
    qkv, *case = attention_case([50], 24, None, scale=1e6)
    found = FusedAttention(*case)(qkv)
    torch.testing.assert_close(found, textbook_attention(qkv, *case))


@pytest.mark.parametrize("part", range(3))
@pytest.mark.parametrize("damage", [torch.nan, torch.inf])
def test_an_overflow_shows_in_its_own_window_only(part, damage):
    qkv, *case = attention_case([40, 35, 3], 6, "rotations")
    qkv[40 + 4, part] = damage
    finite = FusedAttention(*case)(qkv).isfinite()
    assert [bool(window.all()) for window in finite.split([40, 35, 3])] == [True, False, True]


def test_the_kernels_need_no_particular_instructions(tmp_path):
    """numba's generic CPU has 128-bit registers, as Arm has, and gets the narrower tiles."""
    script = f"""
from foldkin.encoders.int8.lanes import LANES
from {__name__} import test_it_follows_the_formula as check
from tests.encoders.test_int8 import test_rows_are_spread_and_rounded_to_the_nearest_step as rows
assert LANES == 16
rows()
check(6, "rotations"), check(24, "bias")
"""
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    settings["PYTHONPATH"] = os.pathsep.join(sys.path)
    subprocess.run([sys.executable, "-c", script], env=os.environ | settings, check=True)
