/* Listing and File give a source written in Python the worker's storage, and so its URLs, its cache and its
 * confinement. Threads may share a Listing, but not a File. */
#include "native.h"

struct listing {
    PyObject base;
    const feedline_host *host;
    feedline_listing *listing; /* NULL once the loan has ended */
};

struct file {
    PyObject base;
    const feedline_host *host;
    feedline_file *file; /* NULL once closed */
};

PyTypeObject *file_type, *listing_type;

/* ---- File ---- */

static bool file_is_open(const struct file *self)
{
    if (!self->file)
        PyErr_SetString(PyExc_ValueError, "the file is closed");
    return self->file;
}

static PyObject *file_size(PyObject *object, PyObject *unused)
{
    struct file *self = (struct file *)object;
    return file_is_open(self) ? PyLong_FromUnsignedLongLong(self->host->file_size(self->file)) : NULL;
}

static PyObject *file_read(PyObject *object, PyObject *arguments)
{
    struct file *self = (struct file *)object;
    unsigned long long offset = 0;
    Py_ssize_t size = 0;
    if (!file_is_open(self) || !PyArg_ParseTuple(arguments, "Kn", &offset, &size))
        return NULL;
    OWNED PyObject *bytes = PyBytes_FromStringAndSize(NULL, size);
    if (!bytes)
        return NULL;
    char *into = PyBytes_AsString(bytes);
    feedline_error error;
    feedline_status status;
    WITHOUT_GIL(status = self->host->file_read(self->file, offset, (size_t)size, into, &error));
    return status == FEEDLINE_OK ? Py_NewRef(bytes) : errors_raise(&error);
}

static PyObject *file_prefetch(PyObject *object, PyObject *arguments)
{
    struct file *self = (struct file *)object;
    unsigned long long offset = 0, size = 0;
    if (!file_is_open(self) || !PyArg_ParseTuple(arguments, "KK", &offset, &size))
        return NULL;
    WITHOUT_GIL(self->host->file_prefetch(self->file, offset, size));
    Py_RETURN_NONE;
}

static PyObject *file_expect_memory(PyObject *object, PyObject *arguments)
{
    struct file *self = (struct file *)object;
    unsigned long long bytes = 0;
    if (!file_is_open(self) || !PyArg_ParseTuple(arguments, "K", &bytes))
        return NULL;
    WITHOUT_GIL(self->host->file_expect_memory(self->file, bytes));
    Py_RETURN_NONE;
}

static void close_file(struct file *self)
{
    if (self->file)
        self->host->file_close(self->file);
    self->file = NULL;
}

static PyObject *file_close(PyObject *self, PyObject *unused)
{
    close_file((struct file *)self);
    Py_RETURN_NONE;
}

static void file_free(PyObject *self)
{
    close_file((struct file *)self);
    free_object(self);
}

static PyMethodDef file_methods[] = {
    {"size", file_size, METH_NOARGS},          {"read", file_read, METH_VARARGS},
    {"prefetch", file_prefetch, METH_VARARGS}, {"expect_memory", file_expect_memory, METH_VARARGS},
    {"close", file_close, METH_NOARGS},        {0},
};

PyType_Spec file_spec = {
    .name = "feedline._core.File",
    .basicsize = sizeof(struct file),
    .flags = Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_tp_dealloc, file_free}, {Py_tp_methods, file_methods}, {0}},
};

/* ---- Listing ---- */

PyObject *listing_lend(const feedline_host *host, const feedline_listing *listing)
{
    struct listing *self = PyObject_New(struct listing, listing_type);
    if (self) {
        self->host = host;
        self->listing = (feedline_listing *)listing;
    }
    return (PyObject *)self;
}

void listing_end_loan(PyObject *listing)
{
    ((struct listing *)listing)->listing = NULL;
}

static bool listing_is_lent(const struct listing *self)
{
    if (!self->listing)
        PyErr_SetString(PyExc_ValueError, "the listing's job has ended");
    return self->listing;
}

static PyObject *listing_add_files(PyObject *object, PyObject *text)
{
    struct listing *self = (struct listing *)object;
    const char *pattern = NULL;
    if (!listing_is_lent(self) || !PyArg_Parse(text, "s", &pattern))
        return NULL;
    feedline_error error;
    feedline_status status;
    WITHOUT_GIL(status = self->host->listing_add_files(self->listing, pattern, &error));
    return errors_check(status, &error);
}

