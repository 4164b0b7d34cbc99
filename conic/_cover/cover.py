"""The answer to a covering problem."""

import copy
import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import sympy as sp

from conic._certificate.checking import verify
from conic._certificate.proof import Proof, prove
from conic._cover.as_json import cover_json
from conic._cover.closed_form import attention_in_symbols
from conic._cover.estimate import Estimate
from conic._cover.summary import overview
from conic._problem.latex import heads_latex
from conic._problem.question import Question
from conic._solver.count import Count
from conic._verify import Verification
from spectral import InputError, LagCurve
from spectral._numbers import MAX_LAG, read_integer
from spectral._support import Displayed, Note, given_or_new_axes, json_bytes, user_path, write_atomically

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from conic._solver.general.modes import Mode

_LISTED_LAGS = 4


@dataclass(frozen=True, eq=False, repr=False)
class Cover(Displayed):
    """The fewest rays whose cone holds a lag curve (Eq. 49). Made by `solve`.

    Each ray is what one head writes. The count is exact in any case. For a large process the proof, which holds the
    rays, is built on first use. Whatever needs it raises `spectral.InputError` if it is out of reach, as for a process
    of more than 16 modes. In the rare cases of docs/theory.md with no certificate for the upper bound, so do `rays`,
    `condition_number` and `attention_at`.

    Examples:
        >>> import conic
        >>> cover = conic.solve([0.7, -0.5])
        >>> cover.h_min, cover.rank, cover.pointed
        (2, 2, True)
        >>> cover.rays
        Matrix([
        [1,    1],
        [1, -5/7]])
    """

    h_min: int
    """The least number of heads."""
    h_modes: int | None
    """The count with separate heads for each magnitude (Table 1), for real simple modes, none 0, and all k >= 0."""
    rank: int
    """The dimension of the span of the lag points."""
    first_lag: int
    """The first lag that is covered: 0 or 1."""
    max_lag: int | None
    """The last lag that is covered, or None for all lags."""
    decided_by: Literal["lp", "exact"]
    """Whether the linear program found the witness, or exact arithmetic did. Either way it is checked exactly."""
    notes: tuple[Note, ...]
    """What was assumed in reading the input, and what would change the count. Each has a `severity`."""
    reason: str
    """Why the count holds, in words."""
    _question: Question
    _solution: Count
    _early_proof: Proof | None = None
    """The proof, if `solve` built it."""
    _estimate: Estimate | None = None
    """The heads that matter, for an inexact process or a given sample size."""

    @property
    def h_tolerance(self) -> int | None:
        """The fewest heads whose estimated loss is below `tolerance`. It is the count to cite for a fitted process.

        It is for lags 1 to `max_lag`, at most 32, and for lags 1 to 8 if all lags are covered. It is None for an exact
        process with no `sample_size`, and past the limits of `tradeoff`.
        """
        return self._estimate.heads if self._estimate else None

    @property
    def tolerance(self) -> float | None:
        """In nats a token: what a fit to `sample_size` tokens gains from noise, or else 1% of what attention gains."""
        return self._estimate.tolerance if self._estimate else None

    @property
    def pointed(self) -> bool:
        """Whether the closed cone of the lag points holds no line."""
        return self.h_min == self.rank

    @property
    def curve(self) -> LagCurve:
        """The lag curve whose points p_k are covered."""
        return self._question.curve

    @cached_property
    def modes(self) -> tuple["Mode", ...]:
        """The eigenvalues by falling modulus, each with its `value` and `multiplicity`; 0 if it does not count."""
        from conic._solver.general.modes import modes

        return tuple(modes(self._question, self.first_lag))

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
        """Return each head's attention weight at one lag (Eq. 47).

        Args:
            lag: A lag from `first_lag` to `max_lag`, and at most 10,000. For a sympy symbol, the result is a formula
                that holds at every such lag.

        Returns:
            The exact row A(k) >= 0, of shape (1, heads). Times `rays`, it is the lag point p_k.

        Raises:
            spectral.InputError: The lag is not covered, there are no rays, or the lag is a symbol and a mode is the
                root of an irreducible polynomial of a degree above 4.

        Examples:
            >>> import conic
            >>> cover = conic.solve([0.7, -0.5])
            >>> cover.attention_at(1)
            Matrix([[0, 7/10]])
            >>> cover.attention_at(3) * cover.rays == cover.curve.point(3)
            True
            >>> conic.solve([-0.5]).attention_at(sp.Symbol("k"))
            Matrix([[(-1/2)**k/2 + 1/(2*2**k), -(-1/2)**k/2 + 1/(2*2**k)]])
        """
        if isinstance(lag, sp.Expr) and lag.free_symbols:
            heads = self._proof.require_heads()
            return sp.ImmutableMatrix(attention_in_symbols(self._question, heads, self.first_lag, self.rank, lag))
        lag = read_integer(lag, "lag", 0, MAX_LAG)
        lags = self._solution.lags
        if lag not in lags:
            raise InputError(f"lag {lag} is not covered: this cover is for {lags}")
        weights = self._proof.require_heads().attention_after(lag - lags.first)
        return sp.ImmutableMatrix(weights.to_Matrix())

    def certificate(self) -> dict[str, Any]:
        """Return the proof as a JSON document, which `conic.verify` checks.

        Returns:
            A fresh copy of the document of docs/certificates.md. `certified` says whether it lacks a bound.

        Raises:
            spectral.InputError: The proof is out of reach.

        Examples:
            >>> import conic
            >>> conic.solve([0.7, -0.5]).certificate()["claim"]
            {'zeta': ['7/10', '-1/2'], 'first_lag': 0, 'max_lag': None, 'h_min': 2}
        """
        return copy.deepcopy(self._proof.certificate)

    def save_certificate(self, path: str | os.PathLike[str]) -> None:
        """Write the certificate to a JSON file.

        Args:
            path: The file. One that exists is replaced, and is left as it was if the write fails.

        Raises:
            spectral.InputError: The proof is out of reach, or the file cannot be written.

        Examples:
            >>> import conic, tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     conic.solve([0.7, -0.5]).save_certificate(f"{folder}/proof.json")
            ...     conic.verify(f"{folder}/proof.json").h_min
            2
        """
        write_atomically(user_path(path), json_bytes(self._proof.certificate))

    def verify(self) -> bool:
        """Check the certificate afresh, in exact arithmetic.

        Returns:
            Whether it proves both bounds.

        Raises:
            spectral.InputError: The proof is out of reach.

        Examples:
            >>> import conic
            >>> conic.solve([0.7, -0.5]).verify()
            True
        """
        return bool(verify(self._proof.certificate))

    def to_json(self) -> dict[str, Any]:
        """Return the object that `conic-hmin --json` prints.

        Returns:
            Plain lists, numbers and strings, as described in docs/counting.md. Rays and attention are among them only
            if the proof has been built.

        Examples:
            >>> import conic
            >>> answer = conic.solve([0.7, -0.5]).to_json()
            >>> answer["h_min"], answer["rays"]
            (2, [['1', '1'], ['1', '-5/7']])
        """
        return cover_json(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw what decides the count: the cone for real eigenvalues, and else the modes in the complex plane.

        Args:
            ax: The axes to draw into. By default, those of a new pyplot figure.

        Returns:
            The axes.

        Examples:
            >>> import conic
            >>> from matplotlib.figure import Figure
            >>> conic.solve([0.7, -0.5]).plot(Figure().add_subplot()).get_title()
            'The lag points in the cone'
        """
        from conic._cover.figure import cover_panels  # Loads matplotlib.

        axes = given_or_new_axes(ax)
        draw = cover_panels(self)[0]
        draw(axes)
        return axes

    def __repr__(self) -> str:
        names = ["h_min", "h_modes", "rank", "first_lag", "max_lag", "decided_by"]
        if self._estimate:
            names.insert(0, "h_tolerance")
        return f"Cover({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def _latex(self, printer: Any) -> str:
        """Return what `sympy.latex` gives: the rays, and the attention in closed form or else on the first lags."""
        rays, lags, lag, write = self.rays, self._solution.lags, sp.Symbol("k"), printer._print
        try:
            attention = [f"({write(lag)}) = {write(weight)}" for weight in self.attention_at(lag)]
        except InputError:
            by_head = zip(*map(self.attention_at, lags.head(_LISTED_LAGS)), strict=True)
            attention = [rf"({write(lag)}) = {', '.join(map(write, weights))}, \ldots" for weights in by_head]
        last = "" if lags.last is None else f", {lags.last}"
        return heads_latex(rays, attention, rf"{write(lag)} = {lags.first}, \ldots{last}", write)

    def _display(self) -> list[str]:
        return overview(self)

    @cached_property
    def _proof(self) -> Proof:
        return self._early_proof or prove(self._question, self._solution)

    @property
    def _built_proof(self) -> Proof | None:
        """The proof if it has been built, by `solve` or on first use. This never builds one."""
        return self._early_proof or vars(self).get("_proof")
