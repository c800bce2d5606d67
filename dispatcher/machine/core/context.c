#include "dispatcher/machine/core/context.h"

#include <stdio.h>

/* Deadlines are met together, so that a large cluster's do not each cost a pass over it. */
enum { TICK_MS = 50 };

uint64_t new_id(struct machine *machine)
{
    uint64_t id = 0;
    while (!id)
        id = random_next(&machine->ids);
    return id;
}

void wake_at(struct machine *machine, uint64_t due_ms)
{
    if (due_ms < machine->next_tick_ms)
        machine->next_tick_ms = MIN(roundup(due_ms, TICK_MS), machine->next_tick_ms);
}

bool is_due(struct machine *machine, uint64_t due_ms)
{
    if (due_ms > machine->now_ms)
        wake_at(machine, due_ms);
    return due_ms <= machine->now_ms;
}

void save_row(struct machine *machine, enum table table, const void *row)
{
    struct change_key key = {.table = table, .id = *(const uint64_t *)row};
    if (table == TABLE_SHARDS || table == TABLE_LOADERS) /* their keys have two columns */
        key.part = ((const uint64_t *)row)[1] + 1;
    struct change *change = machine_output_add_change(&machine->output, key);
    change->row = arena_alloc(&change->arena, table_types[table].row->size);
    message_copy(table_types[table].row, row, &change->arena, change->row);
}

void delete_row(struct machine *machine, enum table table, uint64_t id)
{
    machine_output_add_change(&machine->output, (struct change_key){.table = table, .id = id});
}

void answer(struct machine *machine, struct rpc_ticket ticket, const void *message)
{
    struct machine_output *output = &machine->output;
    const struct message_type *type = call_types[ticket.call].reply;
    void *copy = arena_zeroed(&output->arena, 1, type->size);
    message_copy(type, message ? message : arena_zeroed(&output->arena, 1, type->size), &output->arena, copy);
    VEC_PUSH(&output->replies, (struct reply){.ticket = ticket, .message = copy});
}

void answer_once_stored(struct machine *machine, struct rpc_ticket ticket, const void *message)
{
    answer(machine, ticket, message);
    VEC_LAST(&machine->output.replies).needs_commit = true;
}

static const char *keep_formatted(struct machine *machine, const char *format, va_list arguments)
{
    char text[sizeof(feedline_error)];
    vsnprintf(text, sizeof text, format, arguments);
    return arena_text(&machine->output.arena, text);
}

void refuse(struct machine *machine, struct rpc_ticket ticket, feedline_status status, const char *format,
            ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct fault fault = {.status = status, .message = keep_formatted(machine, format, arguments)};
    va_end(arguments);
    VEC_PUSH(&machine->output.replies, (struct reply){.ticket = ticket, .fault = fault});
}

void note(struct machine *machine, enum log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct note added = {.level = level, .text = keep_formatted(machine, format, arguments)};
    va_end(arguments);
    VEC_PUSH(&machine->output.notes, added);
}

const char *texts_to_document(struct machine *machine, const text_list *texts)
{
    AUTO(json_decrefp) json_t *array = json_array();
    VEC_EACH (text, texts)
        json_array_append_new(array, json_any_text(*text));
    AUTO(free_pointer) char *document = json_dumps(array, JSON_COMPACT);
    return arena_text(&machine->output.arena, document);
}

bool texts_from_document(const char *document, struct arena *arena, text_list *texts)
{
    AUTO(json_decrefp) json_t *array = json_loads(document, 0, NULL);
    *texts = (text_list){.items = arena_zeroed(arena, json_array_size(array), sizeof *texts->items)};
    for (size_t i = 0; json_is_string(json_array_get(array, i)); i++)
        texts->items[texts->count++] = arena_text(arena, json_string_value(json_array_get(array, i)));
    return json_is_array(array) && texts->count == json_array_size(array);
}
