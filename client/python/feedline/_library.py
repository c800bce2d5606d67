"""Loads libfeedline, and tells it about the steps that run Python so that it can check pipelines."""

from _feedline_programs import missing_libraries

from . import _catalogue

try:
    import feedline._core as core
except ImportError as error:
    if "cannot open shared object" not in str(error):
        raise
    raise ImportError(
        missing_libraries("feedline", "feedline-dispatcher", "feedline-worker") or error
    ) from None

__all__ = ["core", "version"]

version = core.version
core.add_plugin(core.define_steps(*_catalogue.definitions(_catalogue.NAMES), None))
