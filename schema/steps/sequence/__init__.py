"""Operators on sequences. Their code is in worker/ops/sequence."""

from .. import Setting, types

WINDOW = Setting("window", types.WINDOW, "How many source records it sees at a time.", default=1024)
MEASURED_FIELD = Setting(
    "field",
    types.NAME,
    "The field whose length counts, as for `filter`; or a single number, such as a duration.",
    required=True,
)
