/* save_snapshot runs a feedline_snapshot to its end. */
#include "native.h"

struct saving {
    feedline_snapshot_options options;
    feedline_snapshot *snapshot;
};

static feedline_status open_snapshot(const feedline_loader_options *options, void *context,
                                     feedline_error *error)
{
    struct saving *saving = context;
    return feedline_snapshot_open(options, &saving->options, &saving->snapshot, error);
}

static bool show_progress(feedline_snapshot *snapshot, PyObject *show)
{
    feedline_snapshot_progress at = {0};
    feedline_snapshot_stats(snapshot, &at);
    OWNED PyObject *result =
        PyObject_CallFunction(show, "KKKKK", at.samples, at.bytes, at.skipped, at.position,
                              at.length == FEEDLINE_UNKNOWN ? 0 : at.length);
    return result != NULL;
}

static bool write_all(feedline_snapshot *snapshot, struct notes *notes, PyObject *report, PyObject *show)
{
    feedline_error error;
    feedline_status status = FEEDLINE_AGAIN;
    while (status == FEEDLINE_AGAIN) {
        WITHOUT_GIL(status = feedline_snapshot_write(snapshot, WAIT_SECONDS, &error));
        if (PyErr_CheckSignals() != 0 || !notes_deliver(notes, report) || !show_progress(snapshot, show))
            return false;
    }
    return status == FEEDLINE_OK || errors_raise(&error);
}

PyObject *snapshot_save(PyObject *module, PyObject *arguments)
{
    struct saving saving = {0};
    PyObject *settings, *report, *show;
    unsigned long long chunk_records = 0;
    if (!PyArg_ParseTuple(arguments, "O!yKOO", &PyDict_Type, &settings, &saving.options.path, &chunk_records,
                          &report, &show))
        return NULL;
    saving.options.chunk_records = chunk_records;
    struct notes *notes = notes_create();
    bool saved = notes && options_open(settings, notes, open_snapshot, &saving) &&
                 write_all(saving.snapshot, notes, report, show);
    WITHOUT_GIL(feedline_snapshot_close(saving.snapshot));
    notes_destroy(notes);
    return saved ? Py_NewRef(Py_None) : NULL;
}
