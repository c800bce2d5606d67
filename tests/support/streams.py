"""Pipelines that read the scripted Kinesis, and the numbers that they yield."""

import base64
import json

from clusters import column, pipeline
from scripted_kinesis import STREAM

NUMBERS = {"op": "select", "fields": ["data"]}, {"op": "cast", "field": "data", "dtype": "int64"}


def source(**settings):
    return {"type": "kinesis", "stream": STREAM} | settings


def live(*ops, **settings):
    return pipeline(source(**settings), *ops)


def backlog(*ops, **settings):
    return live(*ops, read_indefinitely=False, **settings)


def data_of(sample):
    return base64.b64decode(sample["data"]["base64"])


def numbers(elements):
    return column(elements, "data")


def take(reader, count):
    """The numbers in a reader's next elements."""
    return numbers(map(json.loads, reader.lines(count)))


def rest(reader, exit_code=0):
    return numbers(map(json.loads, reader.rest(exit_code)))
