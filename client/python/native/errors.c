#include "native.h"

static PyObject *errors_module(void)
{
    return PyImport_ImportModule("feedline._errors");
}

PyObject *errors_raise(const feedline_error *error)
{
    OWNED PyObject *module = errors_module();
    if (!module)
        return NULL;
    OWNED PyObject *exception =
        PyObject_CallMethod(module, "from_status", "iy", error->status, error->message);
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    return NULL;
}

PyObject *errors_check(feedline_status status, const feedline_error *error)
{
    return status == FEEDLINE_OK ? Py_NewRef(Py_None) : errors_raise(error);
}

static PyObject *take_exception(void)
{
    OWNED PyObject *type = NULL, *traceback = NULL;
    PyObject *exception = NULL;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback)
        PyException_SetTraceback(exception, traceback);
    return exception;
}

feedline_status errors_catch(feedline_error *error)
{
    OWNED PyObject *exception = take_exception();
    OWNED PyObject *module = errors_module();
    OWNED PyObject *pair = module ? PyObject_CallMethod(module, "to_status", "(O)", exception) : NULL;
    int status = 0;
    const char *message = NULL;
    if (!pair || !PyArg_ParseTuple(pair, "iy", &status, &message)) {
        PyErr_Clear();
        status = FEEDLINE_FAILED;
        message = PyExceptionClass_Name((PyObject *)Py_TYPE(exception));
    }
    (void)snprintf(error->message, sizeof error->message, "%s", message);
    return error->status = (feedline_status)status;
}