static PyObject *listing_num_files(PyObject *object, PyObject *unused)
{
    struct listing *self = (struct listing *)object;
    return listing_is_lent(self) ? PyLong_FromSize_t(self->host->listing_num_files(self->listing)) : NULL;
}

static PyObject *listing_keep_files(PyObject *object, PyObject *marks)
{
    struct listing *self = (struct listing *)object;
    const char *is_kept = NULL;
    Py_ssize_t count = 0;
    if (!listing_is_lent(self) || !PyArg_Parse(marks, "y#", &is_kept, &count))
        return NULL;
    if ((size_t)count != self->host->listing_num_files(self->listing))
        return PyErr_Format(PyExc_ValueError, "each file needs one mark");
    self->host->listing_keep_files(self->listing, (const bool *)is_kept);
    Py_RETURN_NONE;
}

static PyObject *listing_note(PyObject *object, PyObject *text)
{
    struct listing *self = (struct listing *)object;
    OWNED PyObject *bytes = listing_is_lent(self) ? name_to_bytes(text) : NULL;
    if (!bytes)
        return NULL;
    self->host->listing_note(self->listing, "%s", PyBytes_AsString(bytes));
    Py_RETURN_NONE;
}

static PyObject *listing_set_memo(PyObject *object, PyObject *text)
{
    struct listing *self = (struct listing *)object;
    const char *memo = NULL;
    if (!listing_is_lent(self) || !PyArg_Parse(text, "s", &memo))
        return NULL;
    self->host->listing_set_memo(self->listing, memo);
    Py_RETURN_NONE;
}

static PyObject *listing_memo(PyObject *object, PyObject *unused)
{
    struct listing *self = (struct listing *)object;
    return listing_is_lent(self) ? Py_BuildValue("z", self->host->listing_memo(self->listing)) : NULL;
}

static PyObject *listing_add_shard(PyObject *object, PyObject *number)
{
    struct listing *self = (struct listing *)object;
    unsigned long long count = PyLong_AsUnsignedLongLong(number);
    if (PyErr_Occurred() || !listing_is_lent(self))
        return NULL;
    self->host->listing_add_shard(self->listing, count);
    Py_RETURN_NONE;
}

static PyObject *listing_paths(PyObject *object, PyObject *unused)
{
    struct listing *self = (struct listing *)object;
    if (!listing_is_lent(self))
        return NULL;
    size_t count = self->host->listing_num_files(self->listing);
    PyObject *paths = PyList_New((Py_ssize_t)count);
    for (size_t at = 0; paths && at < count; at++)
        list_put(&paths, at, name_to_python(self->host->listing_path(self->listing, at)));
    return paths;
}

static PyObject *listing_open(PyObject *object, PyObject *number)
{
    struct listing *self = (struct listing *)object;
    size_t at = PyLong_AsSize_t(number);
    if (PyErr_Occurred() || !listing_is_lent(self))
        return NULL;
    if (at >= self->host->listing_num_files(self->listing))
        return PyErr_Format(PyExc_IndexError, "the listing has no file %zu", at);
    OWNED PyObject *opened = PyType_GenericAlloc(file_type, 0);
    struct file *file = (struct file *)opened;
    if (!file)
        return NULL;
    file->host = self->host;
    feedline_error error;
    feedline_status status;
    WITHOUT_GIL(status = self->host->listing_open(self->listing, at, &file->file, &error));
    return status == FEEDLINE_OK ? Py_NewRef(opened) : errors_raise(&error);
}

static PyMethodDef listing_methods[] = {
    {"add_files", listing_add_files, METH_O},
    {"num_files", listing_num_files, METH_NOARGS},
    {"keep_files", listing_keep_files, METH_O},
    {"note", listing_note, METH_O},
    {"set_memo", listing_set_memo, METH_O},
    {"memo", listing_memo, METH_NOARGS},
    {"add_shard", listing_add_shard, METH_O},
    {"paths", listing_paths, METH_NOARGS},
    {"open", listing_open, METH_O},
    {0},
};

PyType_Spec listing_spec = {
    .name = "feedline._core.Listing",
    .basicsize = sizeof(struct listing),
    .flags = Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_tp_methods, listing_methods}, {0}},
};
