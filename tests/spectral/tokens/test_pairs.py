import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectral._tokens import count_pairs, read_tokens

SEQUENCES = st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=12), min_size=1, max_size=8)


@given(SEQUENCES, st.integers(1, 5), st.integers(1, 6), st.integers(1, 20))
def test_the_counts_are_those_of_a_plain_loop(sequences, steps, blocks, piece):
    places = [(sequence, place) for sequence in sequences for place in range(len(sequence))]
    blocks = min(blocks, len(places))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("spectral._tokens.arrays.PIECE", piece)
        with read_tokens(sequences if len(max(sequences, key=len)) > 1 else [[], *sequences]) as data:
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
