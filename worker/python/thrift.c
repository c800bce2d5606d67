#define PY_SSIZE_T_CLEAN
#include "worker/python/thrift.h"

#include "worker/formats/parquet/thrift.h"

static bool find_parts(__typeof__(thrift_find_items) *find, PyObject *arguments, thrift_part_vec *parts)
{
    const uint8_t *data = NULL;
    Py_ssize_t size = 0, at = 0;
    if (!PyArg_ParseTuple(arguments, "y#n", &data, &size, &at))
        return false;
    if (find(data, (size_t)size, (size_t)at, parts))
        return true;
    PyErr_SetString(PyExc_ValueError, "its footer is malformed");
    return false;
}

PyObject *thrift_fields(PyObject *module, PyObject *arguments)
{
    AUTO(vec_cleanup) thrift_part_vec parts = {0};
    PyObject *fields = find_parts(thrift_find_fields, arguments, &parts) ? PyDict_New() : NULL;
    for (size_t i = 0; fields && i < parts.count; i++) {
        PyObject *id = PyLong_FromLong(parts.items[i].id),
                 *extent = Py_BuildValue("nn", parts.items[i].start, parts.items[i].end);
        if (!id || !extent || PyDict_SetItem(fields, id, extent) != 0)
            Py_CLEAR(fields);
        Py_XDECREF(id);
        Py_XDECREF(extent);
    }
    return fields;
}

PyObject *thrift_items(PyObject *module, PyObject *arguments)
{
    AUTO(vec_cleanup) thrift_part_vec parts = {0};
    if (!find_parts(thrift_find_items, arguments, &parts))
        return NULL;
    size_t count = parts.count ? parts.count + 1 : 0;
    PyObject *bounds = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; bounds && i < count; i++) {
        PyObject *bound = PyLong_FromSize_t(i ? parts.items[i - 1].end : parts.items->start);
        if (!bound || PyList_SetItem(bounds, (Py_ssize_t)i, bound) != 0)
            Py_CLEAR(bounds);
    }
    return bounds;
}
