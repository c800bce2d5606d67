/* The plugin whose sources and operators are Python objects: feedline/worker/_step.py describes them.
 * The worker's threads call in here without the GIL. */
#include "steps.h"

static const feedline_host *host;
static PyObject *create_object; /* (settings as JSON) -> object */

/* ---- Setting up ---- */

static bool declare_field(feedline_setup *setup, PyObject *field)
{
    const char *name = NULL;
    feedline_field_type type = {0};
    int dtype = 0, ragged = 0;
    PyObject *shape = NULL;
    if (!PyArg_ParseTuple(field, "siO!p", &name, &dtype, &PyTuple_Type, &shape, &ragged))
        return false;
    if (PyTuple_Size(shape) >= FEEDLINE_MAX_RANK) {
        PyErr_Format(PyExc_ValueError, "field \"%s\" has over %d dimensions", name, FEEDLINE_MAX_RANK - 1);
        return false;
    }
    type.dtype = (feedline_dtype)dtype;
    type.rank = (int32_t)PyTuple_Size(shape);
    type.ragged = ragged;
    for (int axis = 0; axis < type.rank; axis++)
        type.shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
    host->setup_declare(setup, name, &type);
    return !PyErr_Occurred();
}

static bool declare(const struct python_step *step, feedline_setup *setup)
{
    OWNED PyObject *declaration = PyObject_CallMethod(step->object, "declare", NULL);
    int open_fields = 0, changes_count = 0;
    unsigned long long window = 0;
    PyObject *fields = NULL, *versions = NULL;
    if (!declaration || !PyArg_ParseTuple(declaration, "pO!pKO!", &open_fields, &PyTuple_Type, &fields,
                                          &changes_count, &window, &PyTuple_Type, &versions))
        return false;
    if (open_fields)
        host->setup_open_fields(setup, FEEDLINE_ANY_DTYPE);
    if (changes_count)
        host->setup_changes_count(setup);
    if (window)
        host->setup_window(setup, window);
    for (Py_ssize_t at = 0; at < PyTuple_Size(fields); at++) {
        if (!declare_field(setup, PyTuple_GetItem(fields, at)))
            return false;
    }
    for (Py_ssize_t at = 0; at < PyTuple_Size(versions); at++) {
        const char *name = NULL, *version = NULL;
        if (!PyArg_ParseTuple(PyTuple_GetItem(versions, at), "ss", &name, &version))
            return false;
        host->setup_version(setup, name, version);
    }
    return true;
}

static void step_destroy(void *state)
{
    struct python_step *step = state;
    ENTER_PYTHON;
    OWNED PyObject *closed = step->object ? PyObject_CallMethod(step->object, "close", NULL) : NULL;
    PyErr_Clear();
    if (step->listing)
        listing_end_loan(step->listing);
    Py_XDECREF(step->listing);
    Py_XDECREF(step->choice);
    Py_XDECREF(step->convert_bfloat16);
    Py_XDECREF(step->object);
    keys_free(&step->keys);
    PyMem_Free(step);
}

static feedline_status step_create(feedline_setup *setup, void **state, feedline_error *error)
{
    const char *settings = host->setup_json(setup);
    ENTER_PYTHON;
    struct python_step *step = PyMem_Calloc(1, sizeof *step);
    if (!step)
        return host->fail(error, FEEDLINE_FAILED, "out of memory");
    if (tensors_prepare() && (step->object = PyObject_CallFunction(create_object, "y", settings)) &&
        (step->convert_bfloat16 = PyObject_GetAttrString(step->object, "convert_bfloat16")) &&
        declare(step, setup)) {
        *state = step;
        return FEEDLINE_OK;
    }
    errors_catch(error);
    step_destroy(step);
    return error->status;
}

/* ---- Sources ---- */

static feedline_status source_list(void *state, feedline_listing *listing, feedline_error *error)
{
    const struct python_step *step = state;
    adopt_thread();
    ENTER_PYTHON;
    OWNED PyObject *lent = listing_lend(host, listing);
    if (!lent)
        return errors_catch(error);
    OWNED PyObject *result = PyObject_CallMethod(step->object, "list_shards", "O", lent);
    listing_end_loan(lent);
    return result ? FEEDLINE_OK : errors_catch(error);
}

