"""Values for a process's symbols."""

import numpy as np
import pytest
import sympy as sp

import spectral
from spectral import FactoredProcess, InputError, coin, from_hmm, mess3
from spectral._shared import independent_factors

p, q = sp.symbols("p q", positive=True)
CHAIN = [["1 - a", "a"], ["b", "1 - b"]]


def test_every_way_to_give_values_agrees_with_the_numbers():
    family = mess3(p, q)
    results = [
        family.subs({p: 0.1, q: 0.6}),
        family.subs([("p", "1/10"), (sp.Symbol("q"), np.float32(0.6))]),
        family.subs(zip([p, q], [0.1, 0.6], strict=True)),
        family.subs(p, 0.1).subs(q="0.6"),
        family.subs({q: 0.6}, p=1 - 0.9),
        family.subs(q="6p").subs(p=0.1),
    ]
    assert set(results) == {mess3("0.1", "0.6")}
    assert results[0].name == "mess3(p=p, q=q) at p=0.1, q=0.6"
    assert family.subs({p: q, q: p}).transition == mess3(q, p).transition


def test_the_start_and_the_normaliser_are_kept():
    started = from_hmm(CHAIN, start=["w", "1 - w"])
    assert started.subs(a=0.1, b=0.3, w=1) == from_hmm([[0.9, 0.1], [0.3, 0.7]], start=[1, 0])
    stationary = started.subs(a=0.1, b=0.3, w=0.75)
    assert (stationary.starts_stationary, stationary.notes) == (True, ())
    walk = spectral.tom_quantum("alpha", "beta").subs(alpha=1, beta=3)
    assert (walk, walk.generalised) == (spectral.tom_quantum(1, 3), True)


def test_factors_share_their_symbols():
    pair = FactoredProcess([mess3(zeta="a"), coin(), mess3(zeta="a*b")], "simplexity")
    assert pair.subs(a=0.5, b=-1) == FactoredProcess([mess3(zeta=0.5), coin(), mess3(zeta=-0.5)], "simplexity")
    chain = spectral.chain(coin("a"), [coin(1), coin(0)]).subs(a=0.25)
    assert independent_factors(chain).factors == (coin(0.25), coin(0.25))


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"c": 1}, "no symbol 'c'; its symbols are a, b"),
        ({"a": 1.5}, "at a=1.5 is no valid process.*negative"),
        ({"a": 0, "b": 0}, "not unique"),
        ({"a": float("nan")}, "a: .* finite"),
        ({"a": 0.1, sp.Symbol("a"): 0.2}, "twice"),
        ([0.1, 0.2], "give the values as in"),
    ],
)
def test_bad_values_are_refused(values, cause):
    with pytest.raises(InputError, match=cause):
        from_hmm(CHAIN).subs(values)


def test_a_pole_is_refused():
    with pytest.raises(InputError, match=r"no valid process.*finite"):
        coin("a/(a + b)").subs(a=0, b=0)


@pytest.mark.parametrize(
    "build", [lambda: spectral.rrxor(p), lambda: spectral.mr_name(p, q), lambda: spectral.noisy_cycle(4, p)]
)
@pytest.mark.slow
def test_projectors_in_symbols_where_a_coefficient_is_zero(build):
    process, k = build(), sp.Symbol("k", integer=True, nonnegative=True)
    values = {symbol: sp.Rational(1, 3 + n) for n, symbol in enumerate(sorted(process.free_symbols, key=str))}
    power = np.array(process.transition_power(k).subs(values | {k: 3}), dtype=complex)
    assert power == pytest.approx(np.linalg.matrix_power(process.subs(values).numeric().transition, 3))
    assert process.lag_curve().step.subs(values) == process.subs(values).lag_curve().step


def test_roots_beside_symbols_get_a_message_in_place_of_eigenvalues():
    with pytest.raises(InputError, match="a symbol of its own"):
        mess3("sqrt(2)*a").eigenvalues()
