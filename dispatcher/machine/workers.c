/* Workers: their registration, their heartbeats, and their requests for work. */
#include "dispatcher/machine/state.h"

enum { HEARTBEATS_PER_TIMEOUT = 4, DROP_DELAY_MS = 200 };

static const char *const state_names[] = {"alive", "draining", "lost"};

struct worker_row worker_to_row(struct machine *machine, const struct worker *worker)
{
    const struct worker_info *info = &worker->info;
    return (struct worker_row){info->id,        info->address, state_names[worker->state],
                               info->threads,   info->memory,  texts_to_document(machine, &info->tags),
                               worker->since_ms};
}

struct worker *worker_find(const struct machine *machine, uint64_t id)
{
    struct worker *worker;
    HASH_FIND_ID(machine->workers, id, worker);
    return worker;
}

static void index_reach(struct machine *machine, struct worker *worker)
{
    const char *address = worker->info.address;
    if (worker->link)
        HASH_ADD(by_reach, machine->workers_by_link, link, sizeof worker->link, worker);
    else
        HASH_ADD_KEYPTR(by_reach, machine->unlinked_workers_by_address, address, strlen(address), worker);
}

static void unindex_reach(struct machine *machine, struct worker *worker)
{
    struct worker **index = worker->link ? &machine->workers_by_link : &machine->unlinked_workers_by_address;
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
    HASH_ADD(hh, machine->workers, info.id, sizeof info->id, worker);
    return worker;
}

bool restore_workers(struct machine *machine, const struct worker_row *row)
{
    struct worker *worker =
        add_worker(machine, &(struct worker_info){row->id, row->address, row->threads, row->memory});
    int state = state_named(row->state, state_names, COUNT_OF(state_names));
    worker->state = state < 0 ? WORKER_LOST : (enum worker_state)state;
    worker->since_ms = row->since_ms;
    worker->deadline_ms = machine->now_ms + machine->config.worker_timeout_ms;
    return texts_from_document(row->tags, &worker->arena, &worker->info.tags) && state >= 0;
}

static bool takes_work(const struct worker *worker)
{
    return worker->state == WORKER_ALIVE && worker->link != NO_LINK;
}

static void count_memory(struct machine *machine, const struct worker *worker)
{
    uint64_t memory = takes_work(worker) ? worker->info.memory : 0;
    if (!memory || memory > machine->least_memory)
        return;
    machine->num_with_least_memory = memory < machine->least_memory ? 1 : machine->num_with_least_memory + 1;
    machine->least_memory = memory;
}

/* The worker took work, and no longer does. */
static void discount(struct machine *machine, const struct worker *worker)
{
    machine->threads -= worker->info.threads;
    if (worker->info.memory != machine->least_memory || --machine->num_with_least_memory)
        return;
    machine->least_memory = UINT64_MAX;
    HASH_EACH (other, machine->workers)
        count_memory(machine, other);
}

static void set_state(struct machine *machine, struct worker *worker, enum worker_state state, uint64_t link)
{
    bool took_work = takes_work(worker);
    unindex_reach(machine, worker);
    worker->state = state;
    worker->link = link;
    worker->since_ms = machine->now_ms;
    index_reach(machine, worker);
    if (took_work && !takes_work(worker))
        discount(machine, worker);
    if (!took_work && takes_work(worker)) {
        machine->threads += worker->info.threads;
        count_memory(machine, worker);
    }
    struct worker_row row = worker_to_row(machine, worker);
    save_row(machine, TABLE_WORKERS, &row);
    worker_touch(machine, worker);
}

void worker_touch(struct machine *machine, struct worker *worker)
{
    QUEUE_ADD(machine->touched_workers, worker, touched_prev, touched_next);
    if (takes_work(worker) && worker->get_split.link && worker->capacity.slots && !worker->alone)
        QUEUE_ADD(machine->ready_workers, worker, ready_prev, ready_next);
    else
        QUEUE_REMOVE(machine->ready_workers, worker, ready_prev, ready_next);
}

static void clear_news(struct worker *worker)
{
    worker->news.drops.count = worker->news.leases.count = worker->news.chores.count = 0;
    worker->drop_by_ms = 0;
}

static void refuse_unregistered(struct machine *machine, struct rpc_ticket ticket)
{
    if (ticket.link)
        refuse(machine, ticket, FEEDLINE_NOT_FOUND,
               "the worker is not registered: it may have timed out, or the dispatcher may have restarted");
}

