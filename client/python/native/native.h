/* What the files of feedline._core share. They reach libfeedline through its public header.
 * Unless it says otherwise, a function needs the GIL, and reports failure as Python's own do. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <feedline/client.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void release_object(PyObject **object)
{
    Py_XDECREF(*object);
}

/* A reference that ends with its scope. */
#define OWNED __attribute__((cleanup(release_object)))

/* Takes `value`, and releases what it replaces. Either may be NULL. */
static inline void replace_object(PyObject **object, PyObject *value)
{
    OWNED PyObject *old = *object;
    *object = value;
}

static inline PyObject *call_with(PyObject *function, PyObject *argument)
{
    return PyObject_CallFunctionObjArgs(function, argument, NULL);
}

/* Fills a place in a new list. It takes `item`, and if that is NULL it clears the list. */
static inline void list_put(PyObject **list, size_t at, PyObject *item)
{
    if (!item || PyList_SetItem(*list, (Py_ssize_t)at, item) < 0)
        Py_CLEAR(*list);
}

/* The last step of a type's `dealloc`. */
static inline void free_object(PyObject *object)
{
    OWNED PyObject *type = (PyObject *)Py_TYPE(object);
    ((freefunc)PyType_GetSlot((PyTypeObject *)type, Py_tp_free))(object);
}

/* Python runs signal handlers only between waits, so no wait is longer than this. */
#define WAIT_SECONDS 0.05

#define WITHOUT_GIL(statement)                        \
    do {                                              \
        PyThreadState *paused_ = PyEval_SaveThread(); \
        statement;                                    \
        PyEval_RestoreThread(paused_);                \
    } while (0)

/* ---- errors.c ---- */

/* Raises the feedline.Error of that status, and returns NULL. */
PyObject *errors_raise(const feedline_error *error);

/* Returns None for FEEDLINE_OK, and otherwise raises the error. */
PyObject *errors_check(feedline_status status, const feedline_error *error);

/* Moves the exception in progress into `error`, and returns its status. */
feedline_status errors_catch(feedline_error *error);

/* ---- digest.c ---- */

/* Call it once, before `digest_value`. */
bool digest_prepare(void);

/* digest(value, describers): 64 bits. What is no plain value or container counts as
 * `describers[type(it)](it)`. */
PyObject *digest_value(PyObject *module, PyObject *arguments);

/* ---- names.c ---- */

/* Bytes that are not UTF-8, as in a file's name, survive the trip into Python and back. */
PyObject *name_to_python(const char *name);
PyObject *name_to_bytes(PyObject *name);

/* Field names as dict keys. Every element has the same names in the same order, or nearly, so the key
 * last used at a place is nearly always right. Ready when zeroed. */
struct keys {
    struct key *items;
    size_t count;
};

/* A borrowed reference. */
PyObject *keys_get(struct keys *keys, size_t at, const char *name);
void keys_free(struct keys *keys);

/* A tuple of bytes as a list that ends with NULL. It borrows from the tuple; free it with PyMem_Free. */
const char **texts_borrow(PyObject *tuple);

/* ---- tensors.c ---- */

/* Imports NumPy. Call it before those below. */
bool tensors_prepare(void);

/* Numbers become an array over the tensor's own memory, which `owner` keeps alive, or a copy if `owner` is
 * NULL. NumPy has no bfloat16, so that becomes uint16. Text becomes str or bytes, or lists of them. */
PyObject *tensor_to_python(const feedline_tensor *tensor, PyObject *owner);

/* Takes the value, and returns it as it is unless it is an array without dimensions. */
PyObject *array_to_scalar(PyObject *value);

/* A copy, in which a single number is a NumPy scalar: unlike an array, it can be a dict's key. */
PyObject *tensor_to_value(const feedline_tensor *tensor);

/* Copies a str, bytes, number or array into a sample's memory. An array of objects holds str or bytes, and
 * one of two-byte voids holds bfloat16. */
bool tensor_from_python(PyObject *value, const feedline_host *host, feedline_sample *sample,
                        feedline_tensor *tensor);

/* Completes a tensor whose shape holds no items. */
void tensor_clear(feedline_tensor *tensor, feedline_dtype dtype);

/* ---- samples.c ---- */

/* Makes the bytes that native operators have put off making. Call it before taking the GIL. */
feedline_status sample_complete(const feedline_host *host, feedline_sample *sample, feedline_error *error);

/* A dict of copies, with `convert_bfloat16(array of uint16)` for fields of that dtype, paired with a dict of
 * the fields' kinds. */
PyObject *sample_to_python(const feedline_host *host, feedline_sample *sample, struct keys *keys,
                           PyObject *convert_bfloat16);

/* Replaces the sample's fields with those of such a pair, or of one dict. Beside what `tensor_from_python`
 * takes, a value may be an empty list, which has the dtype of the field that it replaces, or else int64. */
bool sample_from_python(const feedline_host *host, feedline_sample *sample, PyObject *result);

/* ---- elements.c ---- */

/* How elements become Python's. */
struct output {
    PyObject *convert;          /* (array) -> what the caller gets; or None, for the array itself */
    PyObject *convert_bfloat16; /* (array of uint16) -> the same */
    PyObject *rebuild;          /* (fields, traits) -> the element, unless it is simply the fields */
    bool is_unstacked;          /* then `rebuild` is always called */
    struct keys keys;
};

/* Takes the element, also when it fails. */
PyObject *element_to_python(feedline_element *element, struct output *output);

/* ---- notes.c: the library's warnings, on their way from its threads to Python's ---- */

struct notes *notes_create(void);
void notes_destroy(struct notes *notes);

/* A loader's `warn`. Any thread may call it, without the GIL. */
void notes_add(void *context, const char *message);

/* Calls `report(message)` for each note so far. */
bool notes_deliver(struct notes *notes, PyObject *report);

/* ---- options.c ---- */

/* Calls `open`, without the GIL, on a dict of options whose texts are bytes. Warnings will go to `notes`. */
typedef feedline_status options_opener(const feedline_loader_options *options, void *context,
                                       feedline_error *error);
bool options_open(PyObject *settings, struct notes *notes, options_opener *open, void *context);

/* ---- describe.c ---- */

/* describe(options): the JSON of `feedline_describe`. */
PyObject *describe_dataset(PyObject *module, PyObject *settings);

/* ---- snapshot.c ---- */

/* save_snapshot(options, path, chunk_records, report, show): _core.pyi has the callbacks. */
PyObject *snapshot_save(PyObject *module, PyObject *arguments);

/* ---- The module's types and functions, each in the file of its name ---- */

extern PyType_Spec cluster_spec, file_spec, listing_spec, pass_spec, reader_spec;
extern PyTypeObject *file_type, *listing_type, *pass_type; /* made as the module loads */

/* Lends a host's listing to Python. End the loan before the listing ends: later calls then raise. */
PyObject *listing_lend(const feedline_host *host, const feedline_listing *listing);
void listing_end_loan(PyObject *listing);

/* ---- steps.c ---- */

/* define_steps(sources, operators, create): each list holds (name, schema, is_table). Returns the plugin's
 * entry point in a capsule. A process has one such plugin, so each call replaces the last for libraries yet
 * to load it.
 */
PyObject *steps_define(PyObject *module, PyObject *arguments);
