#include "native.h"

struct key {
    PyObject *bytes, *text;
};

PyObject *name_to_python(const char *name)
{
    return PyUnicode_DecodeUTF8(name, (Py_ssize_t)strlen(name), "surrogateescape");
}

PyObject *name_to_bytes(PyObject *name)
{
    PyObject *bytes = PyUnicode_AsEncodedString(name, "utf-8", "surrogateescape");
    if (bytes && strlen(PyBytes_AsString(bytes)) != (size_t)PyBytes_Size(bytes)) {
        Py_DECREF(bytes);
        return PyErr_Format(PyExc_ValueError, "the name %R holds a null character", name);
    }
    return bytes;
}

static bool keys_grow(struct keys *keys, size_t count)
{
    struct key *items = PyMem_Realloc(keys->items, count * sizeof *items);
    if (!items) {
        PyErr_NoMemory();
        return false;
    }
    memset(items + keys->count, 0, (count - keys->count) * sizeof *items);
    *keys = (struct keys){.items = items, .count = count};
    return true;
}

PyObject *keys_get(struct keys *keys, size_t at, const char *name)
{
    if (at >= keys->count && !keys_grow(keys, 2 * at + 1))
        return NULL;
    struct key *key = &keys->items[at];
    if (key->bytes && strcmp(PyBytes_AsString(key->bytes), name) == 0)
        return key->text;

    OWNED PyObject *text = name_to_python(name);
    PyObject *bytes = text ? PyBytes_FromString(name) : NULL;
    if (!bytes)
        return NULL;
    PyUnicode_InternInPlace(&text);
    Py_XDECREF(key->bytes);
    Py_XDECREF(key->text);
    *key = (struct key){.bytes = bytes, .text = Py_NewRef(text)};
    return key->text;
}

void keys_free(struct keys *keys)
{
    for (size_t at = 0; at < keys->count; at++) {
        Py_XDECREF(keys->items[at].bytes);
        Py_XDECREF(keys->items[at].text);
    }
    PyMem_Free(keys->items);
    *keys = (struct keys){0};
}

const char **texts_borrow(PyObject *tuple)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0)
        return NULL;
    const char **texts = PyMem_Calloc((size_t)count + 1, sizeof *texts);
    if (!texts) {
        PyErr_NoMemory();
        return NULL;
    }
    for (Py_ssize_t at = 0; at < count; at++) {
        if (!PyArg_Parse(PyTuple_GetItem(tuple, at), "y", &texts[at])) {
            PyMem_Free((void *)texts);
            return NULL;
        }
    }
    return texts;
}