void worker_lose(struct machine *machine, struct worker *worker, bool died, const char *why)
{
    if (worker->state == WORKER_DRAINING)
        note(machine, LOG_LEVEL_INFO, "worker %s has left", worker->info.address);
    else
        note(machine, LOG_LEVEL_WARNING, "worker %s is lost: %s", worker->info.address, why);
    refuse_unregistered(machine, worker->heartbeat);
    refuse_unregistered(machine, worker->get_split);
    worker->heartbeat = worker->get_split = (struct rpc_ticket){0};
    set_state(machine, worker, WORKER_LOST, NO_LINK);
    wake_at(machine, machine->now_ms + machine->config.retention_ms);

    units_take_back(machine, worker, NULL, died);
    chores_take_back(machine, worker, died);
    while (worker->tasks)
        task_end(machine, worker->tasks);
    clear_news(worker);
    worker->ended.count = 0;
}

void worker_free(struct machine *machine, struct worker *worker)
{
    QUEUE_REMOVE(machine->touched_workers, worker, touched_prev, touched_next);
    unindex_reach(machine, worker);
    HASH_DEL(machine->workers, worker);
    VEC_FREE(&worker->ended);
    VEC_FREE(&worker->news.drops);
    VEC_FREE(&worker->news.leases);
    VEC_FREE(&worker->news.chores);
    arena_free(&worker->arena);
    free(worker);
}

static void remove_worker(struct machine *machine, struct worker *worker)
{
    delete_row(machine, TABLE_WORKERS, worker->info.id);
    worker_free(machine, worker);
}

static void renew(struct machine *machine, struct worker *worker)
{
    worker->deadline_ms = machine->now_ms + machine->config.worker_timeout_ms;
    wake_at(machine, worker->deadline_ms);
}

struct worker *worker_calling(struct machine *machine, struct rpc_ticket ticket, uint64_t id)
{
    struct worker *worker = worker_find(machine, id);
    if (!worker || worker->link != ticket.link) {
        refuse_unregistered(machine, ticket);
        return NULL;
    }
    renew(machine, worker);
    return worker;
}

/* A worker that starts where another was replaces it. One that still has its link is left to its timeout,
 * since two hosts may both call themselves by one address. */
static void remove_predecessors(struct machine *machine, const struct worker *worker)
{
    const char *address = worker->info.address;
    for (struct worker *other;;) {
        HASH_FIND(by_reach, machine->unlinked_workers_by_address, address, strlen(address), other);
        if (!other)
            return;
        if (other->state != WORKER_LOST)
            worker_lose(machine, other, false, "another has its address");
        remove_worker(machine, other);
    }
}

static struct worker *enrol(struct machine *machine, const struct worker_info *info, uint64_t link)
{
    struct worker *worker = worker_find(machine, info->id);
    if (worker && worker->link)
        worker_lose(machine, worker, false, "it connected anew");
    if (worker) {
        unindex_reach(machine, worker);
        describe(machine, worker, info);
    } else {
        worker = add_worker(machine, info);
    }
    set_state(machine, worker, WORKER_ALIVE, link);
    remove_predecessors(machine, worker);
    note(machine, LOG_LEVEL_INFO, "worker %s has joined", info->address);
    return worker;
}

static void answer_heartbeat(struct machine *machine, struct worker *worker, task_info_list start)
{
    answer(machine, worker->heartbeat, &(struct worker_orders){machine->config, start, worker->ended});
    worker->heartbeat = (struct rpc_ticket){0};
    worker->ended.count = 0;
}

/* Notes the tasks that the worker should not have, and returns those that it lacks. */
static task_info_list reconcile(struct machine *machine, struct worker *worker, const id_list *has)
{
    struct task *task;
    VEC_EACH (id, has) {
        const struct iteration *iteration = iteration_find(machine, *id);
        if (!iteration || iteration->state != ITERATION_ACTIVE)
            VEC_PUSH(&worker->ended, *id);
        else if ((task = task_find(machine, iteration, worker)))
            task->is_reported = true;
    }
    task_info_list lacking = {0};
    DL_FOREACH2 (worker->tasks, task, worker_next) {
        if (!task->is_reported && !task->removed)
            VEC_PUSH(&lacking, (struct task_info){task->iteration->id, task->iteration->job->id,
                                                  task->iteration->key.epoch});
        task->is_reported = false;
    }
    return lacking;
}

