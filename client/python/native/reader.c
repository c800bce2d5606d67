/* Reader is a feedline_loader, and Pass iterates over one of its epochs. Any Python thread may call. */
#include "native.h"

#include <structmember.h>
#include <unistd.h>

enum { TURN_POLL_MICROSECONDS = 200 };

static const feedline_error closed = {.status = FEEDLINE_CANCELLED, .message = "the loader is closed"};

struct reader {
    PyObject base;
    feedline_loader *loader; /* NULL once closed */
    struct output output;
    struct notes *notes;
    PyObject *report;
    PyObject *pause; /* if set, it does the waiting, and may do the work that is waited for */
    pid_t pid;
    uint64_t tickets, serving; /* the library takes one caller at a time, so threads queue */
    uint64_t pass;             /* the only one that may still be iterated */
    unsigned long long left;   /* elements that `take` still allows */
    char begun;                /* this epoch has handed over an element since it was entered or restored */
    int failure;               /* the status, or 0 */
    feedline_stats last_stats;
    PyObject *last_parts;  /* once closed */
    char *last_checkpoint; /* once closed, if the loader had one */
};

struct pass {
    PyObject base;
    struct reader *reader; /* NULL at the end */
    PyObject *keeper;      /* whose finalizer would close the reader */
    uint64_t number;
};

PyTypeObject *pass_type;

static void end_turn(struct reader *reader)
{
    reader->serving++;
}

/* First come, first served, under the GIL: with a mutex, a thread that waits for data would take it again
 * before another could save a checkpoint or close. */
static void await_turn(struct reader *reader)
{
    uint64_t ticket = reader->tickets++;
    while (reader->serving != ticket && reader->pid == getpid())
        WITHOUT_GIL(usleep(TURN_POLL_MICROSECONDS));
}

static bool take_turn(struct reader *reader)
{
    await_turn(reader);
    if (reader->loader)
        return true;
    end_turn(reader);
    errors_raise(&closed);
    return false;
}

/* Python code runs here, and may use the reader, so never call it during a turn. */
static bool catch_up(struct reader *reader)
{
    return PyErr_CheckSignals() == 0 && notes_deliver(reader->notes, reader->report);
}

static double wait_seconds(const struct reader *reader)
{
    return reader->pause ? 0 : WAIT_SECONDS;
}

/* Between two tries, and so outside a turn. */
static bool pause_after(struct reader *reader, feedline_status status)
{
    if (status != FEEDLINE_AGAIN || !reader->pause)
        return true;
    OWNED PyObject *result = PyObject_CallNoArgs(reader->pause);
    return result != NULL;
}

static PyObject *raise_after_notes(struct reader *reader, const feedline_error *error)
{
    return notes_deliver(reader->notes, reader->report) ? errors_raise(error) : NULL;
}

/* ---- Pass ---- */

static feedline_status fetch(struct reader *reader, feedline_element **element, feedline_error *error)
{
    /* Giving up the GIL costs more than a small element does. */
    feedline_status status = feedline_loader_next(reader->loader, 0, element, error);
    if (status == FEEDLINE_AGAIN)
        WITHOUT_GIL(status = feedline_loader_next(reader->loader, wait_seconds(reader), element, error));

    if (status == FEEDLINE_OK) {
        reader->begun = true;
        reader->left--;
    } else if (status == FEEDLINE_END) {
        reader->begun = false;
        reader->pass++;
    } else if (status != FEEDLINE_AGAIN) {
        reader->failure = (int)status;
    }
    return status;
}

static PyObject *pass_next(PyObject *self)
{
    struct pass *pass = (struct pass *)self;
    OWNED PyObject *held = Py_XNewRef((PyObject *)pass->reader);
    struct reader *reader = pass->reader;
    feedline_element *element = NULL;
    feedline_error error;
    feedline_status status = FEEDLINE_AGAIN;
    while (status == FEEDLINE_AGAIN) {
        if (!reader || !catch_up(reader) || !take_turn(reader))
            return NULL;
        if (!pass->reader || !reader->left) {
            status = FEEDLINE_END;
        } else if (pass->number == reader->pass) {
            status = fetch(reader, &element, &error);
        } else {
            status = FEEDLINE_INVALID;
            error = (feedline_error){.status = status,
                                     .message = "this iterator is out of date: since it was made, the loader "
                                                "has begun another pass or been moved to another position"};
        }
        end_turn(reader);
        if (!pause_after(reader, status))
            return NULL;
    }
    if (status == FEEDLINE_OK)
        return element_to_python(element, &reader->output);
    if (status != FEEDLINE_END)
        return raise_after_notes(reader, &error);
    Py_CLEAR(pass->reader);
    notes_deliver(reader->notes, reader->report);
    return NULL;
}

static int pass_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT((PyObject *)Py_TYPE(self));
    Py_VISIT(((struct pass *)self)->keeper);
    return 0;
}

