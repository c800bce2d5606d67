/* A source whose Python object is a `Table`. Its batches pass through the Arrow C Data Interface, so no
 * Python runs for a row. The worker's threads call in here without the GIL. */
#include "steps.h"

static feedline_status choose(void *state, const char *const *fields, size_t count,
                              feedline_table_choice *choice, feedline_error *error)
{
    struct python_step *step = state;
    adopt_thread();
    ENTER_PYTHON;
    OWNED PyObject *names = PyList_New((Py_ssize_t)count);
    for (size_t at = 0; names && at < count; at++)
        list_put(&names, at, name_to_python(fields[at]));
    step->choice = names ? PyObject_CallMethod(step->object, "choose", "OK", names, choice->memory) : NULL;
    int streams = 0;
    bool is_chosen =
        step->choice && PyArg_ParseTuple(step->choice, "snp", &choice->key, &choice->band, &streams);
    choice->streams = streams;
    return is_chosen ? FEEDLINE_OK : errors_catch(error);
}

static size_t file_of(void *state, uint64_t shard)
{
    const struct python_step *step = state;
    ENTER_PYTHON;
    OWNED PyObject *number = PyObject_CallMethod(step->object, "file_of", "K", shard);
    size_t file = number ? PyLong_AsSize_t(number) : SIZE_MAX;
    PyErr_Clear();
    return file;
}

/* A decoder is a generator of batches. */
static feedline_status begin(void *state, uint64_t shard, size_t first, size_t count, void **decoder,
                             feedline_error *error)
{
    const struct python_step *step = state;
    adopt_thread();
    ENTER_PYTHON;
    *decoder = PyObject_CallMethod(step->object, "decode", "Knn", shard, first, count);
    return *decoder ? FEEDLINE_OK : errors_catch(error);
}

static feedline_status next(void *decoder, struct ArrowSchema *schema, struct ArrowArray *array,
                            feedline_error *error)
{
    adopt_thread();
    ENTER_PYTHON;
    OWNED PyObject *batch = PyIter_Next(decoder);
    if (!batch)
        return PyErr_Occurred() ? errors_catch(error) : FEEDLINE_END;
    OWNED PyObject *exported = PyObject_CallMethod(batch, "_export_to_c", "NN", PyLong_FromVoidPtr(array),
                                                   PyLong_FromVoidPtr(schema));
    return exported ? FEEDLINE_OK : errors_catch(error);
}

static void end(void *decoder)
{
    ENTER_PYTHON;
    Py_DECREF(decoder);
}

const feedline_table python_table = {
    .choose = choose, .file_of = file_of, .begin = begin, .next = next, .end = end};
