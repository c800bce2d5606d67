#include "dispatcher/machine/entities/worker.h"

#include "common/base/state.h"

/* One that was stored as alive or draining registers again after a restart. Only the first "alive" is read
 * back. */
static const struct state_rule states[] = {
    [WORKER_ALIVE] = {.name = "alive",
                      .next = STATE_BIT(WORKER_ALIVE) | STATE_BIT(WORKER_ISOLATED) |
                              STATE_BIT(WORKER_DRAINING) | STATE_BIT(WORKER_LOST)},
    [WORKER_ISOLATED] = {.name = "alive",
                         .next =
                             STATE_BIT(WORKER_ALIVE) | STATE_BIT(WORKER_DRAINING) | STATE_BIT(WORKER_LOST)},
    [WORKER_DRAINING] = {.name = "draining", .next = STATE_BIT(WORKER_ALIVE) | STATE_BIT(WORKER_LOST)},
    [WORKER_LOST] = {.name = "lost", .next = STATE_BIT(WORKER_ALIVE)},
};

struct worker_row worker_to_row(struct machine *machine, const struct worker *worker)
{
    const struct worker_info *info = &worker->info;
    return (struct worker_row){.id = info->id,
                               .address = info->address,
                               .state = states[worker->state].name,
                               .threads = info->threads,
                               .memory = info->memory,
                               .tags = texts_to_document(machine, &info->tags),
                               .since_ms = worker->since_ms};
}

struct worker *worker_find(const struct machine *machine, uint64_t id)
{
    struct worker *worker;
    HASH_FIND_ID(machine->workers->by_id, id, worker);
    return worker;
}

static void index_reach(struct machine *machine, struct worker *worker)
{
    const char *address = worker->info.address;
    if (worker->link)
        HASH_ADD(by_reach, machine->workers->by_link, link, sizeof worker->link, worker);
    else
        HASH_ADD_KEYPTR(by_reach, machine->workers->unlinked_by_address, address, strlen(address), worker);
}

static void unindex_reach(struct machine *machine, struct worker *worker)
{
    struct worker **index =
        worker->link ? &machine->workers->by_link : &machine->workers->unlinked_by_address;
    HASH_DELETE(by_reach, *index, worker);
}

static void describe(struct machine *machine, struct worker *worker, const struct worker_info *info)
{
    arena_reset(&worker->arena);
    message_copy(&worker_info_type, info, &worker->arena, &worker->info);
    worker->info.threads = MAX(MIN(info->threads, LIMIT_THREADS), 1);
    index_reach(machine, worker);
}

static struct worker *add_worker(struct machine *machine, const struct worker_info *info)
{
    struct worker *worker = NEW(struct worker);
    worker->state = WORKER_LOST;
    describe(machine, worker, info);
    HASH_ADD(hh, machine->workers->by_id, info.id, sizeof info->id, worker);
    return worker;
}

bool restore_workers(struct machine *machine, const struct worker_row *row)
{
    struct worker *worker = add_worker(
        machine, &(struct worker_info){
                     .id = row->id, .address = row->address, .threads = row->threads, .memory = row->memory});
    int state = STATE_NAMED(states, row->state);
    worker->state = state < 0 ? WORKER_LOST : (enum worker_state)state;
    worker->since_ms = row->since_ms;
    worker->deadline_ms = machine->now_ms + machine->config.worker_timeout_ms;
    return texts_from_document(row->tags, &worker->arena, &worker->info.tags) && state >= 0;
}

bool worker_takes_work(const struct worker *worker)
{
    return (worker->state == WORKER_ALIVE || worker->state == WORKER_ISOLATED) && worker->link != NO_LINK;
}

static void count_memory(struct machine *machine, const struct worker *worker)
{
    uint64_t memory = worker_takes_work(worker) ? worker->info.memory : 0;
    if (!memory || memory > machine->workers->least_memory)
        return;
    machine->workers->num_with_least_memory =
        memory < machine->workers->least_memory ? 1 : machine->workers->num_with_least_memory + 1;
    machine->workers->least_memory = memory;
}

/* The worker took work, and no longer does. */
static void discount(struct machine *machine, const struct worker *worker)
{
    machine->workers->threads -= worker->info.threads;
    if (worker->info.memory != machine->workers->least_memory || --machine->workers->num_with_least_memory)
        return;
    machine->workers->least_memory = UINT64_MAX;
    HASH_EACH (other, machine->workers->by_id)
        count_memory(machine, other);
}

