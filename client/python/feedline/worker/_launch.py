"""What those who start Python workers share."""

import os
import sys
from collections.abc import Iterable

# A process that ends on purpose adds this to its exit code, so that its supervisor can tell that from a
# crash, or from user code that exits.
DELIBERATE_EXIT = 80


def process_command(supervisor: int, any_code: bool, modules: Iterable[str] = ()) -> list[str]:
    """Starts a worker process that can import whatever this one can. Its flags follow."""
    path = [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]
    script = f"import sys; sys.path[:] = {path!a}; from feedline.worker._process import main; main()"
    permissions = ",".join(["any" if any_code else "imported", *modules])
    return [sys.executable, "-c", script, str(supervisor), permissions]
