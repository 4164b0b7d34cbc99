import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectral import Tokens
from spectral._shared import count_pairs, distinct_and_pooled, find_positions, read_tokens

SEQUENCES = st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=12), min_size=1, max_size=8)


@given(SEQUENCES, st.integers(1, 5), st.integers(1, 6), st.integers(1, 20))
def test_the_counts_are_those_of_a_plain_loop(sequences, steps, blocks, piece):
    places = [(sequence, place) for sequence in sequences for place in range(len(sequence))]
    blocks = min(blocks, len(places))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("spectral._tokens.store.PIECE", piece)
        data = read_tokens(Tokens([[], *sequences], keep=list("abc")))
    counted = list(count_pairs(data, steps, blocks))

    assert len(counted) == blocks
    index = data.names.index
    for block, (tokens, pairs) in enumerate(counted):
        expected_tokens, expected_pairs = np.zeros_like(tokens), np.zeros_like(pairs)
        for sequence, place in places[block * len(places) // blocks : (block + 1) * len(places) // blocks]:
            expected_tokens[index(sequence[place])] += 1
            for k in range(1, min(steps, place) + 1):
                expected_pairs[k - 1, index(sequence[place - k]), index(sequence[place])] += 1
        assert (tokens == expected_tokens).all()
        assert (pairs == expected_pairs).all()


def test_with_positions_the_pairs_are_the_whitened_products_of_each_tokens_departure_from_its_position():
    random = np.random.default_rng(0)
    rows = (random.random((300, 7, 1)) > random.dirichlet([3, 3, 3], 7).cumsum(axis=1)[:, :-1]).sum(axis=2)
    rows[random.random(rows.shape) < 0.1] = -1
    rows[:, 0] = rows[:, 0].clip(0)
    data, positions = find_positions(distinct_and_pooled(read_tokens(rows)))
    assert data.tokens == (rows >= 0).sum()
    pairs = sum(pairs for _, pairs in count_pairs(data, 2, 4, positions))

    is_token = (rows >= 0)[..., None]
    codes = (rows[..., None] == np.array(data.names, int)).astype(float)
    overall = codes.sum(axis=(0, 1)) / is_token.sum()
    departures = (codes - codes.sum(axis=0) / is_token.sum(axis=0)) * is_token / np.sqrt(overall)
    sizes, axes = np.linalg.eigh(np.einsum("nta,ntb->ab", departures, departures) / is_token.sum())
    white = departures @ (axes[:, 1:] / np.sqrt(sizes[1:])) @ axes[:, 1:].T * np.sqrt(overall)
    for k in (1, 2):
        whole = (is_token[:, :-k] & is_token[:, k:]) * (
            np.cumsum(~is_token, axis=1)[:, k:] == np.cumsum(~is_token, axis=1)[:, :-k]
        )
        expected = np.einsum("nta,ntb->ab", white[:, :-k] * whole, white[:, k:]) + whole.sum() * np.outer(
            overall, overall
        )
        assert pairs[k - 1] == pytest.approx(expected)