static void pass_free(PyObject *self)
{
    struct pass *pass = (struct pass *)self;
    PyObject_GC_UnTrack(self);
    Py_XDECREF((PyObject *)pass->reader);
    Py_XDECREF(pass->keeper);
    free_object(self);
}

PyType_Spec pass_spec = {
    .name = "feedline._core.Pass",
    .basicsize = sizeof(struct pass),
    .flags = Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_tp_traverse, pass_traverse},
                             {Py_tp_dealloc, pass_free},
                             {Py_tp_iter, PyObject_SelfIter},
                             {Py_tp_iternext, pass_next},
                             {0}},
};

/* ---- Reader ---- */

static PyObject *count_or_none(uint64_t count)
{
    return count == FEEDLINE_UNKNOWN ? Py_NewRef(Py_None) : PyLong_FromUnsignedLongLong(count);
}

static PyObject *reader_begin_pass(PyObject *self, PyObject *keeper)
{
    struct reader *reader = (struct reader *)self;
    struct pass *pass = PyObject_GC_New(struct pass, pass_type);
    if (!pass)
        return NULL;
    pass->reader = (struct reader *)Py_NewRef(self);
    pass->keeper = Py_NewRef(keeper);
    pass->number = ++reader->pass;
    PyObject_GC_Track(pass);
    return (PyObject *)pass;
}

static PyObject *reader_length(PyObject *self, PyObject *unused)
{
    struct reader *reader = (struct reader *)self;
    uint64_t length = 0;
    feedline_error error;
    feedline_status status = FEEDLINE_AGAIN;
    while (status == FEEDLINE_AGAIN) {
        if (!catch_up(reader) || !take_turn(reader))
            return NULL;
        WITHOUT_GIL(status = feedline_loader_length(reader->loader, wait_seconds(reader), &length, &error));
        end_turn(reader);
        if (!pause_after(reader, status))
            return NULL;
    }
    if (status != FEEDLINE_OK) {
        reader->failure = (int)status;
        return raise_after_notes(reader, &error);
    }
    return count_or_none(length);
}

/* Ends the turn of a call that changes the position. */
static PyObject *finish_move(struct reader *reader, feedline_status status, const feedline_error *error)
{
    end_turn(reader);
    if (status != FEEDLINE_OK)
        return errors_raise(error);
    reader->begun = false;
    reader->failure = 0;
    reader->pass++;
    Py_RETURN_NONE;
}

static PyObject *reader_set_epoch(PyObject *self, PyObject *number)
{
    struct reader *reader = (struct reader *)self;
    unsigned long long epoch = PyLong_AsUnsignedLongLong(number);
    if (PyErr_Occurred() || !take_turn(reader))
        return NULL;
    feedline_error error;
    feedline_status status;
    WITHOUT_GIL(status = feedline_loader_set_epoch(reader->loader, epoch, &error));
    return finish_move(reader, status, &error);
}

static PyObject *reader_restore(PyObject *self, PyObject *arguments)
{
    struct reader *reader = (struct reader *)self;
    const char *checkpoint = NULL;
    int may_remix = 0;
    if (!PyArg_ParseTuple(arguments, "s|p", &checkpoint, &may_remix) || !take_turn(reader))
        return NULL;
    feedline_error error;
    feedline_status status;
    WITHOUT_GIL(status = (may_remix ? feedline_loader_remix : feedline_loader_restore)(reader->loader,
                                                                                       checkpoint, &error));
    return finish_move(reader, status, &error);
}

static PyObject *reader_save(PyObject *self, PyObject *unused)
{
    struct reader *reader = (struct reader *)self;
    char *checkpoint = NULL;
    feedline_error error = closed;
    feedline_status status = closed.status;
    await_turn(reader);
    if (reader->loader)
        WITHOUT_GIL(status = feedline_loader_save(reader->loader, &checkpoint, &error));
    end_turn(reader);
    if (reader->last_checkpoint)
        return PyUnicode_FromString(reader->last_checkpoint);
    if (status != FEEDLINE_OK)
        return errors_raise(&error);
    PyObject *text = PyUnicode_FromString(checkpoint);
    feedline_free(checkpoint);
    return text;
}

static PyObject *reader_stats(PyObject *self, PyObject *unused)
{
    struct reader *reader = (struct reader *)self;
    feedline_stats *stats = &reader->last_stats;
    if (reader->loader)
        feedline_loader_stats(reader->loader, stats);
    return Py_BuildValue("KKKKKKddKNKK", stats->epoch, stats->elements, stats->samples, stats->bytes,
                         stats->skipped, stats->dropped, stats->elapsed, stats->waited, stats->position,
                         count_or_none(stats->length), stats->files_indexed, stats->files);
}

