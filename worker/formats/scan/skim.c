#include "worker/formats/scan/skim.h"

#include "common/base/limits.h"
#include "worker/storage/file.h"

enum {
    MOST_CHAINS = 64,
    FRAMES_FOR_A_CHAIN = 32, /* finding its first header wastes about one */
    MOST_FRAMES_IN_A_CHAIN = 4 * FRAMES_FOR_A_CHAIN,
    MOST_FRAMES_FOR_A_SKIP = 8, /* on average, in as many bytes as are worth one request */
    FRAMES_TO_JUDGE_BY = 8,
    FIRST_SEARCH_BYTES = 8 * KIB,
    MOST_SEARCH_BYTES = 512 * KIB,
    SMALL_GAP_BYTES = 1 * KIB,
};

struct chain {
    uint64_t at, end;
    uint64_t read_until;
    bool is_at_header; /* else it searches from `at` */
    struct frame_tally seen;
};

static void count_frame(struct frame_tally *tally, uint64_t size, uint64_t least_skip)
{
    tally->frames++;
    tally->bytes += size;
    tally->skippable_bytes += size >= least_skip ? size : 0;
}

static uint64_t mean_frame(const struct skim *skim)
{
    return skim->seen.bytes / MAX(skim->seen.frames, 1);
}

static bool has_too_many_frames(const struct skim *skim, const feedline_file *file, uint64_t offset)
{
    return mean_frame(skim) < file_least_skip(file, offset) / MOST_FRAMES_FOR_A_SKIP;
}

static struct chain chain_from(const struct skim *skim, uint64_t offset, uint64_t length)
{
    return (struct chain){
        .at = roundup(offset, skim->format->alignment), .end = offset + length, .read_until = offset};
}

/* Has no size if the chain has ended. */
static struct skimmed_range next_range(const struct skim *skim, const struct chain *chain, uint64_t file_end)
{
    const struct frame_format *format = skim->format;
    if (chain->at >= chain->end || chain->at + format->header_bytes > file_end)
        return (struct skimmed_range){0};
    uint64_t size = chain->is_at_header
                        ? MIN(mean_frame(skim) / 4, format->most_header_bytes)
                        : MIN(MAX(mean_frame(skim) / 2, FIRST_SEARCH_BYTES), MOST_SEARCH_BYTES);
    uint64_t end = MIN(chain->at + roundup(MAX(size, format->header_bytes), format->alignment), file_end);
    /* The scan may need a small frame's body, as it does a tar's long names. */
    uint64_t start = chain->at - chain->read_until <= SMALL_GAP_BYTES ? chain->read_until : chain->at;
    return (struct skimmed_range){.offset = start, .size = end - start};
}

/* Returns whether the range has any header. */
static bool follow(struct skim *skim, struct chain *chain, struct skimmed_range range, feedline_file *file)
{
    const struct frame_format *format = skim->format;
    bool has_header = false;
    chain->read_until = range.offset + range.size;
    while (chain->at + format->header_bytes <= chain->read_until) {
        uint64_t size = format->frame_size(range.bytes + (chain->at - range.offset));
        chain->is_at_header = size && size <= file_size(file) - chain->at;
        if (chain->is_at_header) {
            has_header = true;
            uint64_t least_skip = file_least_skip(file, chain->at);
            count_frame(&skim->seen, size, least_skip);
            count_frame(&chain->seen, size, least_skip);
        }
        chain->at += chain->is_at_header ? size : format->alignment;
    }
    return has_header;
}

