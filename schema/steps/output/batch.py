"""Stacks samples into batches. Comes last. Only an epoch's end has short batches.

Strings, bytes and ragged fields become lists.
"""

from dataclasses import replace

from .. import Role, Setting, Step, Trait
from ..types import FLAG, LENGTH, NAME_LIST, by_name, either, integer, number
from . import PAD

STEP = Step(
    Role.BATCHES,
    [
        Setting("size", integer(1, 1 << 24), "Samples in one rank's batch.", required=True),
        Setting(
            "drop_remainder", FLAG, "Whether to drop an epoch's last step if it is not full.", default=False
        ),
        replace(PAD, may_change=False),  # the whole step may
        Setting(
            "pad_to",
            either(LENGTH, by_name(LENGTH, most=None)),
            "Pads the first dimension to this length instead: one number for all padded fields, "
            "or one for each.",
            keys_in="pad",
        ),
        Setting(
            "max_wait", number(0), "For streams: seconds after which a short batch is delivered.", default=1
        ),
        Setting(
            "jagged",
            NAME_LIST,
            "Fields that each arrive as all their values end to end, with `FIELD.offsets`: where each "
            "sample's begin, and then their number.",
        ),
    ],
    traits=[Trait.MAY_CHANGE],
    needs={"pad_to": ["pad"]},
    c_file=None,
)
