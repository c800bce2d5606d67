/* What leaves the machine: rows, replies and notes. */
#include <stdarg.h>
#include <stdio.h>

#include "dispatcher/machine/state.h"

static void free_change(struct change *change)
{
    arena_free(&change->arena);
    free(change);
}

static struct change *add_change(struct outbox *outbox, struct change_key key)
{
    struct change *change = NEW(struct change), *replaced;
    change->key = key;
    HASH_REPLACE(hh, outbox->changes, key, sizeof key, change, replaced);
    if (replaced)
        free_change(replaced);
    return change;
}

void save_row(struct machine *machine, enum table table, const void *row)
{
    struct change_key key = {table, *(const uint64_t *)row};
    if (table == TABLE_SHARDS)
        key.part = ((const struct shard_row *)row)->shard + 1;
    struct change *change = add_change(&machine->outbox, key);
    change->row = arena_alloc(&change->arena, table_types[table].row->size);
    message_copy(table_types[table].row, row, &change->arena, change->row);
}

void delete_row(struct machine *machine, enum table table, uint64_t id)
{
    add_change(&machine->outbox, (struct change_key){table, id});
}

void outbox_clear_changes(struct outbox *outbox)
{
    struct change *first = outbox->changes;
    HASH_CLEAR(hh, outbox->changes);
    HASH_EACH (change, first)
        free_change(change);
}

void outbox_clear_replies(struct outbox *outbox)
{
    outbox->replies.count = outbox->notes.count = 0;
    arena_reset(&outbox->arena);
    /* One job's list of files should not set the dispatcher's size for good. */
    if (outbox->arena.room > MIB)
        arena_free(&outbox->arena);
}

void answer(struct machine *machine, struct rpc_ticket ticket, const void *message)
{
    struct outbox *outbox = &machine->outbox;
    const struct message_type *type = call_types[ticket.call].reply;
    void *copy = arena_zeroed(&outbox->arena, 1, type->size);
    message_copy(type, message ? message : arena_zeroed(&outbox->arena, 1, type->size), &outbox->arena, copy);
    VEC_PUSH(&outbox->replies, (struct reply){.ticket = ticket, .message = copy});
}

void answer_once_stored(struct machine *machine, struct rpc_ticket ticket, const void *message)
{
    answer(machine, ticket, message);
    VEC_LAST(&machine->outbox.replies).needs_commit = true;
}

static const char *keep_formatted(struct machine *machine, const char *format, va_list arguments)
{
    char text[sizeof(feedline_error)];
    vsnprintf(text, sizeof text, format, arguments);
    return arena_text(&machine->outbox.arena, text);
}

void refuse(struct machine *machine, struct rpc_ticket ticket, feedline_status status, const char *format,
            ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct fault fault = {status, keep_formatted(machine, format, arguments)};
    va_end(arguments);
    VEC_PUSH(&machine->outbox.replies, (struct reply){.ticket = ticket, .fault = fault});
}

void note(struct machine *machine, enum log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct note added = {level, keep_formatted(machine, format, arguments)};
    va_end(arguments);
    VEC_PUSH(&machine->outbox.notes, added);
}

const char *texts_to_document(struct machine *machine, const text_list *texts)
{
    AUTO(json_decrefp) json_t *array = json_array();
    VEC_EACH (text, texts)
        json_array_append_new(array, json_any_text(*text));
    AUTO(free_pointer) char *document = json_dumps(array, JSON_COMPACT);
    return arena_text(&machine->outbox.arena, document);
}

bool texts_from_document(const char *document, struct arena *arena, text_list *texts)
{
    AUTO(json_decrefp) json_t *array = json_loads(document, 0, NULL);
    *texts = (text_list){.items = arena_zeroed(arena, json_array_size(array), sizeof *texts->items)};
    for (size_t i = 0; json_is_string(json_array_get(array, i)); i++)
        texts->items[texts->count++] = arena_text(arena, json_string_value(json_array_get(array, i)));
    return json_is_array(array) && texts->count == json_array_size(array);
}

int state_named(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(name, names[i]))
            return (int)i;
    return -1;
}
