#include "worker/output/built_block.h"

#include "common/base/text.h"

struct built_block *built_block_new(void)
{
    struct built_block *built = NEW(struct built_block);
    atomic_init(&built->references, 1);
    return built;
}

static void set_fault(struct built_block *built, feedline_status status, const char *message)
{
    built->outcome.fault = (struct fault){.status = status, .message = arena_text(&built->arena, message)};
}

struct built_block *built_block_of_fault(const feedline_error *error)
{
    struct built_block *built = built_block_new();
    set_fault(built, error->status, error->message);
    return built;
}

feedline_status built_block_conclude(struct built_block **built, feedline_status status,
                                     const feedline_error *error)
{
    if (status == FEEDLINE_CANCELLED || status == FEEDLINE_UNAVAILABLE) {
        built_block_release(*built);
        *built = NULL;
        return status;
    }
    if (status != FEEDLINE_OK)
        set_fault(*built, status, error->message);
    return FEEDLINE_OK;
}

struct built_block *built_block_retain(struct built_block *built)
{
    atomic_fetch_add(&built->references, 1);
    return built;
}

void built_block_release(struct built_block *built)
{
    if (!built || atomic_fetch_sub(&built->references, 1) > 1)
        return;
    for (size_t i = 0; i < built->block.num_columns; i++) {
        buffer_release(built->buffers[i]);
        free((void *)built->block.columns[i].layout);
        VEC_FREE(&built->block.columns[i].traits);
    }
    VEC_FREE(&built->origins);
    VEC_FREE(&built->batch_ends);
    VEC_FREE(&built->part_tallies);
    arena_free(&built->arena);
    built_block_release(built->original);
    free(built);
}

void built_block_add_padding(struct built_block *built, const struct padding *padding)
{
    struct padding *total = &built->outcome.padding;
    padding_add(total, padding);
    if (text_is_empty(total->advice) && padding->avoidable)
        total->advice = arena_text(&built->arena, padding->advice);
}
