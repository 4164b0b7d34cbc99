"""Writing the report of analyses or of sweeps."""

import os
from collections.abc import Sequence
from pathlib import Path

from empirical._analysis.results import Analysis, analyses_document, analyses_json
from empirical._configuration.cores import using_cores
from empirical._experiment.validation import Validation
from empirical._report.folder import require_report_folder, write_document
from empirical._report.sweep_sections import sweep_document
from spectral import InputError
from spectral._support import user_path


def write_report(
    results: Analysis | Validation | Sequence[Analysis] | Sequence[Validation],
    folder: str | os.PathLike[str],
    *,
    threads: int | None = None,
) -> Path:
    """Write `report.html`, `measurements.json`, `figures/` and `tables/` into a folder, and return the page's path.

    For validations this first measures every trained model, and the best at the predicted head count in full.

    Args:
        results: One or more results of `analyze`, or one or more of `validate`.
        folder: Where to write. It is made if it is missing, and an earlier report in it is replaced.
        threads: The most cores to use. By default it is OMP_NUM_THREADS, or else all that the system grants.
    """
    items = list(results) if isinstance(results, Sequence) else [results]
    analyses = [item for item in items if isinstance(item, Analysis)]
    validations = [item for item in items if isinstance(item, Validation)]
    if not items or len(items) not in (len(analyses), len(validations)):
        raise InputError("a report is of one or more analyses, or of one or more validations")
    with using_cores(threads):
        if analyses:
            return write_document(analyses_document(analyses), analyses_json(analyses), user_path(folder))
        require_report_folder(user_path(folder))
        return write_document(*sweep_document(validations), user_path(folder))
