#include "worker/table/table.h"

#include "worker/storage/base/waits.h"
#include "worker/table/groups.h"

#define ENTRY_FORMAT "decoded rows 1"
#define LEAST_DECODER_BYTES (24 * MIB)
#define MOST_DECODER_BYTES (200 * MIB)
#define UNKNOWN_GROUP_BYTES (100 * MIB)

enum { NUM_BUCKETS = 256, NO_ROW = -1 };

struct table {
    struct row_groups *bands; /* at least one */
    size_t num_bands;
    uint64_t decoder_bytes;        /* the most, for a source that streams */
    atomic_uint num_in_background; /* of the threads that are decoding ahead */
    atomic_bool *has_failed_ahead; /* for each group */
    struct arena arena;
};

/* One call of `table_read`. The rows are chained in buckets, so that a group is taken once for all of its. */
struct table_visit {
    struct table *table;
    struct row_groups *groups; /* of one band after another */
    const feedline_rows *rows;
    uint64_t fit;
    int32_t *next; /* for each row, the next in its bucket */
    struct blob *packed;
    struct group_read read;
    struct arena scratch; /* for one band's packed rows at a time */
};

static feedline_status open_band(struct row_groups *band, const struct declared_field *fields,
                                 struct arena *arena, feedline_error *error)
{
    for (size_t i = 0; i < band->band.count; i++) {
        const feedline_field_type *type = &fields[i].type;
        band->key = key_with_number(key_with_text(band->key, fields[i].name), type->dtype);
        band->key = key_with_text(band->key, shape_text(type->rank, type->shape).text);
    }
    return row_format_init(&band->format, fields, band->band.count, arena, error);
}

static feedline_status choose_fields(struct table *table, const struct table_options *options,
                                     feedline_error *error)
{
    const feedline_table *source = options->source->table;
    size_t count = options->num_fields;
    const char **names = arena_alloc(&table->arena, count * sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = options->fields[i].name;
    uint64_t memory = options->listing->storage->mapped.most;
    table->decoder_bytes = MIN(MAX(memory / 3, LEAST_DECODER_BYTES), MOST_DECODER_BYTES);
    feedline_table_choice choice = {.memory = table->decoder_bytes};
    TRY(source->choose(options->state, names, count, &choice, error));
    storage_key key = key_with_text(key_with_text((storage_key){0}, ENTRY_FORMAT), options->source->name);
    key = key_with_text(key, choice.key);

    table->num_bands = choice.band && count ? howmany(count, choice.band) : 1;
    /* Bands are there to bound the decoders' memory, so only some may keep theirs from one share to the next.
     */
    size_t most_paused = table->num_bands == 1 ? 1 : memory / table->decoder_bytes;
    table->bands = arena_zeroed(&table->arena, table->num_bands, sizeof *table->bands);
    for (size_t i = 0; i < table->num_bands; i++) {
        size_t first = count * i / table->num_bands, end = count * (i + 1) / table->num_bands;
        table->bands[i] = (struct row_groups){.band = {.source = source,
                                                       .state = options->state,
                                                       .first = first,
                                                       .count = end - first,
                                                       .streams = choice.streams},
                                              .listing = options->listing,
                                              .key = key,
                                              .sharers = options->sharers * table->num_bands,
                                              .moves_on = options->moves_on,
                                              .may_pause = i < most_paused,
                                              .lock = PTHREAD_MUTEX_INITIALIZER};
        TRY(open_band(&table->bands[i], options->fields + first, &table->arena, error));
    }
    return FEEDLINE_OK;
}

static feedline_status list_groups(struct table *table, const struct table_options *options,
                                   feedline_error *error)
{
    const feedline_listing *listing = options->listing;
    uint64_t count = listing->counts.count;
    struct row_group *groups = arena_zeroed(&table->arena, count, sizeof *groups);
    for (uint64_t shard = 0; shard < count; shard++) {
        struct row_group *group = &groups[shard];
        group->file = options->source->table->file_of(options->state, shard);
        if (group->file >= listing->files.count)
            return FAIL(error, FEEDLINE_FAILED, "shard %" PRIu64 " is in none of the source's files", shard);
        group->number = shard && group[-1].file == group->file ? group[-1].number + 1 : 0;
        group->rows = listing->counts.items[shard];
    }
    table->has_failed_ahead = arena_zeroed(&table->arena, count, sizeof *table->has_failed_ahead);
    for (struct row_groups *band = table->bands; band < table->bands + table->num_bands; band++) {
        band->items = groups;
        band->is_measured = arena_zeroed(&table->arena, count, sizeof *band->is_measured);
    }
    return FEEDLINE_OK;
}

feedline_status table_create(const struct table_options *options, struct table **table, feedline_error *error)
{
    struct table *made = NEW(struct table);
    feedline_status status = choose_fields(made, options, error);
    if (status == FEEDLINE_OK)
        status = list_groups(made, options, error);
    if (status == FEEDLINE_OK)
        *table = made;
    else
        table_destroy(made);
    return status;
}

void table_destroy(struct table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->num_bands; i++)
        decoding_end(table->bands[i].paused);
    arena_free(&table->arena);
    free(table);
}

