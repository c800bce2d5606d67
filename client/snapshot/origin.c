#include "client/snapshot/origin.h"

#include <xxhash.h>

#include "client/checkpoint/checkpoint.h"
#include "common/data/manifest.h"

static json_t *settings_to_json(const struct loader_settings *settings)
{
    const struct pipeline *pipeline = &settings->pipeline;
    json_t *steps = json_array();
    VEC_EACH (step, &pipeline->fingerprint)
        json_array_append_new(steps, json_string(*step));
    return json_pack("{so so so so}", "seed", json_sprintf("%" PRIu64, settings->reading.job.seed), "epoch",
                     json_sprintf("%" PRIu64, settings->reading.epoch), "steps", steps, "pipeline",
                     manifest_hash(XXH3_64bits(pipeline->canonical, strlen(pipeline->canonical))));
}

static json_t *origin_of(const struct dry_run *dry_run, const struct loader_settings *settings)
{
    json_t *origin = settings_to_json(settings), *input = json_object();
    identity_to_json(&dry_run->input, input);
    json_object_update_new(origin,
                           json_pack("{so so so}", "files", manifest_hash(dry_run->input.names_hash),
                                     "first_samples", manifest_hash(dry_run->checksum), "input", input));
    return origin;
}

json_t *origin_manifest(const struct dry_run *dry_run, const struct loader_settings *settings,
                        uint64_t records)
{
    return json_pack("{si si sO? so sI s[]}", "samples", 0, "skipped", 0, "schema",
                     json_object_get(dry_run->first, "schema"), "origin", origin_of(dry_run, settings),
                     "chunk_records", (json_int_t)(records ?: dry_run_chunk_records(dry_run)), "chunks");
}

struct identity origin_saved_input(const json_t *manifest, struct arena *arena)
{
    return identity_if_sound(json_object_get(json_object_get(manifest, "origin"), "input"), arena);
}

/* Takes `present`. */
static bool differs(const json_t *manifest, const char *key, json_t *present)
{
    json_auto_t *taken = present;
    return !json_equal(json_object_get(json_object_get(manifest, "origin"), key), taken);
}

static feedline_status compare_steps(const json_t *saved, const text_list *present, feedline_error *error)
{
    AUTO(vec_cleanup) text_list steps = {0};
    for (size_t i = 0; i < json_array_size(saved); i++)
        if (json_is_string(json_array_get(saved, i)))
            VEC_PUSH(&steps, json_string_value(json_array_get(saved, i)));
    return checkpoint_find_difference(&steps, present, error);
}

feedline_status origin_compare_settings(const struct loader_settings *settings, const json_t *manifest,
                                        feedline_error *error)
{
    const json_t *saved = json_object_get(manifest, "origin");
    json_auto_t *present = settings_to_json(settings);
    TRY(compare_steps(json_object_get(saved, "steps"), &settings->pipeline.fingerprint, error));
    static const char *const numbers[] = {"seed", "epoch"};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (differs(manifest, numbers[i], json_incref(json_object_get(present, numbers[i]))))
            return FAIL(error, FEEDLINE_MISMATCH, "its %s was %s", numbers[i],
                        json_text_at(saved, numbers[i]) ?: "another");
    return FEEDLINE_OK;
}

/* Release 0.1 recorded only the pipeline's text, which changes with the code but also without. */
static void warn_of_unknown_code(const struct loader_settings *settings, const json_t *manifest)
{
    json_auto_t *present = settings_to_json(settings);
    if (settings->pipeline.foreign.count &&
        differs(manifest, "pipeline", json_incref(json_object_get(present, "pipeline"))))
        settings->warn(settings->warn_context,
                       "the snapshot is from release 0.1, which recorded no version of the pipeline's code; "
                       "if that has changed, remove the snapshot and make it again");
}

feedline_status origin_compare_input(const struct dry_run *dry_run, const struct loader_settings *settings,
                                     const json_t *manifest, feedline_error *error)
{
    AUTO(arena_free) struct arena arena = {0};
    struct identity saved = origin_saved_input(manifest, &arena);
    /* An empty one from release 0.1 has no files. */
    if (json_object_get(json_object_get(manifest, "origin"), "files") &&
        differs(manifest, "files", manifest_hash(dry_run->input.names_hash)))
        return FAIL(error, FEEDLINE_MISMATCH, "%s",
                    dry_run->input.num_files ? "it was made from files of other names or sizes"
                                             : "its source had another length");
    TRY_IN(identity_compare_content(&saved, &dry_run->input, error), error, "it was made from other files");
    if (identity_is_in_doubt(&saved, &dry_run->input))
        return FAIL(error, FEEDLINE_MISMATCH,
                    "its input files have been modified or replaced, and are too large to compare whole");
    TRY_IN(identity_compare_code(&saved, &dry_run->input, error), error, "it was made by other code");
    if (!saved.known)
        warn_of_unknown_code(settings, manifest);
    return FEEDLINE_OK;
}

feedline_status origin_compare_samples(const struct dry_run *dry_run, const json_t *manifest,
                                       feedline_error *error)
{
    if (differs(manifest, "first_samples", manifest_hash(dry_run->checksum)))
        return FAIL(error, FEEDLINE_MISMATCH, "its first samples are not the ones that this pipeline gives");
    return FEEDLINE_OK;
}
