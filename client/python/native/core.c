/* feedline._core: libfeedline for Python. _core.pyi has its signatures. */
#include "native.h"

#include "common/base/host.h"
#include "common/base/thread.h"

static PyObject *usable_cores(PyObject *module, PyObject *unused)
{
    return PyLong_FromUnsignedLong(host_usable_cores());
}

static PyObject *check_pipeline(PyObject *module, PyObject *text)
{
    const char *pipeline = NULL;
    if (!PyArg_Parse(text, "s", &pipeline))
        return NULL;
    feedline_error error;
    return errors_check(feedline_check_pipeline(pipeline, false, &error), &error);
}

static PyObject *load_plugin(PyObject *module, PyObject *bytes)
{
    const char *path = NULL;
    if (!PyArg_Parse(bytes, "y", &path))
        return NULL;
    feedline_error error;
    return errors_check(feedline_load_plugin(path, &error), &error);
}

static PyObject *add_plugin(PyObject *module, PyObject *capsule)
{
    feedline_plugin_entry_point *entry = (feedline_plugin_entry_point *)PyCapsule_GetPointer(capsule, NULL);
    feedline_error error;
    return entry ? errors_check(feedline_add_plugin(entry, &error), &error) : NULL;
}

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "feedline._core",
    .m_size = -1,
    .m_methods = (PyMethodDef[]){{"usable_cores", usable_cores, METH_NOARGS},
                                 {"check_pipeline", check_pipeline, METH_O},
                                 {"load_plugin", load_plugin, METH_O},
                                 {"add_plugin", add_plugin, METH_O},
                                 {"save_snapshot", snapshot_save, METH_VARARGS},
                                 {"describe", describe_dataset, METH_O},
                                 {"digest", digest_value, METH_VARARGS},
                                 {"define_steps", steps_define, METH_VARARGS},
                                 {0}},
};

/* The type lasts as long as the process. */
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    OWNED PyObject *module = PyModule_Create(&definition);
    if (!module || PyModule_AddStringConstant(module, "version", feedline_version()) < 0)
        return NULL;
    bool is_ready = digest_prepare() && add_type(module, &cluster_spec) && add_type(module, &reader_spec) &&
                    (pass_type = add_type(module, &pass_spec)) &&
                    (file_type = add_type(module, &file_spec)) &&
                    (listing_type = add_type(module, &listing_spec));
    return is_ready ? Py_NewRef(module) : NULL;
}
