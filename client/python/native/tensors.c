#include "native.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

static const int numpy_types[] = {
    [FEEDLINE_BOOL] = NPY_BOOL,       [FEEDLINE_INT8] = NPY_INT8,       [FEEDLINE_INT16] = NPY_INT16,
    [FEEDLINE_INT32] = NPY_INT32,     [FEEDLINE_INT64] = NPY_INT64,     [FEEDLINE_UINT8] = NPY_UINT8,
    [FEEDLINE_UINT16] = NPY_UINT16,   [FEEDLINE_UINT32] = NPY_UINT32,   [FEEDLINE_UINT64] = NPY_UINT64,
    [FEEDLINE_FLOAT16] = NPY_FLOAT16, [FEEDLINE_BFLOAT16] = NPY_UINT16, [FEEDLINE_FLOAT32] = NPY_FLOAT32,
    [FEEDLINE_FLOAT64] = NPY_FLOAT64,
};

bool tensors_prepare(void)
{
    return PyArray_API || _import_array() == 0;
}

/* ---- Into Python ---- */

static PyObject *text_to_python(feedline_dtype dtype, const char *data, size_t size)
{
    return dtype == FEEDLINE_STRING ? PyUnicode_DecodeUTF8(data, (Py_ssize_t)size, "surrogateescape")
                                    : PyBytes_FromStringAndSize(data, (Py_ssize_t)size);
}

/* Nested lists from `axis` inwards, of the items from `*item` on. */
static PyObject *texts_to_python(const feedline_tensor *tensor, int axis, size_t *item)
{
    if (axis == tensor->rank) {
        const uint64_t *offset = &tensor->offsets[(*item)++];
        return text_to_python(tensor->dtype, (const char *)tensor->data + offset[0], offset[1] - offset[0]);
    }
    PyObject *list = PyList_New(tensor->shape[axis]);
    for (size_t at = 0; list && at < (size_t)tensor->shape[axis]; at++)
        list_put(&list, at, texts_to_python(tensor, axis + 1, item));
    return list;
}

PyObject *tensor_to_python(const feedline_tensor *tensor, PyObject *owner)
{
    if (tensor->dtype >= FEEDLINE_STRING) {
        return tensor->rank ? texts_to_python(tensor, 0, &(size_t){0})
                            : text_to_python(tensor->dtype, tensor->data, tensor->size);
    }
    npy_intp shape[FEEDLINE_MAX_RANK];
    for (int axis = 0; axis < tensor->rank; axis++)
        shape[axis] = tensor->shape[axis];
    int type = numpy_types[tensor->dtype];

    if (owner && tensor->size) {
        PyObject *view = PyArray_SimpleNewFromData(tensor->rank, shape, type, tensor->data);
        if (view && PyArray_SetBaseObject((PyArrayObject *)view, Py_NewRef(owner)) < 0)
            Py_CLEAR(view);
        return view;
    }
    PyObject *copy = PyArray_SimpleNew(tensor->rank, shape, type);
    if (copy && tensor->size)
        memcpy(PyArray_DATA((PyArrayObject *)copy), tensor->data, tensor->size);
    return copy;
}

PyObject *array_to_scalar(PyObject *value)
{
    return value && PyArray_Check(value) ? PyArray_Return((PyArrayObject *)value) : value;
}

PyObject *tensor_to_value(const feedline_tensor *tensor)
{
    return array_to_scalar(tensor_to_python(tensor, NULL));
}

/* ---- Out of Python ---- */

/* The bytes of a str or bytes, borrowed from it. */
static const char *text_bytes(PyObject *text, feedline_dtype dtype, Py_ssize_t *size)
{
    if (dtype == FEEDLINE_STRING && PyUnicode_Check(text))
        return PyUnicode_AsUTF8AndSize(text, size);
    if (dtype == FEEDLINE_BYTES && PyBytes_Check(text)) {
        *size = PyBytes_Size(text);
        return PyBytes_AsString(text);
    }
    OWNED PyObject *name = PyObject_GetAttrString((PyObject *)Py_TYPE(text), "__name__");
    PyErr_Format(PyExc_TypeError, "an array of objects must hold only str or only bytes, but here is a %S%s",
                 name,
                 PyLong_Check(text) || PyFloat_Check(text) ? ": is some integer wider than 64 bits?" : "");
    return NULL;
}

