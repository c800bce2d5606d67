#include "worker/step/run_field.h"

static feedline_status render(struct deferred *self, feedline_sample *sample, const feedline_tensor *tensor,
                              void *into, feedline_error *error)
{
    const struct run_field *field = CONTAINER_OF(self, struct run_field, deferred);
    runs_expand(field->runs, field->count, into);
    return FEEDLINE_OK;
}

struct item_run *run_field_add(feedline_sample *sample, const char *name, int64_t length, size_t num_runs)
{
    struct run_field *added = sample_alloc(sample, sizeof *added + num_runs * sizeof *added->runs);
    added->deferred = (struct deferred){.render = render, .stage = meter_stage(sample->meter)};
    added->count = num_runs;
    sample_add_vector(sample, name, FEEDLINE_INT32, length)->deferred = &added->deferred;
    return added->runs;
}

const struct run_field *run_field_of(const struct field *field)
{
    bool is_runs = field->deferred && field->deferred->render == render;
    return is_runs ? CONTAINER_OF(field->deferred, struct run_field, deferred) : NULL;
}
