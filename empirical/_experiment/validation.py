"""The results of `validate` and `run_study`."""

from collections.abc import Iterable
from typing import Any

from matplotlib.axes import Axes

from empirical._experiment.figures import draw_losses, draw_study
from empirical._experiment.outcome import Outcome, gain_table, study_table
from empirical._experiment.wording import verdict_document
from spectral._support import Displayed, Document, Table, counted, given_or_new_axes


class Validation(Outcome, Displayed):
    """Whether trained models bear out a prediction.

    Losses are in nats a token: KLs to the exact predictor, or on token data held-out cross-entropies.

    Attributes:
        name: The configuration's name within its folder.
        process: The name of the process, or of the token data.
        settings: The model and its training.
        prediction: What the theory said before training.
        verdict: "confirmed", "refuted" or "unresolved".
        reason: Why. It is a string, whose `kind` names the step of the rule that decided.
        remedy: What would settle "unresolved": more "seeds", more "steps", other "heads", more "data", or
            "nothing". For another verdict it is None.
        doubts: Grounds for doubting the verdict. Each is a string with a `kind`.
        tolerance: The smallest gain that matters.
        share: How much of attention's whole gain the predicted heads reach. It is None if attention gains nothing,
            or if no spare head was trained to show the whole.
        gains: What each head gains, with its 95% interval. These decide the verdict.
        head_counts: A row for each shape.
        runs: Every model of the first training.
        longer_runs: The models that were trained again for three times the steps, because a spare head paid.
        units: The units of the largest model's best seed. They decide nothing. It is None if all models diverged.
        folder: The run folder.
    """

    def table(self) -> Table:
        """Return the gains as a table, which exports to CSV, Markdown and LaTeX."""
        return gain_table([self])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the loss of each shape (Figure 7a) into the axes, or into a new pyplot figure, and return the axes."""
        axes = given_or_new_axes(ax)
        draw_losses(axes, self)
        return axes

    def __repr__(self) -> str:
        return f"<Validation of {counted(self.h_predicted, 'head')} on {self.process}: {self.verdict}>"

    def _document(self) -> Document:
        return verdict_document([self])


class Study(Displayed, list[Validation]):
    """A list of validations, one for each configuration of a study. `run_study` makes it."""

    def __init__(self, validations: Iterable[Validation] = (), name: str = "") -> None:
        # It takes what a list takes, since `dataclasses.asdict` and the like rebuild a list by calling its type.
        super().__init__(validations)
        self._name = name

    def to_json(self) -> dict[str, Any]:
        """Return the `study`'s name, its `preset`, and as `configurations` the JSON of each validation."""
        records = [validation.to_json() for validation in self]
        return {"study": self._name, "preset": self[0].settings.preset, "configurations": records}

    def table(self) -> Table:
        """Return a row for each process: the prediction, and for each kind of model the gains and the verdict."""
        return study_table(self)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each predicted head's trained gain against the theory's estimate, and return the axes."""
        axes = given_or_new_axes(ax)
        draw_study(axes, self)
        return axes

    def _document(self) -> Document:
        return verdict_document(self)
