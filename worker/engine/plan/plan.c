#include "worker/engine/plan/plan.h"

#include <inttypes.h>
#include <xxhash.h>

#include "common/base/limits.h"
#include "common/data/message.h"
#include "common/pipeline/description.h"
#include "common/pipeline/registry.h"
#include "schema/step_settings.h"
#include "worker/engine/plan/pinned.h"
#include "worker/engine/plan/plan_columns.h"
#include "worker/engine/plan/plan_steps.h"
#include "worker/table/table.h"

/* More are taken to be a file for each record, which taking its identity would read twice. */
enum { MOST_IDENTIFIED_FILES = 64 };

static feedline_listing empty_listing(struct plan *plan)
{
    return (feedline_listing){.storage = plan->options.storage, .arena = &plan->arena, .notes = &plan->notes};
}

static feedline_status list_files(struct source_part *part, feedline_error *error)
{
    feedline_listing *listing = &part->listing;
    TRY(part->source->list(part->state, listing, error));
    if (part->source->scan) {
        listing->counts.count = 0;
        for (size_t i = 0; i < listing->files.count; i++)
            listing_add_shard(listing, UNKNOWN);
        return FEEDLINE_OK;
    }
    uint64_t total = 0;
    VEC_EACH (count, &listing->counts)
        if (*count > LIMIT_POSITIONS || (total += *count) > LIMIT_POSITIONS)
            return FAIL(error, FEEDLINE_INVALID, "an epoch may have at most %" PRIu64 " records",
                        LIMIT_POSITIONS);
    return FEEDLINE_OK;
}

static feedline_status open_part(struct plan *plan, struct source_part *part, json_t *settings,
                                 const struct order_request *order, const struct source_listing *pinned,
                                 struct field_set *fields, feedline_error *error)
{
    const feedline_source *source;
    TRY(registry_need(REGISTRY_SOURCE, json_text_at(settings, "type"), (const void **)&source, error));
    uint64_t number = plan->facts.mixed ? (uint64_t)(part - plan->parts) + 1 : 0;
    feedline_setup setup = plan_setup(plan, settings, fields, plan_place(plan, number, "source"));
    TRY_IN(source->create(&setup, &part->state, error), error, "source (%s)", source->name);
    part->source = source;

    feedline_listing *listing = &part->listing;
    *listing = empty_listing(plan);
    if (!pinned)
        TRY(list_files(part, error));
    else
        listing->memo = pinned->memo;
    if (pinned && pinned->files.count)
        VEC_APPEND(&listing->files, pinned->files.items, pinned->files.count);
    if (pinned && pinned->counts.count)
        VEC_APPEND(&listing->counts, pinned->counts.items, pinned->counts.count);
    if (pinned && pinned->empty_classes.count)
        VEC_APPEND(&listing->empty_classes, pinned->empty_classes.items, pinned->empty_classes.count);

    part->first_shard = plan->num_shards;
    part->first_file = plan->num_files;
    plan->num_shards += listing->counts.count;
    plan->num_files += listing->files.count;
    VEC_EACH (file, &listing->files)
        plan->file_bytes += file->size;
    shard_counts_init(&part->counts, listing->counts.items, listing->counts.count);
    part->holders = arena_zeroed(&plan->arena, listing->counts.count, sizeof *part->holders);
    if (!source->scan && listing->files.count <= MOST_IDENTIFIED_FILES)
        part->identities = arena_zeroed(&plan->arena, listing->files.count, sizeof *part->identities);
    if (source->open)
        TRY(source->open(part->state, listing, &setup, error));
    plan->facts.variable |= setup.changes_count;
    part->content_hash = setup.content_hash;
    part->reads_singly = setup.reads_singly;
    part->num_fields = fields->declared.count;
    part->fields = arena_copy(&plan->arena, fields->declared.items, part->num_fields * sizeof *part->fields);
    part->classes = setup.classes;
    part->rule = order->rule;
    return draw_table_create(order, part->classes.labels, &part->draws, error);
}

