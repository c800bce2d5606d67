"""Batches samples of similar length, as many as fit `budget` with their padding. Use it instead of `batch`.

A sample that is over the budget alone is a bad record.

Details:

It sorts each window, and makes the fewest batches that keep within `budget`. They are about equally full, and
neighbours have similar lengths, so the ranks of a step have similar work. The batches are the same on any
number of ranks, [until the epoch's last steps](guarantees.md#ranks). A checkpoint covers the settings, except
`pad`.
"""

from .. import Role, Setting, Step, Trait
from ..sequence import MEASURED_FIELD
from ..types import WINDOW, number
from . import PAD

STEP = Step(
    Role.BATCHES,
    [
        MEASURED_FIELD,
        Setting(
            "budget",
            number(above=0),
            "The most that one rank's batch may hold: rows times the longest.",
            required=True,
        ),
        PAD,
        Setting(
            "window",
            WINDOW,
            "How many source records it sorts at a time. By default a quarter of the budget, from 4096 to "
            "16384. For sound it is 1024: if the field is a single number or floats, or the budget is over "
            "524288.",
        ),
    ],
    traits=[Trait.WINDOW],
)