size_t table_file_of(const struct table *table, uint64_t shard)
{
    return table->bands->items[shard].file;
}

uint64_t table_rows_in(const struct table *table, uint64_t shard)
{
    return table->bands->items[shard].rows;
}

uint64_t table_rows_ahead(struct table *table)
{
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < table->num_bands; i++)
        least = MIN(least, groups_fit(&table->bands[i]));
    return least / 4;
}

/* The first band in which the first row's group is in that state, and is read whole; or NULL. */
static struct row_groups *band_in_state(struct table *table, const feedline_rows *rows,
                                        enum derived_state state)
{
    uint64_t count = table_rows_in(table, rows->places->shard);
    for (struct row_groups *band = table->bands; band < table->bands + table->num_bands; band++) {
        struct group_share share = share_of_row(rows, 0, count, groups_fit(band));
        if (share_is_whole(&share, count) && groups_state(band, &share) == state)
            return band;
    }
    return NULL;
}

bool table_would_wait(struct table *table, const feedline_rows *rows)
{
    return !table->num_in_background && band_in_state(table, rows, DERIVED_COMING);
}

uint64_t table_cost_ahead(struct table *table, const feedline_rows *rows)
{
    uint64_t shard = rows->places->shard;
    struct row_groups *band =
        table->has_failed_ahead[shard] ? NULL : band_in_state(table, rows, DERIVED_ABSENT);
    if (!band)
        return 0;
    uint64_t row_bytes = band->format.varies ? band->row_bytes : band->format.fixed_size,
             bytes = row_bytes ? table_rows_in(table, shard) * row_bytes + MIB : UNKNOWN_GROUP_BYTES;
    return band->band.streams ? MIN(bytes, table->decoder_bytes) : bytes;
}

/* Leaves out the bands that others are decoding. */
static bool decode_bands(struct table *table, uint64_t shard, bool is_shuffled)
{
    struct group_share share = share_whole(shard, table_rows_in(table, shard));
    for (struct row_groups *band = table->bands; band < table->bands + table->num_bands; band++) {
        AUTO(derived_give_back) struct derived *entry = NULL;
        feedline_error again_at_the_read;
        if (groups_state(band, &share) == DERIVED_ABSENT &&
            groups_take(band, &share, is_shuffled, &entry, &again_at_the_read) != FEEDLINE_OK)
            return false;
    }
    return true;
}

void table_decode_ahead(struct table *table, uint64_t shard, bool is_shuffled, bool is_in_background)
{
    table->num_in_background += is_in_background;
    table->has_failed_ahead[shard] = !decode_bands(table, shard, is_shuffled);
    table->num_in_background -= is_in_background;
}

static struct group_share share_at(const struct table_visit *visit, size_t at)
{
    const struct row_group *group = &visit->groups->items[visit->rows->places[at].shard];
    return share_of_row(visit->rows, at, group->rows, visit->fit);
}

/* Waiting for a group that is being decoded ahead may really be waiting for storage. */
static feedline_status take_share(const struct table_visit *visit, const struct group_share *share,
                                  struct derived **entry, feedline_error *error)
{
    if (!visit->table->num_in_background || !storage_is_fetching(visit->groups->listing->storage))
        return groups_take(visit->groups, share, visit->rows->shuffle, entry, error);
    MAY_WAIT();
    return groups_take(visit->groups, share, visit->rows->shuffle, entry, error);
}