static feedline_status open_mix_part(struct plan *plan, size_t index, const json_t *dataset,
                                     const struct source_listing *pinned, feedline_error *error)
{
    struct source_part *part = &plan->parts[index];
    json_t *source = json_object_get(dataset, "source"), *operators = json_object_get(dataset, "ops");
    if (source_described(source)->role == STEP_MIXES)
        return FAIL(error, FEEDLINE_INVALID, "a mix cannot hold another: list its parts in the outer one");
    AUTO(vec_cleanup) struct field_set own = {0};
    struct field_set *fields = index == 0 ? &plan->fields : &own;
    struct order_request order;
    TRY(plan_read_order(plan, operators, index + 1, &order, error));
    TRY(open_part(plan, part, source, &order, pinned, fields, error));
    TRY(plan_add_steps(plan, operators, index + 1, fields, &part->steps, error));
    part->step_files_end = plan->step_files.num_asked;
    if (json_object_get(dataset, "name"))
        VEC_EACH (step, &part->steps)
            step->draw_key = random_derive(part->key, (uint32_t)step->place);
    return index == 0 ? FEEDLINE_OK : mix_merge_fields(&plan->fields, &own, error);
}

static feedline_status open_mix(struct plan *plan, const json_t *datasets, const struct job_listing *pinned,
                                feedline_error *error)
{
    TRY(mix_init(&plan->mix, plan->pipeline.root, error));
    shard_counts_init(&plan->dealt, &plan->facts.samples, 1);
    for (size_t i = 0; i < plan->num_parts; i++) {
        struct source_part *part = &plan->parts[i];
        const json_t *dataset = json_array_get(datasets, i);
        const char *name = json_text_at(dataset, "name");
        part->key = name ? XXH64(name, strlen(name), 0) : i + 1;
        part->label = name ? arena_format(&plan->arena, "datasets[\"%s\"]", name)
                           : arena_format(&plan->arena, "datasets[%zu]", i);
        TRY_IN(open_mix_part(plan, i, dataset, pinned ? &pinned->sources.items[i] : NULL, error), error,
               "mix, %s", part->label);
        plan->facts.needs_rates |= mix_lacks_rate(&plan->mix, i);
    }
    plan->facts.variable |= mix_has_gap(&plan->mix);
    feedline_setup setup = plan_setup(plan, NULL, &plan->fields, "source");
    setup.use = &plan->use;
    TRY_IN(mix_finish_fields(&plan->mix, &setup, error), error, "mix");
    return plan->facts.needs_rates ? FEEDLINE_OK : mix_build_schedule(&plan->mix, error);
}

static feedline_status open_source(struct plan *plan, json_t *source, const struct order_request *order,
                                   const struct job_listing *pinned, feedline_error *error)
{
    plan->facts.mixed = source_described(source)->role == STEP_MIXES;
    const struct mix_settings *mix = plan->facts.mixed ? mix_settings_read(source, &plan->arena) : NULL;
    plan->num_parts = mix ? json_array_size(mix->datasets) : 1;
    plan->parts = arena_zeroed(&plan->arena, plan->num_parts, sizeof *plan->parts);

    if (pinned && pinned->sources.count != plan->num_parts)
        return FAIL(error, FEEDLINE_FAILED, "the job's list of files does not fit its pipeline");
    if (!mix)
        return open_part(plan, plan->parts, source, order, pinned ? pinned->sources.items : NULL,
                         &plan->fields, error);
    TRY(draw_table_create(order, NULL, &plan->dealt_draws, error));
    plan->facts.samples = (uint64_t)mix->samples;
    return open_mix(plan, mix->datasets, pinned, error);
}

static void describe_classes(const text_list *names, json_t *description)
{
    if (names->count)
        json_object_set_new(description, "classes", json_array());
    VEC_EACH (name, names)
        json_array_append_new(json_object_get(description, "classes"), json_any_text(*name));
}

/* A row group is downloaded whole for any of its rows. In an exact shuffle, neighbours share none. */
static uint64_t download_span(const struct source_part *part)
{
    const feedline_listing *listing = &part->listing;
    if (!part->table || !listing->counts.count || !file_is_remote(listing->files.items))
        return 0;
    uint64_t rows = 0;
    VEC_EACH (count, &listing->counts)
        rows += *count;
    return rows / listing->counts.count *
           (part->rule.shuffle ? MIN(part->rule.shards, listing->counts.count) : 1);
}

