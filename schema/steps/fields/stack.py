"""Replaces single numbers of one dtype with one vector."""

from .. import Role, Setting, Step
from ..types import NAME, NAME_LIST

STEP = Step(
    Role.MAPS,
    [
        Setting("fields", NAME_LIST, "The numbers, in the vector's order.", required=True),
        Setting("into", NAME, "The new field.", required=True),
    ],
)
