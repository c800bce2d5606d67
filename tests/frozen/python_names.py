"""Prints the Python package's public names, and how each can be called."""

import dataclasses
import inspect

import feedline as fl

SPECIAL = "__init__", "__iter__", "__len__", "__enter__", "__exit__"


def describe_function(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in ("self", "cls")]
    required = [
        p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    yield f"{name} requires {required}"
    for at, parameter in enumerate(parameters):
        place = f" at {at}" if parameter.kind < parameter.VAR_POSITIONAL else ""
        yield f"{name} takes {parameter.replace(annotation=parameter.empty)}{place}"


def describe(name, value):
    yield name
    if inspect.isfunction(value):
        yield from describe_function(name, value)
    elif inspect.isclass(value):
        yield from (f"{name} is a {base.__name__}" for base in value.__mro__[1:-1] if base.__name__[0] != "_")
        yield from (f"{name}.{field}" for field in getattr(value, "__annotations__", ()) if field[0] != "_")
        special = () if dataclasses.is_dataclass(value) else SPECIAL  # only the package makes those
        for owner in value.__mro__:
            for member in vars(owner) if owner.__module__.startswith("feedline") else ():
                if member[0] != "_" or member in special:
                    found = getattr(value, member)
                    yield from describe(f"{name}.{member}", getattr(found, "__func__", found))


if __name__ == "__main__":
    for public in fl.__all__:
        for line in describe(public, getattr(fl, public)):
            print("python", line)