/* Takes each chain one request further. Returns FEEDLINE_END if all have ended. */
static feedline_status advance(struct skim *skim, struct chain *chains, size_t count, feedline_file *file,
                               feedline_error *error)
{
    struct skimmed_range ranges[MOST_CHAINS];
    for (size_t i = 0; i < count; i++) {
        /* The chain before may have come to the header that this one is searching for. */
        if (i > 0 && chains[i - 1].is_at_header && !chains[i].is_at_header &&
            chains[i - 1].at >= chains[i].at) {
            chains[i].at = chains[i - 1].at;
            chains[i].is_at_header = true;
        }
        ranges[i] = next_range(skim, &chains[i], file_size(file));
        file_prefetch(file, ranges[i].offset, ranges[i].size);
    }
    feedline_status status = FEEDLINE_END;
    AUTO(vec_cleanup) VEC(uint8_t) bytes = {0};
    for (size_t i = 0; i < count; i++) {
        if (!ranges[i].size)
            continue;
        VEC_RESERVE(&bytes, ranges[i].size);
        TRY(file_read(file, ranges[i].offset, ranges[i].size, bytes.items, error));
        ranges[i].bytes = bytes.items;
        if (follow(skim, &chains[i], ranges[i], file) || chains[i].read_until == file_size(file)) {
            ranges[i].bytes = arena_copy(&skim->arena, bytes.items, ranges[i].size);
            VEC_PUSH(&skim->ranges, ranges[i]);
        }
        status = FEEDLINE_OK;
    }
    return status;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct skimmed_range *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* One chain goes first, to learn how large the frames are. */
static feedline_status follow_one(struct skim *skim, feedline_file *file, uint64_t offset,
                                  feedline_error *error)
{
    struct chain chain = chain_from(skim, offset, MOST_SEARCH_BYTES);
    feedline_status status = FEEDLINE_OK;
    while (status == FEEDLINE_OK && skim->seen.frames < FRAMES_TO_JUDGE_BY) {
        status = advance(skim, &chain, 1, file, error);
        if (chain.is_at_header)
            chain.end = chain.at + 1;
    }
    skim->end = chain.at;
    return status == FEEDLINE_END ? FEEDLINE_OK : status;
}

static feedline_status follow_many(struct skim *skim, feedline_file *file, uint64_t offset,
                                   feedline_error *error)
{
    uint64_t length = FRAMES_FOR_A_CHAIN * mean_frame(skim);
    struct chain chains[MOST_CHAINS];
    size_t count = MIN(howmany(file_size(file) - offset, length), MOST_CHAINS);
    for (size_t i = 0; i < count; i++)
        chains[i] = chain_from(skim, offset + i * length, length);
    feedline_status status = FEEDLINE_OK;
    while (status == FEEDLINE_OK) {
        if (has_too_many_frames(skim, file, offset))
            return FEEDLINE_OK;
        /* Where the frames are far smaller than was thought, the stretch ends, and they are judged anew. */
        for (const struct chain *chain = chains; chain < chains + count; chain++)
            if (chain->seen.frames > MOST_FRAMES_IN_A_CHAIN) {
                skim->seen = chain->seen;
                skim->end = chain->at;
                return FEEDLINE_OK;
            }
        status = advance(skim, chains, count, file, error);
    }
    for (size_t i = 0; i < count; i++)
        skim->end = MAX(skim->end, chains[i].at);
    return status == FEEDLINE_END ? FEEDLINE_OK : status;
}

static feedline_status skim_stretch(struct skim *skim, feedline_file *file, uint64_t offset,
                                    feedline_error *error)
{
    skim->ranges.count = 0;
    arena_reset(&skim->arena);
    TRY((skim->seen.frames < FRAMES_TO_JUDGE_BY ? follow_one : follow_many)(skim, file, offset, error));
    skim->has_given_up =
        skim->seen.skippable_bytes <= skim->seen.bytes / 2 || has_too_many_frames(skim, file, offset);
    if (skim->ranges.count)
        qsort(skim->ranges.items, skim->ranges.count, sizeof *skim->ranges.items, compare_ranges);
    return FEEDLINE_OK;
}

/* The last that begins at or before `offset`, or NULL. */
static const struct skimmed_range *find_range(const struct skim *skim, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = skim->ranges.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (skim->ranges.items[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &skim->ranges.items[low - 1] : NULL;
}

feedline_status skim_at(struct skim *skim, feedline_file *file, uint64_t offset, struct skimmed_range *found,
                        feedline_error *error)
{
    *found = (struct skimmed_range){0};
    if (!skim->format || file_least_skip(file, offset) == UINT64_MAX)
        return FEEDLINE_OK;
    if (offset >= skim->end) {
        file_set_skipping(file, !skim->has_given_up);
        if (!skim->has_given_up)
            TRY(skim_stretch(skim, file, offset, error));
    }
    const struct skimmed_range *range = find_range(skim, offset);
    if (range && offset - range->offset < range->size)
        *found = (struct skimmed_range){.offset = offset,
                                        .size = range->size - (offset - range->offset),
                                        .bytes = range->bytes + (offset - range->offset)};
    return FEEDLINE_OK;
}

void skim_free(struct skim *skim)
{
    VEC_FREE(&skim->ranges);
    arena_free(&skim->arena);
}
