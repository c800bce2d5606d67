#include "worker/engine/plan/plan_steps.h"

#include <inttypes.h>

#include "common/base/limits.h"
#include "common/data/manifest.h"
#include "common/order/stream_position.h"
#include "common/pipeline/description.h"
#include "common/pipeline/pad_value.h"
#include "worker/builtins.h"

feedline_setup plan_setup(struct plan *plan, json_t *settings, struct field_set *fields, const char *place)
{
    return (feedline_setup){.settings = settings,
                            .arena = &plan->arena,
                            .storage = plan->options.storage,
                            .files = &plan->step_files,
                            .fields = fields,
                            .skips_bad_records = plan->skips_bad_records,
                            .place = place,
                            .earlier_window = plan->common_window,
                            .code = &plan->code};
}

const char *plan_place(struct plan *plan, uint64_t number, const char *step)
{
    return number ? arena_format(&plan->arena, "%s.%s", plan->parts[number - 1].label, step) : step;
}

static const char *operator_place(struct plan *plan, uint64_t number, size_t index)
{
    return plan_place(plan, number, arena_format(&plan->arena, "ops[%zu]", index));
}

feedline_status plan_read_order(struct plan *plan, const json_t *operators, uint64_t number,
                                struct order_request *request, feedline_error *error)
{
    *request = (struct order_request){.rule.slice_stop = UNKNOWN};
    for (size_t i = 0; i < json_array_size(operators); i++) {
        json_t *settings = json_array_get(operators, i);
        const char *name = json_text_at(settings, "op");
        order_step *change_order = builtins_find_order(name);
        if (!change_order)
            break; /* such steps come first */
        feedline_setup setup = plan_setup(plan, settings, NULL, operator_place(plan, number, i));
        TRY_IN(change_order(&setup, request, error), error, "ops[%zu] (%s)", i, name);
    }
    return FEEDLINE_OK;
}

static feedline_status widen_window(struct plan *plan, uint64_t window, feedline_error *error)
{
    uint64_t multiple = plan->facts.window;
    while (multiple <= LIMIT_WINDOW && multiple % window)
        multiple += plan->facts.window;
    if (multiple > LIMIT_WINDOW)
        return FAIL(error, FEEDLINE_INVALID,
                    "the pipeline's windows must all divide one number up to %" PRIu64 ", but %" PRIu64
                    " does not fit",
                    LIMIT_WINDOW, window);
    plan->facts.window = plan->common_window = multiple;
    return FEEDLINE_OK;
}

/* A window's samples have no positions of their own, so a later step gets all of them at once. Cutting them
 * would change the order of released epochs. So such a pipeline still runs, but clients only resume it. */
static void note_if_ignored(struct plan *plan, const struct planned_step *step, const char *place)
{
    if (step->window < plan->largest_window && !plan->facts.ignored_window)
        plan->facts.ignored_window = arena_format(
            &plan->arena,
            "%s (%s): a window of %" PRIu64 " cannot follow one of %" PRIu64 ", whose samples stay together\n"
            "  set \"window\" to %" PRIu64 " here, or make the earlier one smaller",
            place, step->type->name, step->window, plan->largest_window, plan->largest_window);
    plan->largest_window = MAX(plan->largest_window, step->window);
}

static feedline_status add_step(struct plan *plan, json_t *settings, uint64_t place, struct field_set *fields,
                                step_vec *steps, feedline_error *error)
{
    struct planned_step step = {.place = place, .draw_key = place};
    TRY(registry_need(REGISTRY_OPERATOR, json_text_at(settings, "op"), (const void **)&step.type, error));
    feedline_setup setup =
        plan_setup(plan, settings, fields, operator_place(plan, place >> 32, (uint32_t)place));
    setup.use = steps == &plan->steps ? &plan->use : &CONTAINER_OF(steps, struct source_part, steps)->use;
    if (step.type->schema && setup.use->others == OTHERS_PASS)
        setup.use->others = OTHERS_READ; /* a plugin need not say what it reads */
    TRY(step.type->create(&setup, &step.state, error));
    step.window = setup.window;
    step.changes_count = setup.changes_count;
    VEC_PUSH(steps, step);
    plan->facts.variable |= step.changes_count;
    plan->reads_parts |= setup.reads_parts;
    plan->growth = MAX(plan->growth, setup.growth);
    if (step.window ? !step.type->apply_window : !step.type->apply)
        return FAIL(error, FEEDLINE_FAILED, "the operator lacks the kind of `apply` that it asked for");
    if (!step.window)
        return FEEDLINE_OK;
    if (plan->pipeline.stream)
        return FAIL(error, FEEDLINE_INVALID, STREAM_HAS_NO_WINDOWS);
    if (steps != &plan->steps)
        return FAIL(error, FEEDLINE_INVALID, "an operator with a window goes after the mix, not inside it");
    plan->facts.has_windows = true;
    note_if_ignored(plan, &step, setup.place);
    return widen_window(plan, step.window, error);
}