static bool texts_from_python(PyObject *const *texts, size_t count, const feedline_host *host,
                              feedline_sample *sample, feedline_tensor *tensor)
{
    tensor->dtype = PyBytes_Check(texts[0]) ? FEEDLINE_BYTES : FEEDLINE_STRING;
    uint64_t *offsets = host->sample_alloc(sample, (count + 1) * sizeof *offsets);
    Py_ssize_t size = 0;
    offsets[0] = 0;
    for (size_t at = 0; at < count; at++) {
        if (!text_bytes(texts[at], tensor->dtype, &size))
            return false;
        offsets[at + 1] = offsets[at] + (uint64_t)size;
    }
    tensor->size = offsets[count];
    tensor->data = host->sample_alloc(sample, tensor->size);
    tensor->offsets = tensor->rank ? offsets : NULL;
    for (size_t at = 0; at < count; at++) {
        const char *bytes = text_bytes(texts[at], tensor->dtype, &size);
        if (!bytes)
            return false;
        memcpy((char *)tensor->data + offsets[at], bytes, (size_t)size);
    }
    return true;
}

/* By kind and size, since NumPy has two names for some of its integers. */
static feedline_dtype dtype_of(PyArrayObject *array)
{
    static const struct {
        char kind, size;
    } spellings[] = {
        [FEEDLINE_BOOL] = {'b', 1},    [FEEDLINE_INT8] = {'i', 1},     [FEEDLINE_INT16] = {'i', 2},
        [FEEDLINE_INT32] = {'i', 4},   [FEEDLINE_INT64] = {'i', 8},    [FEEDLINE_UINT8] = {'u', 1},
        [FEEDLINE_UINT16] = {'u', 2},  [FEEDLINE_UINT32] = {'u', 4},   [FEEDLINE_UINT64] = {'u', 8},
        [FEEDLINE_FLOAT16] = {'f', 2}, [FEEDLINE_BFLOAT16] = {'V', 2}, [FEEDLINE_FLOAT32] = {'f', 4},
        [FEEDLINE_FLOAT64] = {'f', 8},
    };
    for (feedline_dtype dtype = FEEDLINE_BOOL; dtype <= FEEDLINE_FLOAT64; dtype++) {
        if (spellings[dtype].kind == PyArray_DESCR(array)->kind &&
            spellings[dtype].size == PyArray_ITEMSIZE(array))
            return dtype;
    }
    return FEEDLINE_ANY_DTYPE;
}

static bool numbers_from_python(PyArrayObject *array, const feedline_host *host, feedline_sample *sample,
                                feedline_tensor *tensor)
{
    tensor->dtype = dtype_of(array);
    if (tensor->dtype == FEEDLINE_ANY_DTYPE) {
        PyErr_Format(PyExc_TypeError, "Feedline has no dtype for %S", PyArray_DESCR(array));
        return false;
    }
    tensor->size = (size_t)PyArray_NBYTES(array);
    tensor->data = host->sample_alloc(sample, tensor->size);
    memcpy(tensor->data, PyArray_DATA(array), tensor->size);
    return true;
}

void tensor_clear(feedline_tensor *tensor, feedline_dtype dtype)
{
    static uint64_t nothing;
    tensor->dtype = dtype;
    tensor->data = &nothing;
    tensor->size = 0;
    tensor->offsets = dtype >= FEEDLINE_STRING ? &nothing : NULL;
}

bool tensor_from_python(PyObject *value, const feedline_host *host, feedline_sample *sample,
                        feedline_tensor *tensor)
{
    *tensor = (feedline_tensor){0};
    if (PyUnicode_Check(value) || PyBytes_Check(value))
        return texts_from_python(&value, 1, host, sample, tensor);

    OWNED PyObject *object = PyArray_FROM_OF(value, NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_NOTSWAPPED);
    PyArrayObject *array = (PyArrayObject *)object;
    if (!array)
        return false;
    tensor->rank = PyArray_NDIM(array);
    if (tensor->rank >= FEEDLINE_MAX_RANK) {
        PyErr_Format(PyExc_ValueError, "the array has %d dimensions, and the limit is %d", tensor->rank,
                     FEEDLINE_MAX_RANK - 1);
        return false;
    }
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->shape[axis] = PyArray_DIM(array, axis);
    if (PyArray_SIZE(array) == 0 && (PyArray_ISOBJECT(array) || PyArray_ISSTRING(array))) {
        tensor_clear(tensor, PyArray_TYPE(array) == NPY_STRING ? FEEDLINE_BYTES : FEEDLINE_STRING);
        return true;
    }
    if (PyArray_ISOBJECT(array))
        return texts_from_python(PyArray_DATA(array), (size_t)PyArray_SIZE(array), host, sample, tensor);
    return numbers_from_python(array, host, sample, tensor);
}
