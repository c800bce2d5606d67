#include "client/snapshot/survey.h"

#include <xxhash.h>

#include "client/checkpoint.h"
#include "common/limits.h"
#include "common/manifest.h"
#include "common/random.h"

#define CHUNK_BYTES (64 * MIB)

enum {
    /* These two decide which samples `first_samples` covers, so they are part of the format. */
    ENOUGH_SAMPLES = 32,
    MOST_RECEIPTS = 256,

    MOST_RECORDS = 1 << 16,
    /* A small dataset may still be slow to compute, so it gets chunks enough for many threads. */
    FEWEST_CHUNKS = 64,
    FEWEST_RECORDS = 256,
};

bool survey_add(struct survey *survey, json_t *receipt)
{
    if (!survey->first)
        survey->first = json_incref(receipt);
    const json_t *chunks = json_object_get(receipt, "chunks");
    struct chunk_entry entry;
    for (size_t i = 0;
         i < json_array_size(chunks) && chunk_entry_from_json(json_array_get(chunks, i), &entry); i++) {
        survey->samples += entry.samples;
        survey->bytes += entry.bytes;
        survey->checksum = random_derive(survey->checksum, entry.checksum);
    }
    survey->records += (uint64_t)json_integer_at(receipt, "records");
    return ++survey->receipts == MOST_RECEIPTS || survey->samples >= ENOUGH_SAMPLES;
}

void survey_free(struct survey *survey)
{
    json_decref(survey->first);
}

static uint64_t records_for_a_chunk(const struct survey *survey)
{
    uint64_t by_size = CHUNK_BYTES / MAX(survey->bytes / MAX(survey->records, 1), 1);
    uint64_t by_length = howmany((uint64_t)json_integer_at(survey->first, "length"), FEWEST_CHUNKS);
    return MAX(MIN(MIN(by_size, MOST_RECORDS), MAX(by_length, FEWEST_RECORDS)), 1);
}

static json_t *origin_of(const struct survey *survey, const struct settings *settings)
{
    const struct pipeline *pipeline = &settings->pipeline;
    json_t *steps = json_array();
    VEC_EACH (step, &pipeline->fingerprint)
        json_array_append_new(steps, json_string(*step));
    return json_pack("{so so so so sO* so*}", "seed", json_sprintf("%" PRIu64, settings->reading.job.seed),
                     "epoch", json_sprintf("%" PRIu64, settings->reading.epoch), "steps", steps, "pipeline",
                     manifest_hash(XXH3_64bits(pipeline->canonical, strlen(pipeline->canonical))), "files",
                     survey ? json_object_get(survey->first, "files") : NULL, "first_samples",
                     survey ? manifest_hash(survey->checksum) : NULL);
}

json_t *survey_manifest(const struct survey *survey, const struct settings *settings, uint64_t records)
{
    return json_pack("{si si sO? so sI s[]}", "samples", 0, "skipped", 0, "schema",
                     json_object_get(survey->first, "schema"), "origin", origin_of(survey, settings),
                     "chunk_records", (json_int_t)(records ? records : records_for_a_chunk(survey)),
                     "chunks");
}

static bool differs(const json_t *saved, const json_t *present, const char *key)
{
    return json_object_get(present, key) &&
           !json_equal(json_object_get(saved, key), json_object_get(present, key));
}

static feedline_status compare_steps(const json_t *saved, const text_list *present, feedline_error *error)
{
    AUTO(vec_cleanup) text_list steps = {0};
    for (size_t i = 0; i < json_array_size(saved); i++)
        if (json_is_string(json_array_get(saved, i)))
            VEC_PUSH(&steps, json_string_value(json_array_get(saved, i)));
    return checkpoint_find_difference(&steps, present, error);
}

/* The text of a pipeline with the user's code may change from run to run, as pickles do, and so may its
 * samples. Only both together show that it is another. */
static feedline_status compare_samples(const json_t *saved, const json_t *present,
                                       const struct settings *settings, feedline_error *error)
{
    bool other_samples = differs(saved, present, "first_samples");
    bool other_text = differs(saved, present, "pipeline"), has_code = settings->pipeline.foreign.count > 0;
    if (other_samples && (other_text || !has_code))
        return FAIL(error, FEEDLINE_MISMATCH, "its first samples are not the ones that this pipeline gives");
    if (other_samples)
        settings->warn(settings->warn_context,
                       "the pipeline now gives other samples than its snapshot holds; unless its code is "
                       "meant to vary, remove the snapshot and make it again");
    else if (other_text && has_code)
        settings->warn(settings->warn_context,
                       "the pipeline's code may have changed since its snapshot was begun; the first "
                       "samples are the same, so it counts as the same");
    return FEEDLINE_OK;
}

feedline_status survey_compare(const struct survey *survey, const struct settings *settings,
                               const json_t *manifest, feedline_error *error)
{
    const json_t *saved = json_object_get(manifest, "origin");
    json_auto_t *present = origin_of(survey, settings);
    TRY(compare_steps(json_object_get(saved, "steps"), &settings->pipeline.fingerprint, error));
    static const char *const numbers[] = {"seed", "epoch"};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (differs(saved, present, numbers[i]))
            return FAIL(error, FEEDLINE_MISMATCH, "its %s was %s", numbers[i],
                        json_text_at(saved, numbers[i]) ? json_text_at(saved, numbers[i]) : "another");
    if (differs(saved, present, "files"))
        return FAIL(error, FEEDLINE_MISMATCH, "it was made from files of other names or sizes");
    return survey ? compare_samples(saved, present, settings, error) : FEEDLINE_OK;
}