static feedline_status check_padded_fields(struct plan *plan, json_t *batch, feedline_error *error)
{
    feedline_setup setup = plan_setup(plan, batch, &plan->fields, NULL);
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(batch, "pad"), name, value) {
        feedline_field_type type;
        TRY(setup_need(&setup, name, &type, error));
        if (type.rank == 0)
            return FAIL(error, FEEDLINE_INVALID, "field \"%s\" is a single value, so it cannot be padded",
                        name);
        if (type.dtype != FEEDLINE_ANY_DTYPE)
            TRY_IN(pad_value_store(value, type.dtype, &(uint64_t){0}, error), error, "field \"%s\"", name);
    }
    return FEEDLINE_OK;
}

static feedline_status check_jagged_fields(struct plan *plan, json_t *batch, feedline_error *error)
{
    feedline_setup setup = plan_setup(plan, batch, &plan->fields, NULL);
    text_list names = setting_texts(json_object_get(batch, "jagged"), &plan->arena);
    VEC_EACH (name, &names) {
        feedline_field_type type;
        TRY(setup_need(&setup, *name, &type, error));
        if (type.rank == 0 || json_object_get(json_object_get(batch, "pad"), *name))
            return FAIL(error, FEEDLINE_INVALID, "field \"%s\" is %s, so it cannot be jagged", *name,
                        type.rank ? "padded" : "a single value");
        const char *offsets = arena_format(&plan->arena, "%s.offsets", *name);
        if (field_set_find(&plan->fields, offsets))
            return field_taken(error, FEEDLINE_INVALID, offsets);
    }
    return FEEDLINE_OK;
}

/* Makes the plan one that writes a snapshot's chunks. It must have all its other steps. */
static feedline_status plan_chunks(struct plan *plan, json_t *settings, feedline_error *error)
{
    const char *path = json_text_at(settings, "path");
    if (strncmp(basename(path), DRAFTS_PREFIX, strlen(DRAFTS_PREFIX)) != 0)
        return FAIL(error, FEEDLINE_INVALID, "this step is for `feedline snapshot` to add");
    TRY(storage_check_write(plan->options.storage, path, error));
    uint64_t records = (uint64_t)json_integer_at(settings, "records");
    plan->facts.window = MAX(records / plan->common_window, 1) * plan->common_window;
    plan->facts.variable = true;
    plan->write_chunks = settings;
    return FEEDLINE_OK;
}

feedline_status plan_add_steps(struct plan *plan, const json_t *operators, uint64_t number,
                               struct field_set *fields, step_vec *steps, feedline_error *error)
{
    for (size_t i = 0; i < json_array_size(operators); i++) {
        json_t *settings = json_array_get(operators, i);
        const char *name = json_text_at(settings, "op");
        enum step_role role = operator_described(settings)->role;
        if (role == STEP_MAPS || registry_find(REGISTRY_OPERATOR, name))
            TRY_IN(add_step(plan, settings, number << 32 | i, fields, steps, error), error, "ops[%zu] (%s)",
                   i, name);
        if (role == STEP_BATCHES) {
            TRY_IN(check_padded_fields(plan, settings, error), error, "ops[%zu] (%s)", i, name);
            TRY_IN(check_jagged_fields(plan, settings, error), error, "ops[%zu] (%s)", i, name);
        }
        if (role == STEP_SAVES)
            TRY(plan_chunks(plan, settings, error));
    }
    return FEEDLINE_OK;
}
