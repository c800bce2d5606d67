/* Naming the records of a split that keeps killing workers. No worker lived to do it. */
#include <inttypes.h>
#include <stdio.h>

#include "dispatcher/machine/state.h"

enum { MOST_RUNS_NAMED = 24 };

/* A shard has a file's name only where the source has one shard for each file. */
static void print_run(FILE *out, const struct source_listing *source, struct record_place first,
                      uint64_t count)
{
    if (source && source->files.count == source->counts.count && first.shard < source->files.count)
        fprintf(out, "%s ", source->files.items[first.shard].path);
    fprintf(out, count > 1 ? "records %" PRIu64 " to %" PRIu64 : "record %" PRIu64, first.number,
            first.number + count - 1);
}

static void print_records(FILE *out, const struct unit *unit, const struct source_listing *source)
{
    const struct job *job = unit->iteration->job;
    struct order order;
    order_init(&order, &job->plan.facts.order, &job->counts,
               order_key(job->settings.seed, unit->iteration->key.epoch, 0));
    struct order_cursor cursor = {.mark = unit->split.mark};
    AUTO(vec_cleanup) u64_list missing = {0};

    uint64_t position = unit->split.start, end = position + unit->split.count;
    for (int runs = 0; runs < MOST_RUNS_NAMED && position < end; runs++) {
        struct record_place first = {0};
        uint64_t count = 0;
        for (; position < end && order_seek(&order, &cursor, position, &missing); position++, count++) {
            struct record_place place = order_locate(&order, &cursor.group, position - cursor.mark.start);
            if (count && (place.shard != first.shard || place.number != first.number + count))
                break;
            first = count ? first : place;
        }
        if (!count)
            break;
        fputs(runs ? ", " : ": ", out);
        print_run(out, source, first, count);
    }
    if (position < end)
        fprintf(out, ", and %" PRIu64 " more", end - position);
    order_group_free(&cursor.group);
}

char *culprit_describe(struct machine *machine, const struct unit *unit)
{
    const struct job *job = unit->iteration->job;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fprintf(out,
            "three workers died computing positions %" PRIu64 " to %" PRIu64
            ", so one of these records crashes them",
            unit->split.start, unit->split.start + unit->split.count - 1);

    AUTO(arena_free) struct arena arena = {0};
    struct job_listing listing;
    feedline_error error;
    bool has_names = message_decode(&job_listing_type, job->plan.listing.data, job->plan.listing.size, &arena,
                                    &listing, &error) == FEEDLINE_OK &&
                     listing.sources.count == 1;
    if (!job->plan.facts.mixed)
        print_records(out, unit, has_names ? listing.sources.items : NULL);
    fclose(out);
    return text;
}