void worker_changed(struct machine *machine, struct worker *worker)
{
    QUEUE_ADD(machine->workers->changed, worker, changed_prev, changed_next);
    /* A chore may take minutes, so nothing queues behind new ones. The worker says if they leave it room. */
    if (worker_takes_work(worker) && worker->get_split.link && worker->capacity.slots &&
        worker->state != WORKER_ISOLATED && worker->news.chores.count < worker->info.threads)
        QUEUE_ADD(machine->workers->ready, worker, ready_prev, ready_next);
    else
        QUEUE_REMOVE(machine->workers->ready, worker, ready_prev, ready_next);
}

void worker_set_state(struct machine *machine, struct worker *worker, enum worker_state state, uint64_t link)
{
    bool took_work = worker_takes_work(worker);
    unindex_reach(machine, worker);
    STATE_MOVE(&worker->state, states, state);
    worker->link = link;
    worker->since_ms = machine->now_ms;
    index_reach(machine, worker);
    machine->workers->num_changes++;
    if (took_work && !worker_takes_work(worker))
        discount(machine, worker);
    if (!took_work && worker_takes_work(worker)) {
        machine->workers->threads += worker->info.threads;
        count_memory(machine, worker);
    }
    struct worker_row row = worker_to_row(machine, worker);
    save_row(machine, TABLE_WORKERS, &row);
    worker_changed(machine, worker);
}

struct worker *worker_register(struct machine *machine, const struct worker_info *info, uint64_t link)
{
    struct worker *worker = worker_find(machine, info->id);
    if (worker) {
        unindex_reach(machine, worker);
        describe(machine, worker, info);
    } else {
        worker = add_worker(machine, info);
    }
    worker_set_state(machine, worker, WORKER_ALIVE, link);
    return worker;
}

void worker_occupy(struct machine *machine, struct worker *worker, bool isolate)
{
    worker->capacity.slots--;
    if (isolate)
        STATE_MOVE(&worker->state, states, WORKER_ISOLATED);
    QUEUE_REMOVE(machine->workers->ready, worker, ready_prev, ready_next);
    worker_changed(machine, worker);
}

void worker_end_isolation(struct worker *worker)
{
    if (worker->state == WORKER_ISOLATED)
        STATE_MOVE(&worker->state, states, WORKER_ALIVE);
}

void worker_clear_news(struct worker *worker)
{
    worker->news.drops.count = worker->news.leases.count = worker->news.chores.count = 0;
    worker->news.dropped_chores.count = 0;
    worker->drop_by_ms = 0;
}

void worker_refuse_unregistered(struct machine *machine, struct rpc_ticket ticket)
{
    if (ticket.link)
        refuse(machine, ticket, FEEDLINE_NOT_FOUND,
               "the worker is not registered: it may have timed out, or the dispatcher may have restarted");
}

void worker_free(struct machine *machine, struct worker *worker)
{
    QUEUE_REMOVE(machine->workers->changed, worker, changed_prev, changed_next);
    unindex_reach(machine, worker);
    HASH_DEL(machine->workers->by_id, worker);
    VEC_FREE(&worker->ended);
    VEC_FREE(&worker->news.drops);
    VEC_FREE(&worker->news.leases);
    VEC_FREE(&worker->news.chores);
    VEC_FREE(&worker->news.dropped_chores);
    arena_free(&worker->arena);
    free(worker);
}

void worker_erase(struct machine *machine, struct worker *worker)
{
    delete_row(machine, TABLE_WORKERS, worker->info.id);
    worker_free(machine, worker);
}

void worker_renew(struct machine *machine, struct worker *worker)
{
    worker->deadline_ms = machine->now_ms + machine->config.worker_timeout_ms;
    wake_at(machine, worker->deadline_ms);
}

struct worker *worker_calling(struct machine *machine, struct rpc_ticket ticket, uint64_t id)
{
    struct worker *worker = worker_find(machine, id);
    if (!worker || worker->link != ticket.link) {
        worker_refuse_unregistered(machine, ticket);
        return NULL;
    }
    worker_renew(machine, worker);
    return worker;
}
