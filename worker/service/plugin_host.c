#include "worker/service/plugin_host.h"

#include "worker/step/listing.h"
#include "worker/step/sample.h"
#include "worker/step/setup.h"
#include "worker/storage/file.h"
#include "worker/storage/index.h"

static void declare_a_copy(feedline_setup *setup, const char *name, const feedline_field_type *type)
{
    setup_declare(setup, arena_text(setup->arena, name), type);
}

const feedline_host worker_host = {
    .fail = error_set,
    .setup_json = setup_json,
    .setup_text = setup_text,
    .setup_number = setup_number,
    .setup_need = setup_need,
    .setup_declare = declare_a_copy,
    .setup_remove = setup_remove,
    .setup_open_fields = setup_open_fields,
    .setup_changes_count = setup_changes_count,
    .setup_window = setup_window,
    .sample_count = sample_count,
    .sample_name = sample_name,
    .sample_get = sample_get,
    .sample_set = sample_set,
    .sample_remove = sample_remove,
    .sample_alloc = sample_alloc,
    .sample_random = sample_random,
    .sample_drop = sample_drop,
    .window_count = window_count,
    .window_sample = window_sample,
    .window_new_sample = window_new_sample,
    .window_emit = window_emit,
    .window_blame = window_blame,
    .listing_add_files = listing_add_files,
    .listing_add_shard = listing_add_shard,
    .listing_num_files = listing_num_files,
    .listing_path = listing_path,
    .listing_open = listing_open,
    .file_size = file_size,
    .file_read = file_read,
    .file_prefetch = file_prefetch,
    .file_close = file_close,
    .index_append = index_append,
    .record_read = record_read,

    .sample_kind = sample_kind,
    .sample_set_kind = sample_set_kind,
    .sample_epoch = sample_epoch,
    .sample_position = sample_position,

    .setup_version = setup_version,
    .listing_note = listing_note,
    .index_note = index_note,
    .listing_keep_files = listing_keep_files,
    .listing_set_memo = listing_set_memo,
    .listing_memo = listing_memo,
    .file_expect_memory = file_expect_memory,
};