static feedline_status source_open(void *state, const feedline_listing *listing, feedline_setup *setup,
                                   feedline_error *error)
{
    struct python_step *step = state;
    adopt_thread();
    ENTER_PYTHON;
    step->listing = listing_lend(host, listing);
    OWNED PyObject *result =
        step->listing ? PyObject_CallMethod(step->object, "open", "O", step->listing) : NULL;
    return result && declare(step, setup) ? FEEDLINE_OK : errors_catch(error);
}

static feedline_status source_read(void *state, const feedline_record *record, feedline_sample *sample,
                                   feedline_error *error)
{
    const struct python_step *step = state;
    adopt_thread();
    ENTER_PYTHON;
    OWNED PyObject *fields = PyObject_CallMethod(step->object, "read", "KKKK", record->shard, record->number,
                                                 host->sample_random(sample), host->sample_epoch(sample));
    return fields && sample_from_python(host, sample, fields) ? FEEDLINE_OK : errors_catch(error);
}

static void source_describe(void *state, const feedline_record *record, char *text, size_t size)
{
    const struct python_step *step = state;
    ENTER_PYTHON;
    OWNED PyObject *place =
        PyObject_CallMethod(step->object, "describe", "KK", record->shard, record->number);
    OWNED PyObject *bytes = place ? name_to_bytes(place) : NULL;
    PyErr_Clear();
    snprintf(text, size, "%s", bytes ? PyBytes_AsString(bytes) : "a record");
}

/* ---- Operators ---- */

static PyObject *inputs_of(struct python_step *step, feedline_sample *sample)
{
    return sample_to_python(host, sample, &step->keys, step->convert_bfloat16);
}

static feedline_status operator_apply(void *state, feedline_sample *sample, feedline_error *error)
{
    struct python_step *step = state;
    if (sample_complete(host, sample, error) != FEEDLINE_OK)
        return error->status;
    adopt_thread();
    ENTER_PYTHON;
    uint64_t key = host->sample_random(sample);
    OWNED PyObject *result = Py_NewRef(Py_None);
    while (result == Py_None)
        replace_object(&result,
                       PyObject_CallMethod(step->object, "apply", "NKKK", inputs_of(step, sample), key,
                                           host->sample_epoch(sample), host->sample_position(sample)));
    if (result == Py_False)
        host->sample_drop(sample);
    bool done = result && (PyBool_Check(result) || sample_from_python(host, sample, result));
    return done ? FEEDLINE_OK : errors_catch(error);
}

static PyObject *list_inputs(struct python_step *step, feedline_sample **samples, size_t count)
{
    PyObject *inputs = PyList_New((Py_ssize_t)count);
    for (size_t at = 0; inputs && at < count; at++)
        list_put(&inputs, at, inputs_of(step, samples[at]));
    return inputs;
}

static PyObject *call_window(struct python_step *step, feedline_sample **samples, size_t count, uint64_t key)
{
    PyObject *outputs = Py_NewRef(Py_None);
    while (outputs == Py_None)
        replace_object(&outputs, PyObject_CallMethod(
                                     step->object, "apply_window", "NKKK", list_inputs(step, samples, count),
                                     key, host->sample_epoch(*samples), host->sample_position(*samples)));
    return outputs;
}

/* A window's fault does not say whose it is, so each sample is tried alone. Leaves out those to be skipped.
 */
static feedline_status drop_bad_records(struct python_step *step, feedline_window *window,
                                        feedline_sample **samples, size_t *count, uint64_t key,
                                        feedline_error *error)
{
    size_t sound = 0;
    for (size_t at = 0; at < *count; at++) {
        OWNED PyObject *outputs = call_window(step, &samples[at], 1, key);
        feedline_error own;
        if (outputs || errors_catch(&own) != FEEDLINE_BAD_RECORD) {
            samples[sound++] = samples[at];
            continue;
        }
        *error = own;
        if (host->window_blame(window, samples[at], error) != FEEDLINE_OK)
            return error->status;
    }
    bool found = sound < *count;
    *count = sound;
    return found ? FEEDLINE_OK : error->status;
}

