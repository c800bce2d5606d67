"""Which named functions and objects a worker's flags let pipelines use."""

import dataclasses
import importlib
import inspect
from typing import Any

from .._errors import DeniedError, InvalidError, NotFoundError


@dataclasses.dataclass(frozen=True)
class Permissions:
    any_code: bool
    modules: tuple[str, ...]

    def check(self, name: str) -> None:
        """Refuses what can be refused without importing anything."""
        module, _, attributes = name.partition(":")
        parts = [*module.split("."), *attributes.split(".")]
        if not all(part.isidentifier() for part in parts):
            raise InvalidError(f'expected "module:name", not {name!r}')
        if not self.any_code and (not self._covers(module) or any(part.startswith("__") for part in parts)):
            raise self._refusal(name, module)

    def resolve(self, name: str) -> Any:
        self.check(name)
        module, _, attributes = name.partition(":")
        try:
            found: Any = importlib.import_module(module)
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):
                raise
            raise NotFoundError(
                f"this worker cannot import {module}, for {name}\n"
                f"  install it there, or send it by value: cloudpickle.register_pickle_by_value({module})"
            ) from None

        owner = module
        for attribute in attributes.split("."):
            if not self.any_code and not self._covers(owner):
                raise self._refusal(name, owner)
            if not hasattr(found, attribute):
                raise NotFoundError(f"this worker's {module} has no {attributes}: is it an older copy?")
            found = getattr(found, attribute)
            owner = (
                found.__name__
                if inspect.ismodule(found)
                else getattr(found, "__module__", None) or "builtins"
            )

        # A module's names include all that it imported, such as os.system. Objects that it made are its own.
        is_code = inspect.isroutine(found) or inspect.isclass(found) or inspect.ismodule(found)
        if not self.any_code and is_code and not self._covers(owner):
            raise self._refusal(name, owner)
        return found

    def _covers(self, module: str) -> bool:
        return any(f"{module}.".startswith(f"{allowed}.") for allowed in self.modules)

    def _refusal(self, name: str, module: str) -> DeniedError:
        return DeniedError(
            f"this worker may not run {name}: it runs only what {', '.join(self.modules)} defines\n"
            f"  start it with --import {module}, or with --allow-code"
        )
