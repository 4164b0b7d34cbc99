"""The answer to a covering problem."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import sympy as sp

from conic._certificate import Certified, Proof, prove
from conic._cover.closed_form import attention_in_symbols
from conic._cover.estimate import Estimate
from conic._cover.explanation import attention_table, eigenvalue_lines, explanation, rays_table
from conic._cover.losses import Dependence, assess_predictors
from conic._problem.heads import Heads, heads_latex
from conic._problem.spectrum import Mode
from conic._solver.count import Count
from conic._verify import Verification
from spectral import InputError, PredictorLosses
from spectral._shared import MAX_LAG, exact_rows, exact_text, read_integer
from spectral._support import Block, Document, Note, counted, given_or_new_axes, warnings_among

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LATEX_LAGS = 4
_JSON_LAGS = 10
_PREDICTORS = (
    "H_min counts the heads of the linear update, which adds up the tokens' separate effects. The best linear "
    "predictor weighs each lag freely. The losses are over contexts of 0 to 9 tokens."
)
_MINOR_NOTES = {"beyond_mess3", "conditioning", "no_predictors"}
"""The kinds of notes that cast no doubt on the count, and so stand among the details."""


@dataclass(frozen=True, eq=False, repr=False)
class Cover(Certified):
    """The fewest rays whose cone holds a lag curve (Eq. 49). Made by `solve`.

    Each ray is what one head writes. The count is exact in any case. For a large process the proof, which holds the
    rays, is built on first use. Whatever needs it raises `spectral.InputError` if it is out of reach, as for a process
    of more than 16 modes. In the rare cases of docs/theory.md with no certificate for the upper bound, so do `rays`,
    `condition_number` and `attention_at`.
    """

    rank: int
    """The dimension of the span of the lag points."""
    first_lag: int
    """The first lag that is covered: 0 or 1."""
    decided_by: Literal["lp", "exact"]
    """Whether the linear program found the witness, or exact arithmetic did. Either way it is checked exactly."""
    notes: tuple[Note, ...]
    """What was assumed in reading the input, and what would change the count. Each has a `kind` and a `severity`."""
    _count: Count
    _dependences: list[Dependence]
    _early_proof: Proof | None = None
    """The proof, if `solve` built it. One that is built later is no part of the JSON, the text or the figure."""
    _estimate: Estimate | None = None
    """The heads that matter, for an inexact process or a given sample size."""

    @property
    def h_tolerance(self) -> int | None:
        """The fewest heads whose estimated loss is below `tolerance`. It is the count to cite for a fitted process.

        It is for lags 1 to `max_lag`, at most 32, and for lags 1 to 8 if all lags are covered. It is there for any
        process from a file, for inexact numbers and with a `sample_size`, and is None otherwise.
        """
        return self._estimate.heads if self._estimate else None

    @property
    def tolerance(self) -> float | None:
        """In nats a token: what a fit to `sample_size` tokens gains from noise, or else 1% of what attention gains."""
        return self._estimate.tolerance if self._estimate else None

    @property
    def h_modes(self) -> int | None:
        """The count with separate heads for each modulus (Table 1), for real simple modes, none 0, and all k >= 0."""
        return self._count.h_modes

    @property
    def pointed(self) -> bool:
        """Whether the closed cone of the lag points holds no line."""
        return self.h_min == self.rank

    @cached_property
    def modes(self) -> tuple[Mode, ...]:
        """The eigenvalues by falling modulus, each with its `value` and `multiplicity`; 0 if it does not count."""
        return (*self._count.modes, *self._count.silent_modes)

    @property
    def reason(self) -> str:
        """Why the count holds, in one paragraph."""
        return explanation(self._count)

    @cached_property
    def rays(self) -> sp.ImmutableMatrix:
        """B (Eq. 44): a row for each head and a column for each coordinate of `curve`. Rays are not unique."""
        return sp.ImmutableMatrix(self._proof.require_heads().rays.to_Matrix())

    @property
    def condition_number(self) -> sp.Float | None:
        """That of the rays at unit length, without repeated columns. None if above 1e12 and too costly to compute."""
        return self._proof.condition_number

    @property
    def certified(self) -> Verification:
        """What the verifier found: `certified.lower` and `certified.upper`."""
        return self._proof.verification

    def attention_at(self, lag: int | sp.Expr) -> sp.ImmutableMatrix:
        """Return each head's weight at a covered `lag`: the exact row A(k) >= 0 with A(k) `rays` = p_k (Eq. 47).

        The lag is at most 10,000. For a sympy symbol the result is a formula, unless a mode is the root of an
        irreducible polynomial of a degree above 4.

        >>> import conic
        >>> conic.solve([-0.5]).attention_at(sp.Symbol("k"))
        Matrix([[(-1/2)**k/2 + 1/(2*2**k), -(-1/2)**k/2 + 1/(2*2**k)]])
        """
        if isinstance(lag, sp.Expr) and lag.free_symbols:
            heads = self._proof.require_heads()
            return sp.ImmutableMatrix(attention_in_symbols(self._count, heads, lag))
        lag = read_integer(lag, "lag", 0, MAX_LAG)
        lags = self._count.lags
        if lag not in lags:
            raise InputError(f"lag {lag} is not covered: this cover is for {lags}")
        weights = self._proof.require_heads().attention_after(lag - lags.first)
        return sp.ImmutableMatrix(weights.to_Matrix())

    def to_json(self) -> dict[str, Any]:
        """Return the object that `conic-hmin --json` prints. Exact numbers are strings such as "-5/7".

        - `h_min`, `h_modes`, `rank`, `pointed`, `decided_by`, `reason`, `first_lag`, `max_lag`: as the attributes
        - `zeta` or `process`, and `target`: what was counted. A complex eigenvalue is a pair of its parts
        - `notes`, `warnings`: what would change the count, and those of them that cast doubt on it
        - `certified`: `lower` and `upper`, for the proof that `solve` built, if any. The next two come with it
        - `rays`: a row a head, and a column for each eigenvalue as typed (two for a complex one), or for each
          factor's first independent lag updates G_0, G_1, ...
        - `attention`: a row for each of the first ten lags, and a column a head
        - `modes`: for processes, each eigenvalue's `real` and `imaginary` part, and `multiplicity` in the lag curve
        - `predictors`: for processes, the fields of `spectral.PredictorLosses`, or null if out of reach
        - `dependence`: for each process of dependent factors, the `h_min` and `predictors` of it (`dependent`) and of
          the joint process of `independent` factors, and `h_apart` for those factors given apart
        - `h_tolerance`, `tolerance`, `sample_size`: where there is an estimate. `--tradeoff` sets the first two
        - `estimate`: its own `heads`, `tolerance`, `first_lag` and `max_lag`, the `excess_kl` of 0 to `heads` heads,
          and the `reason` why H_min differs
        """
        spectrum, proof, (losses, doubts) = self._count.spectrum, self._early_proof, self._predictors
        notes = [*self.notes, *doubts]
        answer: dict[str, Any] = {
            "h_min": self.h_min,
            "h_modes": self.h_modes,
            "rank": self.rank,
            "pointed": self.pointed,
            "first_lag": self.first_lag,
            "max_lag": self.max_lag,
            "target": spectrum.target,
            "decided_by": self.decided_by,
            "certified": {
                "lower": proof is not None and proof.verification.lower,
                "upper": proof is not None and proof.verification.upper,
            },
            "reason": self.reason,
            "notes": [str(note) for note in notes],
            "warnings": [str(note) for note in warnings_among(notes)],
        }
        if spectrum.zeta is not None:
            answer = spectrum.claim() | answer
        else:
            answer["process"] = [factor.name for factor in spectrum.factors]
            answer["modes"] = [mode.to_json() for mode in self.modes]
            answer["predictors"] = losses and losses.to_json() | {"predicts_badly": losses.predicts_badly}
        if self._dependences:
            answer["dependence"] = [dependence.to_json() for dependence in self._dependences]
        if self._estimate:
            answer |= self._estimate.to_json(self._count)
        if self._early_heads:
            lags = self._count.lags.head(_JSON_LAGS)
            answer["rays"] = exact_rows(self._early_heads.rays)
            answer["attention"] = [[*map(exact_text, self.attention_at(lag))] for lag in lags]
        return answer

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Return `ax`, or new axes, with what decides the count: the cone for real eigenvalues, else the modes."""
        from conic._cover.figure import cover_panels  # Loads matplotlib.

        axes = given_or_new_axes(ax)
        draw = cover_panels(self._count, self._early_heads)[0]
        draw(axes)
        return axes

    def __repr__(self) -> str:
        names = ["h_min", "h_modes", "rank", "first_lag", "max_lag", "decided_by"]
        if self._estimate:
            names.insert(0, "h_tolerance")
        return f"Cover({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def _latex(self, printer: Any) -> str:
        """Return what `sympy.latex` gives: the rays, and the attention in closed form or else on the first lags."""
        rays, lags, lag, write = self.rays, self._count.lags, sp.Symbol("k"), printer._print
        try:
            attention = [f"({write(lag)}) = {write(weight)}" for weight in self.attention_at(lag)]
        except InputError:
            by_head = zip(*map(self.attention_at, lags.head(_LATEX_LAGS)), strict=True)
            attention = [rf"({write(lag)}) = {', '.join(map(write, weights))}, \ldots" for weights in by_head]
        last = "" if lags.last is None else f", {lags.last}"
        return heads_latex(rays, attention, rf"{write(lag)} = {lags.first}, \ldots{last}", write)

    def _document(self) -> Document:
        count, heads, (losses, doubts) = self._count, self._early_heads, self._predictors
        notes = sorted([*doubts, *self.notes], key=lambda note: note.severity != "warning")
        reason: list[Block] = [self.reason]
        details: list[Block] = [f"Decided by {'a linear program' if self.decided_by == 'lp' else 'exact arithmetic'}."]
        if self.h_modes:
            details.append(
                f"Per-mode count: {self.h_modes}. It takes that many if no head serves eigenvalues of different size."
            )
        if self._estimate:
            agreeing = self._estimate.answer() if self._estimate.heads == self.h_min else ""
            details += [agreeing, self._estimate.grounds()]
        if self.processes:
            details += eigenvalue_lines(count, self.modes)
        details += [losses.table(), _PREDICTORS] if losses else []
        details += [dependence.table() for dependence in self._dependences]
        details += [note for note in notes if note.kind in _MINOR_NOTES]
        if heads and self.h_min:
            (details if self._estimate else reason).append(attention_table(count, heads))
            details.append(rays_table(count, heads))
        return Document(self._answer(), [note for note in notes if note.kind not in _MINOR_NOTES], reason, details)

    def _answer(self) -> list[str]:
        """Return H_min, and any estimate of the heads that matter. The estimate comes first if it is the smaller."""
        count, estimate = self._count, self._estimate
        exact = f"H_min = {self.h_min} for {count.spectrum.name} on {count.lags}"
        proved = " Both bounds are certified." if self._early_proof and self._early_proof.verification else ""
        if estimate and self._opens_with_estimate:
            return [estimate.answer(), f"{exact}, if the numbers are exact.{proved} {estimate.comparison(count)}"]
        in_theory = f"{exact}: in theory, one layer needs {counted(self.h_min, 'attention head')}.{proved}"
        if estimate and estimate.heads > self.h_min:
            return [in_theory, f"{estimate.answer()} {estimate.comparison(count)}"]
        agreeing = f" The estimate agrees: {estimate.key} = {self.h_min}." if estimate else ""
        return [in_theory + agreeing]

    def _figure(self) -> "Figure":
        from conic._cover.figure import cover_figure  # Loads matplotlib.

        return cover_figure(self._count, self._early_heads, self.h_tolerance)

    @property
    def _opens_with_estimate(self) -> bool:
        return self.h_tolerance is not None and self.h_tolerance < self.h_min

    @cached_property
    def _predictors(self) -> tuple[PredictorLosses | None, list[Note]]:
        return assess_predictors(self.processes)

    @property
    def _early_heads(self) -> Heads | None:
        return self._early_proof.heads if self._early_proof else None

    @cached_property
    def _proof(self) -> Proof:
        return self._early_proof or prove(self._count)
