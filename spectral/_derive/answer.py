"""How a derivation opens: what attention must compute, whatever changes that, and why."""

from spectral._prediction.losses import PredictorLosses, loss_warnings
from spectral._process.displays import rate_texts
from spectral._process.factored import FactoredProcess
from spectral._process.long_runs import mixture_note
from spectral._process.parameters import parameter_text
from spectral._process.process import Process
from spectral._support.notes import Note, warnings_among
from spectral._support.wording import listing

_ONLY_GENERIC = (
    "With symbols, the formulas hold for all but special values, such as those that make a denominator 0. Whether this "
    "sum predicts well is checked only for numbers."
)
_REASON = (
    "Why: the belief is the chance of each hidden state, given the tokens so far. With no tokens to go by it is pi, "
    "the long-run share of each state. One token {x} moves it by a vector g({x}), and that news fades as the state "
    "moves on by its transition matrix T. Attention can only add up one term for each token, so it treats them as "
    "separate evidence (Eq. 3), where Bayes' rule would combine them."
)
_FACTORS = "The factors are independent, so each has its own belief and its own part of the token."
_GENERALISED = "In a generalised process the belief is no set of chances, but it works in the same way."
_LONGEST_RATE = 60


def token_letter(process: FactoredProcess) -> str:
    """Return what the sentences call a token: x, unless that is a parameter."""
    taken = {symbol.name for symbol in process.free_symbols}
    return next((letter for letter in "xzyuv" if letter not in taken), "token")


def answer(process: Process, x: str) -> str:
    """Return what attention must compute for one factor, with `x` as the letter for a token."""
    curve, subject = process.lag_curve(), f"For {process.name}, attention"
    each = f"to the belief for each token {x} that lies k steps back"
    if not curve.start.cols:
        return f"{subject} has nothing to add to the belief: in the long run, one token says nothing of the state."
    if curve.eigenvalues is None:
        rates = ("" if process.free_symbols else "about ") + listing(rate_texts(curve.step), 6)
        return (
            f"{subject} must add g({x}) T^k {each}. As k grows this mixes {curve.step.rows} decay patterns. "
            f"Their eigenvalues, which multiply them at each step, are {rates}."
        )
    (rate,) = curve.eigenvalues
    if rate == 0:
        return f"{subject} must add g({x}) to the belief for the current token {x}, and nothing for earlier tokens."
    if rate == 1:
        return f"{subject} must add g({x}) to the belief for each token {x}, however far back it lies."
    exact = parameter_text(rate)
    if len(exact) > _LONGEST_RATE or (rate.is_Rational and rate.q > 10**12):
        value = f"about {float(rate):.6g}" if rate.is_number else "the formula under 'Lag curve' below"
        return f"{subject} must add zeta^k g({x}) {each}, where zeta is {value}."
    base = exact if exact.replace(".", "").isalnum() else f"({exact})"
    return f"{subject} must add {base}^k g({x}) {each}."


def caveats(process: Process, losses: PredictorLosses | None) -> list[Note]:
    """Return what a reader must know before relying on the answer."""
    found = [] if losses is None else loss_warnings(losses)
    found += warnings_among(process.notes)
    if remark := mixture_note(process):
        found.append(remark)
    return found


def reasons(process: FactoredProcess) -> list[str]:
    """Return the paragraphs that follow the answers of all the factors."""
    generic = [Note(_ONLY_GENERIC).labelled] if process.free_symbols else []
    reason = [_REASON.format(x=token_letter(process))]
    if process.factors[1:]:
        reason.append(_FACTORS)
    if any(factor.generalised for factor in process.factors):
        reason.append(_GENERALISED)
    return [*generic, " ".join(reason), "conic-hmin counts the heads that this takes. The derivation follows."]