/* Where there are as many outputs as inputs, each takes over its input, and so its record's name. */
static feedline_status run_window(struct python_step *step, feedline_window *window,
                                  feedline_sample **samples, size_t count, feedline_error *error)
{
    uint64_t key = host->sample_random(samples[0]);
    OWNED PyObject *outputs = NULL;
    while (count && !(outputs = call_window(step, samples, count, key))) {
        if (errors_catch(error) != FEEDLINE_BAD_RECORD ||
            drop_bad_records(step, window, samples, &count, key, error) != FEEDLINE_OK)
            return error->status;
    }
    Py_ssize_t made = outputs ? PyList_Size(outputs) : 0;
    for (Py_ssize_t at = 0; at < made; at++) {
        feedline_sample *sample = (size_t)made == count ? samples[at] : host->window_new_sample(window);
        if (!sample_from_python(host, sample, PyList_GetItem(outputs, at)))
            return errors_catch(error);
        host->window_emit(window, sample);
    }
    return FEEDLINE_OK;
}

static feedline_status operator_apply_window(void *state, feedline_window *window, feedline_error *error)
{
    size_t count = host->window_count(window), sound = 0;
    if (count == 0)
        return FEEDLINE_OK;
    feedline_sample **samples =
        host->sample_alloc(host->window_sample(window, 0), count * sizeof(feedline_sample *));
    for (size_t at = 0; at < count; at++) {
        feedline_sample *sample = host->window_sample(window, at);
        if (sample_complete(host, sample, error) == FEEDLINE_OK)
            samples[sound++] = sample;
        else if (host->window_blame(window, sample, error) != FEEDLINE_OK)
            return error->status;
    }
    adopt_thread();
    ENTER_PYTHON;
    return sound ? run_window(state, window, samples, sound, error) : FEEDLINE_OK;
}

/* ---- The plugin ---- */

enum { MOST_STEPS = 16 };

struct definition {
    feedline_plugin plugin;
    feedline_source sources[MOST_STEPS];
    feedline_operator operators[MOST_STEPS];
    const feedline_source *source_list[MOST_STEPS + 1];
    const feedline_operator *operator_list[MOST_STEPS + 1];
    PyObject *arguments;         /* which own the names and schemas */
    struct definition *replaced; /* a library may use it until the process exits */
};

static struct definition *definition;

static const feedline_plugin *entry_point(const feedline_host *given)
{
    host = given ?: host;
    return &definition->plugin;
}

static bool fill_definition(struct definition *made, PyObject *sources, PyObject *operators)
{
    for (Py_ssize_t at = 0; at < PyTuple_Size(sources); at++) {
        feedline_source *source = &made->sources[at];
        *source = (feedline_source){.create = step_create,
                                    .destroy = step_destroy,
                                    .list = source_list,
                                    .open = source_open,
                                    .read = source_read,
                                    .describe = source_describe};
        int is_table = 0;
        if (!PyArg_ParseTuple(PyTuple_GetItem(sources, at), "ssp", &source->name, &source->schema, &is_table))
            return false;
        source->table = is_table ? &python_table : NULL;
        made->source_list[at] = source;
    }
    for (Py_ssize_t at = 0; at < PyTuple_Size(operators); at++) {
        feedline_operator *op = &made->operators[at];
        *op = (feedline_operator){.create = step_create,
                                  .destroy = step_destroy,
                                  .apply = operator_apply,
                                  .apply_window = operator_apply_window};
        if (!PyArg_ParseTuple(PyTuple_GetItem(operators, at), "ssp", &op->name, &op->schema, &(int){0}))
            return false;
        made->operator_list[at] = op;
    }
    made->plugin = (feedline_plugin){
        .abi = FEEDLINE_PLUGIN_ABI, .sources = made->source_list, .operators = made->operator_list};
    return true;
}

PyObject *steps_define(PyObject *module, PyObject *arguments)
{
    PyObject *sources, *operators, *create;
    if (!PyArg_ParseTuple(arguments, "O!O!O", &PyTuple_Type, &sources, &PyTuple_Type, &operators, &create))
        return NULL;
    if (PyTuple_Size(sources) > MOST_STEPS || PyTuple_Size(operators) > MOST_STEPS)
        return PyErr_Format(PyExc_ValueError, "at most %d steps of a kind may be defined", MOST_STEPS);
    struct definition *made = calloc(1, sizeof *made);
    if (!made)
        return PyErr_NoMemory();
    made->arguments = Py_NewRef(arguments);
    made->replaced = definition;
    definition = made;
    create_object = create;
    return fill_definition(made, sources, operators) ? PyCapsule_New((void *)entry_point, NULL, NULL) : NULL;
}
