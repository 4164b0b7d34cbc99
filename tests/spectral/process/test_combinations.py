"""Mixtures, chains and noisy channels, against their definitions word by word."""

import itertools
import math

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import spectral
from spectral import FactoredProcess, InputError, chain, coin, even_ones, from_hmm, joint, mess3, mixture, noisy
from spectral._input.process_names import read_process

chances = st.integers(1, 9).map(lambda tenths: sp.Rational(tenths, 10))
processes = st.one_of(
    st.builds(lambda p, q: mess3(p / 2, q), chances, chances),
    st.builds(spectral.tom_quantum, st.integers(0, 3), st.integers(1, 3)),
    st.builds(spectral.sns, chances, chances),
    st.builds(spectral.zero_one_random, chances),
    st.builds(lambda p, q, w: mixture([even_ones(p), coin(q)], [w, 1 - w]), chances, chances, chances),
    st.builds(lambda p, q: from_hmm([[p, 1 - p], [q, 1 - q]], start=[1, 0]), chances, chances),
)
few = settings(max_examples=20)


def word_of(process, data):
    return data.draw(st.lists(st.integers(0, process.token_count - 1), min_size=1, max_size=4))


@few
@given(processes)
def test_a_mixture_of_one_part_and_noise_0_change_nothing(process):
    assert mixture([process], [1]) == process == noisy(process, 0)


@few
@given(processes, processes, chances, st.data())
def test_a_mixture_averages_its_parts(first, second, weight, data):
    both = mixture([first, second], [weight, 1 - weight])
    word = word_of(both, data)
    apart = [part.word_probability(word) if max(word) < part.token_count else 0 for part in (first, second)]
    assert both.word_probability(word) == weight * apart[0] + (1 - weight) * apart[1]


@few
@given(processes, processes, st.data())
def test_a_chain_of_equal_variants_is_independent_factors(parent, child, data):
    both = chain(parent, [child] * parent.token_count)
    word, factors = word_of(both, data), FactoredProcess([parent, child], "simplexity")
    own, picked = factors.split(word)
    assert both.word_probability(word) == parent.word_probability(own) * child.word_probability(picked)
    assert both == joint(factors)


@few
@given(processes, chances, st.data())
def test_noise_replaces_each_token_independently(process, noise, data):
    heard, tokens = word_of(process, data)[:2], process.token_count
    expected = sum(
        process.word_probability(said)
        * math.prod(noise / tokens + (1 - noise) * int(a == b) for a, b in zip(said, heard, strict=True))
        for said in itertools.product(range(tokens), repeat=len(heard))
    )
    assert noisy(process, noise).word_probability(heard) == expected


def test_the_parent_picks_the_child_in_the_same_step():
    parent, variants = even_ones(), [coin("0.9"), coin("0.2")]
    for own, picked in itertools.product(itertools.product((0, 1), repeat=3), repeat=2):
        expected = math.prod(variants[x].word_probability([y]) for x, y in zip(own, picked, strict=True))
        word = 2 * np.array(own) + picked
        assert chain(parent, variants).word_probability(word) == parent.word_probability(own) * expected


def test_a_chain_of_stationary_parts_starts_in_its_own_long_run():
    both = chain(mixture([even_ones(), coin("0.9")], ["1/4", "3/4"]), [spectral.sns("0.1"), spectral.sns("0.8")])
    assert both.starts_stationary
    assert (sum(both.start[:4]), both.start * both.transition) == (sp.Rational(1, 4), both.start)


def test_the_long_run_of_several_classes_is_the_cesaro_limit():
    moves = [["1/4", "1/4", "1/2", 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]]
    assert from_hmm(moves, start=[1, 0, 0, 0]).stationary == sp.Matrix([[0, 1, 1, 1]]) / 3
    with pytest.raises(InputError, match="give a start"):
        from_hmm(moves)


@pytest.mark.parametrize(
    "name",
    [
        "tom_quantum(1, 1)",
        "post_quantum",
        "mixture([fanizza, even_ones], [1/4, 3/4])",
        "mixture([coin(0.9), sns])",
        "chain(even_ones, [sns(0.1), sns(0.8)])",
        "noisy(tom_quantum(1, 2), 0.2)",
    ],
)
def test_sampled_words_come_as_often_as_they_should(name):
    process, count = read_process(name), 40_000
    places = process.token_count ** np.arange(2, -1, -1)
    exact = [float(process.word_probability(word)) for word in itertools.product(range(process.token_count), repeat=3)]
    seen = np.bincount(process.sample(count, 5, seed=0)[:, 2:] @ places, minlength=len(exact))
    assert (np.abs(seen - count * np.array(exact)) <= 4.5 * np.sqrt(count * np.array(exact))).all()


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: mixture([]), "empty"),
        (lambda: mixture(coin()), "must be a list"),
        (lambda: mixture([coin(), coin()], [1]), "each of the 2 parts"),
        (lambda: mixture([coin(), coin()], [1, 3]), "sum to '4'"),
        (lambda: mixture([coin(), coin()], [2, -1]), "negative"),
        (lambda: mixture([spectral.rrxor()] * 13), "limit of 64"),
        (lambda: chain(coin(), [coin()]), "as many variants"),
        (lambda: chain(coin(), [coin(), even_ones()]), "must agree"),
        (lambda: chain(coin(), [even_ones(), from_hmm([[0, 1], [1, 0]], start=[1, 0])]), "different starts"),
        (lambda: noisy(coin(), 2), "not a probability"),
    ],
)
def test_a_refusal_names_its_cause(build, cause):
    with pytest.raises(InputError, match=cause):
        build()
