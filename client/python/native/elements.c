#include "native.h"

#include "common/base/memory.h"

/* A view keeps its whole element alive. People keep an epoch's labels, and should not thereby keep its
 * images, so a field that is this many times smaller than the largest is copied. */
enum { COPY_RATIO = 16 };

static void release_element(PyObject *capsule)
{
    feedline_element *element = PyCapsule_GetPointer(capsule, NULL);
    element->release(element);
}

static size_t field_size(const feedline_field *field)
{
    size_t size = 0;
    for (size_t at = 0; at < field->num_tensors; at++)
        size += field->tensors[at].size;
    return size;
}

static PyObject *convert_tensor(const feedline_tensor *tensor, PyObject *owner, const struct output *output)
{
    PyObject *convert = tensor->dtype == FEEDLINE_BFLOAT16 ? output->convert_bfloat16 : output->convert;
    PyObject *value = tensor_to_python(tensor, tensor->rank ? owner : NULL);
    if (value && convert != Py_None && tensor->dtype < FEEDLINE_STRING)
        replace_object(&value, call_with(convert, value));
    return value;
}

static PyObject *convert_field(const feedline_field *field, PyObject *owner, const struct output *output)
{
    if (!field->is_list)
        return convert_tensor(field->tensors, owner, output);
    PyObject *list = PyList_New((Py_ssize_t)field->num_tensors);
    for (size_t at = 0; list && at < field->num_tensors; at++)
        list_put(&list, at, convert_tensor(&field->tensors[at], owner, output));
    return list;
}

enum { FEW_FIELDS = 16 };

/* The fields in the order of the first sample's: each one's place, above its index. Unless it is `few`, free
 * it with PyMem_Free. */
static uint64_t *order_fields(const feedline_element *element, uint64_t few[FEW_FIELDS])
{
    uint64_t *order = element->num_fields <= FEW_FIELDS ? few : PyMem_New(uint64_t, element->num_fields);
    for (size_t at = 0; order && at < element->num_fields; at++)
        order[at] = element->traits[at].runs->place << 32 | at;
    if (order && element->num_fields > 1)
        qsort(order, element->num_fields, sizeof *order, compare_u64);
    return order;
}

static bool add_field(PyObject *fields, const feedline_element *element, size_t at, PyObject *owner,
                      struct output *output)
{
    OWNED PyObject *value = convert_field(&element->fields[at], owner, output);
    /* Unlike an array, a NumPy scalar can be a key or a set's member, as the number that it was could. */
    const char *kind = element->traits[at].runs->kind;
    if (value && output->convert == Py_None && *kind && strcmp(kind, "number") == 0)
        value = array_to_scalar(value);
    PyObject *key = value ? keys_get(&output->keys, at, element->fields[at].name) : NULL;
    return key && PyDict_SetItem(fields, key, value) == 0;
}

/* Kinds that only an unstacked batch has use for do not count. */
static bool needs_rebuilding(const feedline_element *element, size_t at)
{
    const feedline_traits *traits = &element->traits[at];
    for (const feedline_trait_run *run = traits->runs; run < traits->runs + traits->num_runs; run++)
        if (*run->kind && strcmp(run->kind, "number") != 0 && strcmp(run->kind, "list") != 0 &&
            strcmp(run->kind, "torch") != 0)
            return true;
    return element->fields[at].name[0] == '$';
}

/* By name, each field's list of (first, place, kind). */
static PyObject *traits_to_python(const feedline_element *element, struct output *output)
{
    OWNED PyObject *all = PyDict_New();
    for (size_t at = 0; all && at < element->num_fields; at++) {
        const feedline_traits *traits = &element->traits[at];
        OWNED PyObject *runs = PyList_New((Py_ssize_t)traits->num_runs);
        for (size_t i = 0; runs && i < traits->num_runs; i++) {
            const feedline_trait_run *run = &traits->runs[i];
            list_put(&runs, i, Py_BuildValue("KKN", run->first, run->place, name_to_python(run->kind)));
        }
        PyObject *key = runs ? keys_get(&output->keys, at, element->fields[at].name) : NULL;
        if (!key || PyDict_SetItem(all, key, runs) < 0)
            return NULL;
    }
    return Py_XNewRef(all);
}

static PyObject *convert_element(const feedline_element *element, PyObject *owner, struct output *output)
{
    size_t largest = 0;
    for (size_t at = 0; at < element->num_fields; at++)
        largest = Py_MAX(largest, field_size(&element->fields[at]));

    uint64_t few[FEW_FIELDS], *order = order_fields(element, few);
    OWNED PyObject *fields = order ? PyDict_New() : PyErr_NoMemory();
    bool is_plain = !output->is_unstacked;
    for (size_t i = 0; fields && i < element->num_fields; i++) {
        size_t at = (uint32_t)order[i];
        if (!add_field(fields, element, at,
                       field_size(&element->fields[at]) < largest / COPY_RATIO ? NULL : owner, output))
            Py_CLEAR(fields);
        is_plain = is_plain && !needs_rebuilding(element, at);
    }
    if (order != few)
        PyMem_Free(order);
    if (!fields || is_plain)
        return Py_XNewRef(fields);
    return PyObject_CallFunction(output->rebuild, "ON", fields, traits_to_python(element, output));
}

PyObject *element_to_python(feedline_element *element, struct output *output)
{
    /* Single values are copied, so an element of nothing else needs no owner. */
    bool has_arrays = false;
    for (size_t at = 0; at < element->num_fields; at++)
        has_arrays |= element->fields[at].is_list || element->fields[at].tensors->rank;
    OWNED PyObject *owner = has_arrays ? PyCapsule_New(element, NULL, release_element) : NULL;
    PyObject *converted = owner || !has_arrays ? convert_element(element, owner, output) : NULL;
    if (!owner)
        element->release(element);
    return converted;
}
