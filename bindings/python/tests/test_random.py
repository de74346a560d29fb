"""Random numbers, against Philox in Python's integers and against their distributions."""

import numpy as np
import pytest
from support import needs

import wycl.tensor as xp

WORD = 2**32


def philox(counter, seed):
    state, key = [counter % WORD, counter // WORD, 0, 0], [seed % WORD, seed // WORD]
    for _ in range(10):
        high0, low0 = divmod(0xD2511F53 * state[0], WORD)
        high1, low1 = divmod(0xCD9E8D57 * state[2], WORD)
        state = [high1 ^ state[1] ^ key[0], low1, high0 ^ state[3] ^ key[1], low0]
        key = [(key[0] + 0x9E3779B9) % WORD, (key[1] + 0xBB67AE85) % WORD]
    return sum(word << (32 * place) for place, word in enumerate(state))


def test_the_oracle_gives_the_published_block():
    assert philox(0, 0) == 0x9B00DBD8_BC57AC4C_E169C58D_6627E8D5


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [(-5, 7, "int8"), (0, 2**64, "uint64"), (-(2**63), 2**62 + 12345, "int64"), (3, 4, "uint32")],
)
def test_integers_are_scaled_blocks(device, low, high, dtype):
    seed = 0x1234_5678_9ABC_DEF1
    generator = xp.random.Generator(seed)
    drawn = [
        generator.integers(low, high, count, dtype=dtype, device=device).tolist()
        for count in (7, 30)
    ]
    assert drawn[0] + drawn[1] == [low + (philox(i, seed) * (high - low) >> 128) for i in range(37)]


@pytest.mark.parametrize(("dtype", "digits"), [("float16", 11), ("float32", 24), ("float64", 53)])
def test_fractions_are_the_leading_bits(device, dtype, digits):
    needs(device, dtype)
    drawn = xp.random.Generator(5).uniform(size=20_001, dtype=dtype, device=device).tolist()
    for i in (0, 1, 2, 3, 19_999, 20_000):
        assert drawn[i] == (philox(i, 5) >> (128 - digits)) / 2**digits
    assert 0 <= min(drawn) < max(drawn) < 1


def test_normal_numbers_have_the_moments(device):
    drawn = xp.random.Generator(1).normal(3, 2, (400, 500), dtype="float32", device=device)
    z = (xp.asnumpy(drawn).astype("float64").ravel() - 3) / 2
    moments = [z.mean(), (z**2).mean(), (z**3).mean(), (z**4).mean(), (z[1:] * z[:-1]).mean()]
    np.testing.assert_allclose(moments, [0, 1, 0, 3, 0], atol=0.012, rtol=0.02)


def test_bad_arguments_draw_nothing(device):
    generator = xp.random.Generator(0)
    for error, call in [
        (ValueError, lambda: xp.random.Generator(-1)),
        (ValueError, lambda: generator.integers(3, 3, device=device)),
        (OverflowError, lambda: generator.integers(300, dtype="uint8", device=device)),
        (TypeError, lambda: generator.uniform(dtype="int32", device=device)),
        (ValueError, lambda: generator.normal(scale=-1, device=device)),
    ]:
        with pytest.raises(error):
            call()
    assert int(generator.integers(WORD, device=device)) == 0x9B00DBD8
