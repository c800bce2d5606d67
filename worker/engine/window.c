#include "worker/engine/window.h"

#include <inttypes.h>

struct feedline_window {
    struct runner *runner;
    const struct planned_step *step;
    feedline_sample **samples;
    size_t count;
    uint64_t start, key, made, skipped;
};

size_t window_count(const feedline_window *window)
{
    return window->count;
}

feedline_sample *window_sample(feedline_window *window, size_t at)
{
    return at < window->count ? window->samples[at] : NULL;
}

static feedline_sample *new_sample(feedline_window *window, size_t capacity)
{
    feedline_sample *sample = runner_new_sample(window->runner, window->start,
                                                random_derive(window->key, ++window->made), capacity);
    sample->step = window->step->place;
    return sample;
}

feedline_sample *window_new_sample(feedline_window *window)
{
    return new_sample(window, window->runner->usual_fields);
}

void window_emit(feedline_window *window, feedline_sample *sample)
{
    sample->position = window->start;
    sample->has_met_window = true;
    if (!sample->dropped)
        VEC_PUSH(&window->runner->emitted, sample);
}

void window_emit_late(feedline_window *window, const struct late_fields *late)
{
    feedline_sample *sample = new_sample(window, 0);
    sample->late = late;
    window_emit(window, sample);
}

void window_end_batch(feedline_window *window)
{
    VEC_LAST(&window->runner->emitted)->ends_batch = true;
}

feedline_status window_blame(feedline_window *window, feedline_sample *sample, feedline_error *error)
{
    window->skipped++;
    return runner_blame(window->runner, sample, window->step, error->status, error);
}

bool window_is_full(const feedline_window *window)
{
    return window->start + window->step->window <= window->runner->end;
}

void window_count_padding(feedline_window *window, const struct padding *padding)
{
    built_block_add_padding(window->runner->builder.built, padding);
}

struct random window_stream(const feedline_window *window)
{
    return (struct random){.state = random_derive(window->key, 0)};
}

static feedline_status apply_window(feedline_window *window, feedline_error *error)
{
    struct runner *runner = window->runner;
    const struct planned_step *step = window->step;
    window->key = random_derive(random_derive(~runner->key, window->start), step->place);
    for (size_t i = 0; i < window->count; i++) {
        window->samples[i]->step = step->place;
        window->samples[i]->draws = 0;
    }
    size_t before = runner->emitted.count;
    meter_switch(runner->timing, step);
    feedline_status status = step->type->apply_window(step->state, window, error);
    if (status != FEEDLINE_OK && !runner->blamed)
        error_wrap(error, "the window at position %" PRIu64 ": %s", window->start, step->type->name);
    TRY(status);
    size_t emitted = runner->emitted.count - before;
    if (!step->changes_count && emitted + window->skipped != window->count)
        return FAIL(error, FEEDLINE_FAILED, "%s made %zu samples of %zu, but had not said that it might",
                    step->type->name, emitted, window->count);
    return FEEDLINE_OK;
}

feedline_status window_finish_sample(struct runner *runner, const struct planned_step *step,
                                     feedline_sample *sample, feedline_error *error)
{
    if (sample->late) {
        meter_switch(sample->meter, step);
        sample->late->add(sample->late, sample);
        sample->late = NULL;
    }
    return runner_apply_steps(runner, step + 1, steps_end(&runner->request->plan->steps), sample, error);
}

static bool is_last_window(const struct plan *plan, const struct planned_step *step)
{
    while (++step != steps_end(&plan->steps))
        if (step->window)
            return false;
    return true;
}

feedline_status windows_apply(struct runner *runner, const struct planned_step *step, feedline_error *error)
{
    sample_vec *samples = &runner->samples;
    runner->emitted.count = 0;
    for (size_t at = 0; at < samples->count;) {
        feedline_window window = {.runner = runner, .step = step, .samples = samples->items + at};
        window.start = samples->items[at]->position / step->window * step->window;
        for (; at < samples->count && samples->items[at]->position < window.start + step->window; at++)
            window.count++;
        TRY(apply_window(&window, error));
    }
    samples->count = 0;
    if (runner->emitted.count && runner->emitted.items[0]->late &&
        is_last_window(runner->request->plan, step)) {
        runner->late_step = step;
        VEC_APPEND(samples, runner->emitted.items, runner->emitted.count);
        return FEEDLINE_OK;
    }
    VEC_EACH (sample, &runner->emitted) {
        TRY(window_finish_sample(runner, step, *sample, error));
        if (!(*sample)->dropped)
            VEC_PUSH(samples, *sample);
    }
    return FEEDLINE_OK;
}
