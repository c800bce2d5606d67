#!/usr/bin/env python3
"""Write a C file that defines NAME as the texts of FILEs, in a list that ends with NULL.

usage: embed.py NAME OUTPUT FILE...
"""

import sys
from pathlib import Path


def literal(path: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in Path(path).read_bytes()) + '"'


if __name__ == "__main__":
    name, output, *paths = sys.argv[1:]
    Path(output).write_text(f"const char *const {name}[] = {{{', '.join(map(literal, paths))}, 0}};\n")