void on_WORKER_HEARTBEAT(struct machine *machine, struct rpc_ticket ticket,
                         const struct worker_heartbeat *request)
{
    if (!request->worker.id || !*request->worker.address) {
        refuse(machine, ticket, FEEDLINE_INVALID, "a worker needs an id and an address");
        return;
    }
    struct worker *worker = worker_find(machine, request->worker.id);
    bool is_new = !worker || worker->link != ticket.link;
    if (is_new)
        worker = enrol(machine, &request->worker, ticket.link);
    if (request->draining && worker->state == WORKER_ALIVE)
        set_state(machine, worker, WORKER_DRAINING, ticket.link);
    renew(machine, worker);

    if (worker->heartbeat.link)
        answer_heartbeat(machine, worker, (task_info_list){0});
    worker->heartbeat = ticket;
    worker->answer_by_ms = machine->now_ms + machine->config.worker_timeout_ms / HEARTBEATS_PER_TIMEOUT;
    wake_at(machine, worker->answer_by_ms);
    AUTO(vec_cleanup) task_info_list start = reconcile(machine, worker, &request->iterations);
    if (is_new || start.count || worker->ended.count)
        answer_heartbeat(machine, worker, start);
}

static void answer_get_split(struct machine *machine, struct worker *worker)
{
    answer(machine, worker->get_split, &worker->news);
    clear_news(worker);
    worker->get_split = (struct rpc_ticket){0};
    QUEUE_REMOVE(machine->ready_workers, worker, ready_prev, ready_next);
}

void on_GET_SPLIT(struct machine *machine, struct rpc_ticket ticket, const struct get_split_request *request)
{
    struct worker *worker = worker_calling(machine, ticket, request->worker_id);
    if (!worker)
        return;
    if (worker->get_split.link)
        answer_get_split(machine, worker);
    worker->get_split = ticket;
    worker->capacity = request->capacity;
    worker_touch(machine, worker);
}

void on_GET_WORKERS(struct machine *machine, struct rpc_ticket ticket,
                    const struct get_workers_request *request)
{
    struct get_workers_reply reply = {0};
    HASH_EACH (worker, request->ids.count ? NULL : machine->workers)
        if (worker->link)
            VEC_PUSH(&reply.workers, worker->info);
    VEC_EACH (id, &request->ids) {
        const struct worker *worker = worker_find(machine, *id);
        if (worker && worker->link)
            VEC_PUSH(&reply.workers, worker->info);
    }
    answer(machine, ticket, &reply);
    VEC_FREE(&reply.workers);
}

void workers_answer(struct machine *machine)
{
    while (machine->touched_workers) {
        struct worker *worker = machine->touched_workers;
        QUEUE_REMOVE(machine->touched_workers, worker, touched_prev, touched_next);
        if (worker->heartbeat.link && worker->ended.count)
            answer_heartbeat(machine, worker, (task_info_list){0});
        /* Drops alone wait a moment for a lease to travel with, unless they are what keeps it from one. */
        bool has_work = worker->news.leases.count || worker->news.chores.count;
        if (worker->get_split.link && (has_work || (worker->news.drops.count && worker->capacity.full)))
            answer_get_split(machine, worker);
        if (worker->news.drops.count && !worker->drop_by_ms)
            worker->drop_by_ms = machine->now_ms + DROP_DELAY_MS;
        if (worker->drop_by_ms && worker->get_split.link)
            wake_at(machine, worker->drop_by_ms);
    }
}

void workers_tick(struct machine *machine)
{
    HASH_EACH (worker, machine->workers) {
        if (worker->state == WORKER_LOST) {
            if (is_due(machine, worker->since_ms + machine->config.retention_ms))
                remove_worker(machine, worker);
            continue;
        }
        if (is_due(machine, worker->deadline_ms))
            worker_lose(machine, worker, false, "it has been silent for too long");
        if (worker->heartbeat.link && is_due(machine, worker->answer_by_ms))
            answer_heartbeat(machine, worker, (task_info_list){0});
        if (worker->get_split.link && worker->drop_by_ms && is_due(machine, worker->drop_by_ms))
            answer_get_split(machine, worker);
    }
}
