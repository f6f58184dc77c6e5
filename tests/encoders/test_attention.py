"""The GPU's padded attention, run on the CPU against the exact one."""

import pytest
import torch

from foldkin.encoders.attention import ExactAttention, PaddedAttention

LENGTHS = [13, 13, 9, 2]


@pytest.mark.parametrize("biased", [False, True])
def test_padding_changes_nothing(biased):
    generator = torch.Generator().manual_seed(0)
    qkv = torch.randn(sum(LENGTHS), 3, 2, 8, generator=generator)
    bias = torch.randn(2, 13, 13, generator=generator) if biased else None
    padded = PaddedAttention(LENGTHS, 0.5, bias, like=qkv)
    torch.testing.assert_close(padded(qkv), ExactAttention(LENGTHS, 0.5, bias)(qkv))


def test_an_overflow_stays_in_its_own_window():
    qkv = torch.ones(sum(LENGTHS), 3, 2, 8)
    qkv[:13] = qkv[-2:] = torch.nan
    assert PaddedAttention(LENGTHS, 0.5, None, like=qkv)(qkv)[13:-2].isfinite().all()
