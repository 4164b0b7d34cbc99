"""Tables 1 and 3 of the paper, computed, with the published figures beside ours."""

from dataclasses import dataclass

from conic._cover.solve import solve
from conic._problem.lags import PAPER_WINDOW


@dataclass(frozen=True)
class TableRow:
    table: int
    configuration: str
    zeta_1: str
    zeta_2: str
    h_min: int
    paper_h_min: int
    h_modes: int | None
    paper_h_modes: int | None
    h_min_lags_1_to_8: int
    pointed: bool
    decided_by: str
    agrees: bool


# What the paper prints: table, configuration, eigenvalues, H_min, H_min(modes). Table 3 gives no eigenvalues,
# so each of its rows has an example, and its mixed-sign row has one for either mode being the larger.
PUBLISHED = (
    (1, "distinct positive", "0.7", "0.4", 2, 2),
    (1, "identical positive", "0.7", "0.7", 1, 1),
    (1, "mixed sign, same magnitude", "0.5", "-0.5", 2, 2),
    (1, "mixed sign, positive larger", "0.7", "-0.5", 2, 3),
    (1, "identical negative", "-0.5", "-0.5", 2, 2),
    (3, "distinct positive", "0.7", "0.4", 2, None),
    (3, "identical positive", "0.7", "0.7", 1, None),
    (3, "mixed sign, same magnitude", "0.5", "-0.5", 2, None),
    (3, "mixed sign, positive larger", "0.7", "-0.5", 2, None),
    (3, "mixed sign, negative larger", "0.3", "-0.5", 2, None),
    (3, "identical negative", "-0.5", "-0.5", 2, None),
    (3, "distinct negative", "-0.5", "-0.25", 3, None),
)


def paper_tables(numbers: tuple[int, ...] = (1, 3)) -> list[TableRow]:
    """Return the rows of the tables with these numbers."""
    rows = []
    for table, configuration, zeta_1, zeta_2, paper_h_min, paper_h_modes in PUBLISHED:
        if table not in numbers:
            continue
        cover = solve([zeta_1, zeta_2])
        window = solve([zeta_1, zeta_2], first_lag=PAPER_WINDOW.first, max_lag=PAPER_WINDOW.last)
        rows.append(
            TableRow(
                table=table,
                configuration=configuration,
                zeta_1=zeta_1,
                zeta_2=zeta_2,
                h_min=cover.h_min,
                paper_h_min=paper_h_min,
                h_modes=cover.h_modes,
                paper_h_modes=paper_h_modes,
                h_min_lags_1_to_8=window.h_min,
                pointed=cover.pointed,
                decided_by=cover.decided_by,
                agrees=cover.h_min == paper_h_min and paper_h_modes in (None, cover.h_modes),
            )
        )
    return rows