static feedline_status build(struct plan *plan, feedline_error *error)
{
    TRY(pipeline_parse(plan->options.pipeline, &(struct pipeline_options){0}, &plan->pipeline, error));
    const json_t *root = plan->pipeline.root, *operators = json_object_get(root, "ops");
    plan->skips_bad_records = text_equal(json_text_at(root, "on_error"), "skip");
    plan->facts = (struct job_facts){.variable = plan->skips_bad_records, .window = 1};
    plan->common_window = 1;
    struct job_listing pinned = {0};
    const struct blob *encoded = plan->options.listing;
    if (encoded)
        TRY(message_decode(&job_listing_type, encoded->data, encoded->size, &plan->arena, &pinned, error));
    plan->step_files = (struct step_files){.listing = empty_listing(plan), .is_pinned = encoded != NULL};
    VEC_EACH (file, &pinned.step_files)
        VEC_PUSH(&plan->step_files.listing.files, *file);
    struct order_request order;
    TRY(plan_read_order(plan, operators, 0, &order, error));
    plan->facts.order = order.rule;
    TRY(open_source(plan, json_object_get(root, "source"), &order, encoded ? &pinned : NULL, error));
    TRY(plan_add_steps(plan, operators, 0, &plan->fields, &plan->steps, error));
    TRY(plan_columns(plan, error));
    TRY(pinned_check_code(plan, &pinned.code, error));

    AUTO(json_decrefp) json_t *fields = field_set_to_json(&plan->fields);
    if (!plan->facts.mixed)
        describe_classes(&plan->parts[0].classes.names, fields);
    AUTO(free_pointer) char *text = json_dumps(fields, JSON_COMPACT | JSON_SORT_KEYS);
    plan->facts.fields = arena_text(&plan->arena, text);
    pinned_hash(plan, &plan->facts);
    for (size_t i = 0; i < plan->num_parts; i++)
        plan->facts.download_span = MAX(plan->facts.download_span, download_span(&plan->parts[i]));
    return FEEDLINE_OK;
}

feedline_status plan_build(const struct plan_options *options, struct plan **plan, feedline_error *error)
{
    struct plan *made = NEW(struct plan);
    made->options = *options;
    pthread_mutex_init(&made->lock, NULL);
    plan_reset_error(error);
    feedline_status status = build(made, error);
    made->options.pipeline = NULL;
    made->options.listing = NULL;
    *plan = status == FEEDLINE_OK ? made : NULL;
    if (status != FEEDLINE_OK)
        plan_free(made);
    return status;
}

feedline_status plan_learn_rates(struct plan *plan, const u64_list *rates, feedline_error *error)
{
    if (rates->count < plan->num_parts)
        return FAIL(error, FEEDLINE_UNAVAILABLE, "the parts of the mix have not been measured yet");
    LOCK(&plan->lock);
    if (plan->mix.has_schedule)
        return FEEDLINE_OK;
    memcpy(plan->mix.rates, rates->items, plan->num_parts * sizeof *rates->items);
    return mix_build_schedule(&plan->mix, error);
}

static void free_steps(step_vec *steps)
{
    VEC_EACH (step, steps)
        if (step->type->destroy)
            step->type->destroy(step->state);
    VEC_FREE(steps);
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    free_steps(&plan->steps);
    json_decref(plan->use.needed);
    for (size_t i = 0; i < plan->num_parts; i++) {
        struct source_part *part = &plan->parts[i];
        free_steps(&part->steps);
        json_decref(part->use.needed);
        table_destroy(part->table);
        if (part->source && part->source->destroy)
            part->source->destroy(part->state);
        VEC_FREE(&part->listing.files);
        VEC_FREE(&part->listing.counts);
        VEC_FREE(&part->listing.empty_classes);
        shard_counts_free(&part->counts);
        draw_table_free(part->draws);
    }
    shard_counts_free(&plan->dealt);
    mix_free(&plan->mix);
    draw_table_free(plan->dealt_draws);
    VEC_FREE(&plan->fields.declared);
    VEC_FREE(&plan->step_files.listing.files);
    VEC_FREE(&plan->notes);
    VEC_FREE(&plan->code);
    pipeline_free(&plan->pipeline);
    arena_free(&plan->arena);
    pthread_mutex_destroy(&plan->lock);
    free(plan);
}
