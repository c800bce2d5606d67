/* feedline.worker._host: the C worker, inside Python. It is a module of its own so that trainers do not
 * load the worker's library and its codecs. The Python package brings the steps that run Python, as a plugin.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <feedline/worker.h>

#include "common/process/heap.h"
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "worker/python/stores.h"
#include "worker/python/thrift.h"

static PyObject *end_with_parent(PyObject *module, PyObject *unused)
{
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 ? Py_NewRef(Py_None) : PyErr_SetFromErrno(PyExc_OSError);
}

static pid_t worker_process;
static pthread_t awaiting_thread;

/* The threads that run user code block no signals, for the sake of the programs that it starts, so one that
 * the worker awaits may land on them. In a child that user code forked, it has its usual effect. */
static void relay(int number)
{
    if (getpid() == worker_process) {
        pthread_kill(awaiting_thread, number);
    } else {
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    }
}

static void relay_stop_signals(void)
{
    worker_process = getpid();
    awaiting_thread = pthread_self();
    struct sigaction action = {.sa_handler = relay, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static char **borrow_words(PyObject *tuple)
{
    char **words = PyMem_Calloc((size_t)PyTuple_Size(tuple) + 1, sizeof *words);
    if (!words)
        PyErr_NoMemory();
    for (Py_ssize_t at = 0; words && at < PyTuple_Size(tuple); at++) {
        if (!(words[at] = PyBytes_AsString(PyTuple_GetItem(tuple, at)))) {
            PyMem_Free((void *)words);
            return NULL;
        }
    }
    return words;
}

static PyObject *run(PyObject *module, PyObject *arguments)
{
    PyObject *capsule, *words;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyCapsule_Type, &capsule, &PyTuple_Type, &words))
        return NULL;
    feedline_plugin_entry_point *entry = (feedline_plugin_entry_point *)PyCapsule_GetPointer(capsule, NULL);
    feedline_error error;
    if (!entry)
        return NULL;
    if (feedline_worker_add_plugin(entry, &error) != FEEDLINE_OK)
        return PyErr_Format(PyExc_RuntimeError, "%s", error.message);

    char **argv = borrow_words(words);
    if (!argv)
        return NULL;
    int argc = (int)PyTuple_Size(words);
    relay_stop_signals();
    heap_keep_freed(); /* user code makes and drops large arrays for each sample */
    mallopt(M_ARENA_MAX,
            1); /* or each thread would keep all that it has ever needed; it has about one core */
    PyThreadState *paused = PyEval_SaveThread();
    int exit_code = feedline_worker_main(argc, argv);
    PyEval_RestoreThread(paused);
    PyMem_Free((void *)argv);
    return PyLong_FromLong(exit_code);
}

/* ---- A worker inside a trainer ---- */

static PyObject *finish(feedline_status status, const feedline_error *error)
{
    return status == FEEDLINE_OK ? Py_NewRef(Py_None)
                                 : PyErr_Format(PyExc_RuntimeError, "%s", error->message);
}

static PyObject *is_running(PyObject *module, PyObject *unused)
{
    return PyBool_FromLong(worker_process != 0);
}

static PyObject *add_plugin(PyObject *module, PyObject *capsule)
{
    feedline_plugin_entry_point *entry = (feedline_plugin_entry_point *)PyCapsule_GetPointer(capsule, NULL);
    feedline_error error;
    return entry ? finish(feedline_worker_add_plugin(entry, &error), &error) : NULL;
}

static PyObject *load_plugin(PyObject *module, PyObject *bytes)
{
    const char *path = PyBytes_AsString(bytes);
    feedline_error error;
    return path ? finish(feedline_worker_load_plugin(path, &error), &error) : NULL;
}

static PyObject *start(PyObject *module, PyObject *arguments)
{
    feedline_access access = {0};
    feedline_worker_options options = {.access = &access};
    if (!PyArg_ParseTuple(arguments, "ssI", &options.dispatcher, &access.token, &options.threads))
        return NULL;
    feedline_worker *worker = NULL;
    feedline_error error;
    feedline_status status = feedline_worker_start(&options, &worker, &error);
    return status == FEEDLINE_OK ? PyCapsule_New(worker, NULL, NULL) : finish(status, &error);
}

static PyObject *stop(PyObject *module, PyObject *capsule)
{
    feedline_worker *worker = PyCapsule_GetPointer(capsule, NULL);
    if (!worker)
        return NULL;
    PyThreadState *paused = PyEval_SaveThread();
    feedline_worker_stop(worker, 0);
    PyEval_RestoreThread(paused);
    Py_RETURN_NONE;
}

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "feedline.worker._host",
    .m_size = -1,
    .m_methods = (PyMethodDef[]){{"end_with_parent", end_with_parent, METH_NOARGS},
                                 {"run", run, METH_VARARGS},
                                 {"is_running", is_running, METH_NOARGS},
                                 {"add_plugin", add_plugin, METH_O},
                                 {"load_plugin", load_plugin, METH_O},
                                 {"host_stores", host_stores, METH_O},
                                 {"thrift_fields", thrift_fields, METH_VARARGS},
                                 {"thrift_items", thrift_items, METH_VARARGS},
                                 {"start", start, METH_VARARGS},
                                 {"stop", stop, METH_O},
                                 {0}},
};

PyMODINIT_FUNC PyInit__host(void);

PyMODINIT_FUNC PyInit__host(void)
{
    return PyModule_Create(&definition);
}
