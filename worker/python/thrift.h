/* worker/formats/parquet/thrift.h for Python, where walking a wide table's footer would take seconds. Both
 * take the bytes and an offset. */
#pragma once

#include <Python.h>

/* A dict of each field's start and end, by its id. */
PyObject *thrift_fields(PyObject *module, PyObject *arguments);
/* A list of each item's start, and then the last one's end. */
PyObject *thrift_items(PyObject *module, PyObject *arguments);