static PyObject *list_parts(feedline_loader *loader)
{
    size_t count = feedline_loader_parts(loader, NULL, 0);
    feedline_part_stats *parts = PyMem_Calloc(count + 1, sizeof *parts);
    if (!parts)
        return PyErr_NoMemory();
    feedline_loader_parts(loader, parts, count);
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++)
        list_put(&list, i,
                 Py_BuildValue("zKNd", parts[i].name, parts[i].samples, count_or_none(parts[i].tokens),
                               parts[i].passes));
    PyMem_Free(parts);
    return list;
}

static PyObject *reader_parts(PyObject *self, PyObject *unused)
{
    struct reader *reader = (struct reader *)self;
    if (reader->loader)
        return list_parts(reader->loader);
    return reader->last_parts ? Py_NewRef(reader->last_parts) : PyList_New(0);
}

/* The last checkpoint is made within the turn, so that another thread finds either that or the loader. */
static void close_loader(struct reader *reader)
{
    await_turn(reader);
    feedline_loader *loader = reader->loader;
    if (loader) {
        feedline_error has_none;
        feedline_loader_stats(loader, &reader->last_stats);
        feedline_loader_cancel(loader); /* so that saving starts no new work */
        WITHOUT_GIL(feedline_loader_save(loader, &reader->last_checkpoint, &has_none));
    }
    reader->loader = NULL;
    end_turn(reader);
    if (loader)
        WITHOUT_GIL(feedline_loader_close(loader));
}

static PyObject *reader_close(PyObject *self, PyObject *unused)
{
    struct reader *reader = (struct reader *)self;
    if (reader->loader)
        replace_object(&reader->last_parts, list_parts(reader->loader));
    PyErr_Clear(); /* closing matters more */
    close_loader(reader);
    return notes_deliver(reader->notes, reader->report) ? Py_NewRef(Py_None) : NULL;
}

static void reader_free(PyObject *self)
{
    struct reader *reader = (struct reader *)self;
    close_loader(reader);
    feedline_free(reader->last_checkpoint);
    Py_XDECREF(reader->last_parts);
    notes_destroy(reader->notes);
    keys_free(&reader->output.keys);
    Py_XDECREF(reader->output.convert);
    Py_XDECREF(reader->output.convert_bfloat16);
    Py_XDECREF(reader->output.rebuild);
    Py_XDECREF(reader->report);
    Py_XDECREF(reader->pause);
    free_object(self);
}

static feedline_status open_loader(const feedline_loader_options *options, void *reader,
                                   feedline_error *error)
{
    return feedline_loader_open(options, &((struct reader *)reader)->loader, error);
}

static PyObject *reader_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    PyObject *options, *convert, *convert_bfloat16, *rebuild, *report;
    unsigned long long take = 0;
    if (!tensors_prepare() || !PyArg_ParseTuple(arguments, "O!KOOOO", &PyDict_Type, &options, &take, &convert,
                                                &convert_bfloat16, &rebuild, &report))
        return NULL;
    OWNED PyObject *self = PyType_GenericAlloc(type, 0);
    struct reader *reader = (struct reader *)self;
    if (!reader)
        return NULL;
    reader->output = (struct output){.convert = Py_NewRef(convert),
                                     .convert_bfloat16 = Py_NewRef(convert_bfloat16),
                                     .rebuild = Py_NewRef(rebuild),
                                     .is_unstacked = PyDict_GetItemString(options, "unstacked") == Py_True};
    reader->report = Py_NewRef(report);
    reader->pid = getpid();
    reader->left = take;
    reader->notes = notes_create();
    return reader->notes && options_open(options, reader->notes, open_loader, reader) ? Py_NewRef(self)
                                                                                      : NULL;
}

static PyMethodDef reader_methods[] = {
    {"begin_pass", reader_begin_pass, METH_O},
    {"length", reader_length, METH_NOARGS},
    {"set_epoch", reader_set_epoch, METH_O},
    {"restore", reader_restore, METH_VARARGS},
    {"save", reader_save, METH_NOARGS},
    {"stats", reader_stats, METH_NOARGS},
    {"parts", reader_parts, METH_NOARGS},
    {"close", reader_close, METH_NOARGS},
    {0},
};

static PyMemberDef reader_members[] = {
    {"begun", T_BOOL, offsetof(struct reader, begun), READONLY},
    {"failure", T_INT, offsetof(struct reader, failure), READONLY},
    {"left", T_ULONGLONG, offsetof(struct reader, left)},
    {"pause", T_OBJECT, offsetof(struct reader, pause)},
    {0},
};

PyType_Spec reader_spec = {
    .name = "feedline._core.Reader",
    .basicsize = sizeof(struct reader),
    .flags = Py_TPFLAGS_IMMUTABLETYPE,
    .slots = (PyType_Slot[]){{Py_tp_new, reader_new},
                             {Py_tp_dealloc, reader_free},
                             {Py_tp_methods, reader_methods},
                             {Py_tp_members, reader_members},
                             {0}},
};
