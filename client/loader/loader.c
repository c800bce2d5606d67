/* The caller's side of a loader: its thread waits for rows from the driver's reading, and makes the elements.
 */
#include "client/loader/loader.h"

#include "client/batch/element.h"
#include "client/loader/driver.h"
#include "client/loader/library.h"
#include "common/data/buffer.h"

enum {
    WAIT_SLICE_MS = 100,
    /* For the first checkpoint's digests. Later ones have them whenever they come. */
    DIGEST_WAIT_MS = 5000,
    CANCELLED_DIGEST_WAIT_MS = 500,
};

struct feedline_loader {
    struct loader_settings settings;
    unsigned generation;
    span_vec spans;   /* the caller's */
    bool windows_fit; /* likewise */
    struct loader_driver driver;

    /* Under the driver's lock. */
    bool is_cancelled;
    /* A pipeline that would ignore a window may be resumed, but not begun. */
    enum { START_FRESH, START_RESUMED, START_REFUSED } start;
    uint64_t digest_deadline_ms;
};

feedline_status feedline_loader_open(const feedline_loader_options *options, feedline_loader **loader,
                                     feedline_error *error)
{
    *loader = NULL;
    feedline_loader *opened = NEW(feedline_loader);
    if (settings_load(options, &opened->settings, error) != FEEDLINE_OK) {
        settings_free(&opened->settings);
        free(opened);
        return error->status;
    }
    opened->generation = library_generation();
    driver_init(&opened->driver, &opened->settings);
    *loader = opened;
    return FEEDLINE_OK;
}

static bool is_inherited(const feedline_loader *loader)
{
    return loader->generation != library_generation();
}

static feedline_status check_owner(const feedline_loader *loader, feedline_error *error)
{
    if (!is_inherited(loader))
        return FEEDLINE_OK;
    error_set(error, FEEDLINE_FAILED, "this loader belongs to the process that opened it, and not to a fork");
    return error_hint(error, "start child processes by spawning them, and open a loader in each");
}

typedef feedline_status question(struct reading *reading, void *answer, feedline_error *error);

/* With the lock held: asks until the reading can answer, or the wait has run out. */
static inline feedline_status await(feedline_loader *loader, double wait, question *ask, void *answer,
                                    feedline_error *error)
{
    TRY(driver_connect(&loader->driver, error));
    for (uint64_t deadline_ms = 0; !loader->is_cancelled;) {
        feedline_status status = ask(loader->driver.reading, answer, error);
        uint64_t now_ms = status == FEEDLINE_AGAIN ? clock_ms() : 0;
        if (status == FEEDLINE_AGAIN && reading_wait(loader->driver.reading, now_ms, error) != FEEDLINE_OK)
            status = error->status;
        driver_wake(&loader->driver);
        if (status != FEEDLINE_AGAIN)
            return status;
        meter_begin_wait(&loader->driver.meter);
        if (!deadline_ms)
            deadline_ms = wait < 0 ? NEVER_MS : now_ms + clock_seconds_to_ms(wait);
        if (now_ms >= deadline_ms)
            return FEEDLINE_AGAIN;
        thread_wait(&loader->driver.changed, &loader->driver.lock, MIN(deadline_ms, now_ms + WAIT_SLICE_MS));
    }
    return FAIL(error, FEEDLINE_CANCELLED, "the loader was cancelled");
}

static feedline_status ask_next(struct reading *reading, void *spans, feedline_error *error)
{
    return reading_next(reading, spans, error);
}

static feedline_status take_rows(feedline_loader *loader, double wait, feedline_error *error)
{
    LOCK(&loader->driver.lock);
    feedline_status status = await(loader, wait, ask_next, &loader->spans, error);
    if (status != FEEDLINE_AGAIN)
        meter_end_wait(&loader->driver.meter);
    if (status == FEEDLINE_END && reading_is_over(loader->driver.reading))
        meter_stop(&loader->driver.meter);
    TRY(status);
    meter_add_element(&loader->driver.meter, spans_count_rows(&loader->spans));
    return FEEDLINE_OK;
}

static feedline_status check_start(feedline_loader *loader, feedline_error *error)
{
    if (loader->windows_fit)
        return FEEDLINE_OK;
    LOCK(&loader->driver.lock);
    loader->windows_fit = reading_check_windows(loader->driver.reading, error) == FEEDLINE_OK;
    if (loader->windows_fit || loader->start == START_RESUMED)
        return FEEDLINE_OK;
    loader->start = START_REFUSED;
    return error->status;
}

void loader_set_resumed(feedline_loader *loader)
{
    LOCK(&loader->driver.lock);
    loader->start = START_RESUMED;
}

static void refuse_rows(feedline_loader *loader, const feedline_error *error)
{
    LOCK(&loader->driver.lock);
    loader->driver.meter.elements--;
    loader->driver.meter.samples -= spans_count_rows(&loader->spans);
    reading_refuse(loader->driver.reading, error);
    driver_wake(&loader->driver);
}

feedline_status feedline_loader_next(feedline_loader *loader, double wait, feedline_element **element,
                                     feedline_error *error)
{
    *element = NULL;
    TRY(check_owner(loader, error));
    TRY(take_rows(loader, wait, error));
    uint64_t bytes = atomic_load_explicit(&loader->driver.meter.bytes, memory_order_relaxed);
    feedline_status status = check_start(loader, error);
    if (status == FEEDLINE_OK)
        status = element_make(&loader->spans, reading_pipeline(loader->driver.reading)->batch,
                              loader->settings.unstacked, element, &bytes, error);
    atomic_store_explicit(&loader->driver.meter.bytes, bytes, memory_order_relaxed);
    if (status != FEEDLINE_OK)
        refuse_rows(loader, error);
    spans_clear(&loader->spans);
    return status;
}