/* Reads the rows from `*at` on for as long as the share has them. */
static feedline_status read_share(struct table_visit *visit, const struct group_share *share, int32_t *at,
                                  feedline_error *error)
{
    struct row_groups *groups = visit->groups;
    AUTO(derived_give_back) struct derived *entry = NULL;
    TRY(take_share(visit, share, &entry, error));
    struct group_read *read = &visit->read;
    read->entry = entry;
    read->group_rows = groups->items[share->shard].rows;
    do {
        for (read->count = 0;
             read->count < MOST_READ_ROWS && *at != NO_ROW && share_serves(share, visit->rows, (size_t)*at);
             *at = visit->next[*at]) {
            read->numbers[read->count] = visit->rows->places[*at].number;
            read->rows[read->count++] = &visit->packed[*at];
        }
        feedline_status status = group_read_rows(read, error);
        if (status == FEEDLINE_IO)
            derived_distrust(entry);
        TRY(status);
    } while (read->count == MOST_READ_ROWS);
    return FEEDLINE_OK;
}

/* Unless it `waits`, it stops at a share that another is decoding. */
static feedline_status read_bucket(struct table_visit *visit, int32_t *at, bool waits, feedline_error *error)
{
    while (*at != NO_ROW) {
        struct group_share share = share_at(visit, (size_t)*at);
        bool is_alone = visit->rows->count == 1;
        if (!waits && !is_alone && groups_state(visit->groups, &share) == DERIVED_COMING)
            return FEEDLINE_OK;
        TRY(read_share(visit, &share, at, error));
    }
    return FEEDLINE_OK;
}

static feedline_status read_packed(struct table_visit *visit, feedline_error *error)
{
    const feedline_rows *rows = visit->rows;
    int32_t firsts[NUM_BUCKETS];
    size_t num_buckets = rows->count == 1 ? 1 : NUM_BUCKETS;
    memset(firsts, NO_ROW, num_buckets * sizeof *firsts);
    for (int32_t at = (int32_t)rows->count - 1; at >= 0; at--) {
        int32_t *first = &firsts[rows->places[at].shard & (num_buckets - 1)];
        visit->next[at] = *first;
        *first = at;
    }
    visit->fit = groups_fit(visit->groups);
    for (int waits = false; waits <= true; waits++)
        for (size_t bucket = 0; bucket < num_buckets; bucket++)
            TRY(read_bucket(visit, &firsts[bucket], waits, error));
    return FEEDLINE_OK;
}

static feedline_status read_band(struct table_visit *visit, feedline_columns *columns, feedline_error *error)
{
    feedline_status status;
    uint64_t room = visit->read.room;
    visit->read.format = &visit->groups->format;
    arena_reset(&visit->scratch);
    visit->read.arena = visit->table->num_bands > 1 ? &visit->scratch : columns->arena;
    while ((status = read_packed(visit, error)) == FEEDLINE_AGAIN)
        visit->read.room = room;
    TRY(status);
    if (!row_format_unpack(visit->read.format, visit->packed, columns))
        return FAIL(error, FEEDLINE_FAILED, "its decoded rows in the cache are damaged");
    return FEEDLINE_OK;
}

feedline_status table_read(struct table *table, const feedline_rows *rows, uint64_t room,
                           feedline_columns *columns, feedline_error *error)
{
    struct table_visit visit = {.table = table,
                                .rows = rows,
                                .next = arena_alloc(columns->arena, rows->count * sizeof *visit.next),
                                .packed = arena_alloc(columns->arena, rows->count * sizeof *visit.packed),
                                .read = {.room = room}};
    const struct table_band *last = &table->bands[table->num_bands - 1].band;
    columns_reserve(columns, last->first + last->count);
    /* So that those who come to a wide group together share its bands among them. */
    if (table->num_bands > 1 && table_cost_ahead(table, rows))
        table_decode_ahead(table, rows->places->shard, rows->shuffle, false);
    feedline_status status = FEEDLINE_OK;
    for (size_t i = 0; i < table->num_bands && status == FEEDLINE_OK; i++) {
        visit.groups = &table->bands[i];
        status = read_band(&visit, columns, error);
    }
    arena_free(&visit.scratch);
    return status;
}
