"""Keeps some fields and drops the rest."""

from .. import Role, Setting, Step
from ..types import NAME_LIST

STEP = Step(Role.MAPS, [Setting("fields", NAME_LIST, "The fields to keep.", required=True)])