static feedline_status ask_length(struct reading *reading, void *length, feedline_error *error)
{
    return reading_length(reading, length, error);
}

feedline_status feedline_loader_length(feedline_loader *loader, double wait, uint64_t *length,
                                       feedline_error *error)
{
    TRY(check_owner(loader, error));
    LOCK(&loader->driver.lock);
    feedline_status status = await(loader, wait, ask_length, length, error);
    meter_end_wait(&loader->driver.meter);
    return status;
}

struct identity_question {
    uint64_t digests;
    struct arena *arena;
    struct identity *identity;
};

static feedline_status ask_identity(struct reading *reading, void *context, feedline_error *error)
{
    const struct identity_question *asked = context;
    return reading_identify(reading, asked->digests, asked->arena, asked->identity, error);
}

feedline_status loader_identify(feedline_loader *loader, double wait, uint64_t digests, struct arena *arena,
                                struct identity *identity, feedline_error *error)
{
    LOCK(&loader->driver.lock);
    return await(loader, wait, ask_identity,
                 &(struct identity_question){.digests = digests, .arena = arena, .identity = identity},
                 error);
}

feedline_status loader_save_at_once(feedline_loader *loader, char **checkpoint, feedline_error *error)
{
    LOCK(&loader->driver.lock);
    return reading_save(loader->driver.reading, checkpoint, error);
}

/* With the lock held. Digests that are slow delay one checkpoint, and not each. A loader that was cancelled
 * is on its way out, so it asks for nothing new. */
static void await_digests(feedline_loader *loader)
{
    uint64_t cancelled_due_ms = NEVER_MS;
    while (reading_awaits_digests(loader->driver.reading, !loader->is_cancelled)) {
        if (!loader->digest_deadline_ms)
            loader->digest_deadline_ms = clock_ms() + DIGEST_WAIT_MS;
        if (loader->is_cancelled)
            cancelled_due_ms = MIN(cancelled_due_ms, clock_ms() + CANCELLED_DIGEST_WAIT_MS);
        driver_wake(&loader->driver);
        if (!thread_wait(&loader->driver.changed, &loader->driver.lock,
                         MIN(loader->digest_deadline_ms, cancelled_due_ms)))
            return;
    }
    loader->digest_deadline_ms = 0; /* after a restore or a failure they may be needed again */
}

feedline_status feedline_loader_set_epoch(feedline_loader *loader, uint64_t epoch, feedline_error *error)
{
    TRY(check_owner(loader, error));
    LOCK(&loader->driver.lock);
    reading_set_epoch(loader->driver.reading, epoch);
    driver_wake(&loader->driver);
    return FEEDLINE_OK;
}

feedline_status feedline_loader_save(feedline_loader *loader, char **checkpoint, feedline_error *error)
{
    TRY(check_owner(loader, error));
    LOCK(&loader->driver.lock);
    if (loader->start == START_REFUSED) /* a checkpoint would let a second try through */
        TRY(reading_check_windows(loader->driver.reading, error));
    await_digests(loader);
    return reading_save(loader->driver.reading, checkpoint, error);
}

static feedline_status restore(feedline_loader *loader, const char *checkpoint, bool may_remix,
                               feedline_error *error)
{
    TRY(check_owner(loader, error));
    LOCK(&loader->driver.lock);
    TRY(reading_restore(loader->driver.reading, checkpoint, may_remix, error));
    loader->start = START_RESUMED;
    driver_wake(&loader->driver);
    return FEEDLINE_OK;
}

feedline_status feedline_loader_restore(feedline_loader *loader, const char *checkpoint,
                                        feedline_error *error)
{
    return restore(loader, checkpoint, false, error);
}

feedline_status feedline_loader_remix(feedline_loader *loader, const char *checkpoint, feedline_error *error)
{
    return restore(loader, checkpoint, true, error);
}

size_t feedline_loader_parts(feedline_loader *loader, feedline_part_stats *parts, size_t room)
{
    if (is_inherited(loader))
        return 0;
    LOCK(&loader->driver.lock);
    return reading_parts(loader->driver.reading, parts, room);
}

void feedline_loader_stats(feedline_loader *loader, feedline_stats *stats)
{
    *stats = (feedline_stats){0};
    if (!is_inherited(loader)) {
        LOCK(&loader->driver.lock);
        meter_read(&loader->driver.meter, stats);
        reading_stats(loader->driver.reading, stats);
    }
}

void feedline_loader_cancel(feedline_loader *loader)
{
    if (is_inherited(loader))
        return;
    LOCK(&loader->driver.lock);
    loader->is_cancelled = true;
    pthread_cond_broadcast(&loader->driver.changed);
}

void feedline_loader_close(feedline_loader *loader)
{
    /* A fork has none of the loader's threads, and may have copied its lock held. */
    if (!loader || is_inherited(loader))
        return;
    driver_close(&loader->driver);
    settings_free(&loader->settings);
    VEC_FREE(&loader->spans);
    free(loader);
    buffer_trim(0);
}
