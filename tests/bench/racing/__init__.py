"""The parts of race.py. A system's module imports its library, so only that system's trials import it."""
