#include "worker/engine/plan/plan_shards.h"

#include <inttypes.h>

#include "common/pipeline/description.h"
#include "worker/formats/tfrecord/tfrecord_frames.h"
#include "worker/storage/file.h"

/* Small files are indexed many at a time. */
#define LEAST_BACKLOG_BYTES (16 * MIB)

static struct source_part *part_of_shard(const struct plan *plan, uint64_t shard)
{
    for (size_t i = 0; i < plan->num_parts; i++)
        if (shard - plan->parts[i].first_shard < plan->parts[i].counts.num_shards)
            return &plan->parts[i];
    return NULL;
}

static struct scan_traits scan_traits_of(const feedline_source *source)
{
    unsigned traits = step_described(REGISTRY_SOURCE, source->name)->traits;
    return (struct scan_traits){
        .reads_all = traits & STEP_SCANS_ALL,
        .format = {.has_no_signature = traits & STEP_KNOWN_FORMAT,
                   .begins_soundly = traits & STEP_TFRECORDS ? tfrecord_begins_soundly : NULL}};
}

static struct scan_backlog backlog_with(struct plan *plan, const struct file_info *file)
{
    const struct order_rule *order = &plan->facts.order;
    if (plan->facts.mixed || (order->shuffle && !order->shards) || selection_is_partial(order))
        return (struct scan_backlog){.bytes = plan->file_bytes, .cache_mark = &plan->cache_mark};
    /* One group of files is being read while the next is indexed. */
    uint64_t files = 2 * MIN(MAX(order->shards, 1), plan->num_files) + 1;
    return (struct scan_backlog){.bytes =
                                     MIN(MAX(files * file->size, LEAST_BACKLOG_BYTES), plan->file_bytes)};
}

static feedline_status open_shard(struct plan *plan, const struct source_part *part, uint64_t shard,
                                  bool only_if_light, struct shard **opened, feedline_error *error)
{
    struct shard_request request = {&part->listing.files.items[shard], part->source, part->state,
                                    .only_if_light = only_if_light, .traits = scan_traits_of(part->source)};
    request.backlog = backlog_with(plan, request.info);
    /* A plugin's scan would not know to leave out a last record that is not whole. */
    request.accepts_damage = plan->skips_bad_records && !part->source->schema;
    pthread_mutex_lock(&plan->lock);
    request.holder = part->holders[shard];
    uint64_t expected = part->counts.counts[shard];
    pthread_mutex_unlock(&plan->lock);

    TRY(shard_open(plan->options.storage, &request, opened, error));
    uint64_t found = (*opened)->count;
    if (expected == UNKNOWN || found == expected)
        return FEEDLINE_OK;
    shard_close(*opened);
    *opened = NULL;
    return FAIL(error, FEEDLINE_MISMATCH, "%s has changed: it had %" PRIu64 " records, and has %" PRIu64,
                request.info->path, expected, found);
}

feedline_status part_open_shard(struct plan *plan, const struct source_part *part, uint64_t shard,
                                struct shard **opened, feedline_error *error)
{
    return open_shard(plan, part, shard, false, opened, error);
}

feedline_status part_file_identity(struct plan *plan, const struct source_part *part, uint64_t file,
                                   struct file_identity *identity, feedline_error *error)
{
    if (!part->identities)
        return FEEDLINE_OK;
    pthread_mutex_lock(&plan->lock);
    *identity = part->identities[file];
    pthread_mutex_unlock(&plan->lock);
    if (identity->stamp)
        return FEEDLINE_OK;
    TRY(file_identify(plan->options.storage, &part->listing.files.items[file], identity, error));
    LOCK(&plan->lock);
    part->identities[file] = *identity;
    return FEEDLINE_OK;
}

bool plan_shard_is_remote(struct plan *plan, uint64_t shard)
{
    const struct source_part *part = part_of_shard(plan, shard);
    return part && part->source->scan &&
           file_is_remote(&part->listing.files.items[shard - part->first_shard]);
}

void scan_results_free(struct scan_results *results)
{
    VEC_FREE(&results->counts);
    VEC_FREE(&results->notes);
    arena_free(&results->arena);
}

feedline_status plan_scan(struct plan *plan, uint64_t shard, bool only_if_light, struct scan_results *results,
                          feedline_error *error)
{
    const struct source_part *part = part_of_shard(plan, shard);
    if (!part || !part->source->scan)
        return FAIL(error, FEEDLINE_FAILED, "the job has no shard %" PRIu64 " to scan", shard);
    struct shard *opened;
    plan_reset_error(error);
    TRY(open_shard(plan, part, shard - part->first_shard, only_if_light, &opened, error));
    const char *path = file_path(opened->file);
    VEC_PUSH(&results->counts, opened->count);
    for (const char *note = opened->notes; *note; note += strlen(note) + 1)
        VEC_PUSH(&results->notes, arena_format(&results->arena, "%s: %s", path, note));
    if (opened->is_renumbered)
        results->renumbered = arena_text(&results->arena, path);
    plan_learn(plan, shard, opened->count, NULL);
    shard_close(opened);
    return FEEDLINE_OK;
}

void plan_learn(struct plan *plan, uint64_t shard, uint64_t count, const char *holder)
{
    struct source_part *part = part_of_shard(plan, shard);
    LOCK(&plan->lock);
    if (part && shard_counts_set(&part->counts, shard - part->first_shard, count) && !text_is_empty(holder))
        part->holders[shard - part->first_shard] = arena_text(&plan->arena, holder);
}
