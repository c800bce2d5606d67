"""Reorders each window so that every `group` of samples has similar lengths.

Details:

A window is sorted by length and cut into groups, so make `window` many times `group`.

Each group goes at random to a rising or a falling run, so lengths rise and fall once in each window. Unlike a
shuffle of the groups, that keeps batches even after a filter or a skipped record has shifted them against the
groups.
"""

from .. import Role, Setting, Step, Trait
from ..types import integer
from . import MEASURED_FIELD, WINDOW

STEP = Step(
    Role.MAPS,
    [
        MEASURED_FIELD,
        Setting(
            "group",
            integer(1, 1 << 20),
            "Samples in a group: the batch size times the number of ranks.",
            required=True,
        ),
        WINDOW,
    ],
    traits=[Trait.WINDOW],
)
