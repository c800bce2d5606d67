/* A user's plugin. The source `pairs` has a record for every two bytes of its files, the operator `dice` adds
 * a random draw to each sample, and `backwards` reverses each window. */
#include <feedline/plugin.h>

#include <stdlib.h>

static const feedline_host *host;

static feedline_status create_pairs(feedline_setup *setup, void **state, feedline_error *error)
{
    *state = (void *)host->setup_text(setup, "files");
    host->setup_declare(setup, "pair", &(feedline_field_type){FEEDLINE_UINT8, 1, {2}});
    return FEEDLINE_OK;
}

static feedline_status list_pairs(void *state, feedline_listing *listing, feedline_error *error)
{
    return host->listing_add_files(listing, state, error);
}

static feedline_status scan_pairs(void *state, feedline_file *file, feedline_index *index, uint64_t *count,
                                  feedline_error *error)
{
    *count = host->file_size(file) / 2;
    for (uint64_t offset = 0; offset < 2 * *count; offset += 2)
        host->index_append(index, &offset, sizeof offset);
    return FEEDLINE_OK;
}

static const char *scan_key(void *state)
{
    return "1";
}

static feedline_status read_pair(void *state, const feedline_record *record, feedline_sample *sample,
                                 feedline_error *error)
{
    const uint64_t *offsets = record->index;
    const void *pair;
    feedline_status status = host->record_read(record, offsets[record->number], 2, &pair, error);
    if (status == FEEDLINE_OK)
        host->sample_set(sample, "pair", &(feedline_tensor){FEEDLINE_UINT8, 1, (void *)pair, 2, NULL, {2}});
    return status;
}

static feedline_status create_dice(feedline_setup *setup, void **state, feedline_error *error)
{
    uint64_t *sides = *state = malloc(sizeof *sides);
    if (!sides)
        return host->fail(error, FEEDLINE_FAILED, "out of memory");
    *sides = (uint64_t)host->setup_number(setup, "sides");
    host->setup_declare(setup, "throw", &(feedline_field_type){FEEDLINE_UINT8});
    return FEEDLINE_OK;
}

static feedline_status throw_dice(void *state, feedline_sample *sample, feedline_error *error)
{
    uint8_t *pips = host->sample_alloc(sample, 1);
    *pips = (uint8_t)(host->sample_random(sample) % *(const uint64_t *)state);
    host->sample_set(sample, "throw", &(feedline_tensor){FEEDLINE_UINT8, 0, pips, 1});
    return FEEDLINE_OK;
}

static feedline_status create_backwards(feedline_setup *setup, void **state, feedline_error *error)
{
    feedline_field_type type;
    host->setup_window(setup, 4);
    return host->setup_need(setup, "pair", &type, error);
}

static feedline_status reverse(void *state, feedline_window *window, feedline_error *error)
{
    for (size_t left = host->window_count(window); left; left--)
        host->window_emit(window, host->window_sample(window, left - 1));
    return FEEDLINE_OK;
}

static const feedline_source pairs = {
    .size = sizeof pairs,
    .name = "pairs",
    .schema = "{\"properties\": {\"files\": {\"type\": \"string\", \"format\": \"pattern\"}}}",
    .create = create_pairs,
    .list = list_pairs,
    .scan = scan_pairs,
    .scan_key = scan_key,
    .read = read_pair,
};

static const feedline_operator dice = {
    .size = sizeof dice,
    .name = "dice",
    .schema = "{\"properties\": {\"sides\": {\"type\": \"integer\", \"minimum\": 1, \"default\": 100}}}",
    .create = create_dice,
    .destroy = free,
    .apply = throw_dice,
};

static const feedline_operator backwards = {
    .size = sizeof backwards,
    .name = "backwards",
    .schema = "{}",
    .create = create_backwards,
    .apply_window = reverse,
};

const feedline_plugin *feedline_plugin_entry(const feedline_host *given)
{
    static const feedline_source *const sources[] = {&pairs, NULL};
    static const feedline_operator *const operators[] = {&dice, &backwards, NULL};
    static const feedline_plugin plugin = {FEEDLINE_PLUGIN_ABI, sources, operators};
    host = given ? given : host;
    return &plugin;
}
