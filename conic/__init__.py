"""How many attention heads a lag curve takes: the least number of rays whose cone holds it (Eq. 49).

>>> import conic
>>> cover = conic.solve([0.7, -0.5])
>>> cover.h_min, cover.h_modes, cover.verify()
(2, 3, True)
"""

import spectral._startup
from conic._certificate import verify
from conic._cover.cover import Cover
from conic._cover.solve import solve
from conic._data.count import from_data
from conic._data.result import DataCount
from conic._depth.construction import Construction
from conic._depth.result import Depth, depth
from conic._paper import paper_table
from conic._regions.result import Regions, regions
from conic._tradeoff.result import Tradeoff, tradeoff
from conic._verify import Verification

__all__ = [
    "Construction",
    "Cover",
    "DataCount",
    "Depth",
    "Regions",
    "Tradeoff",
    "Verification",
    "depth",
    "from_data",
    "paper_table",
    "regions",
    "solve",
    "tradeoff",
    "verify",
]
