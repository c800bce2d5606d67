"""A Feedline worker that also runs Python. Start it with `python -m feedline.worker`."""
