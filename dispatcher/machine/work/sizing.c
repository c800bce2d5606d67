#include "dispatcher/machine/work/sizing.h"

/* A split costs about 0.2 ms in messages, and is what is lost with a worker. */
#define TARGET_NS 20e6
#define TARGET_BYTES (20 * MIB)
/* A batch that is one split needs no copy, which is worth a split this much slower or larger. */
#define WHOLE_BATCH_NS 500e6
#define WHOLE_BATCH_BYTES (128 * MIB)
/* A batch that is slower still arrives no sooner for being cut finer than this. */
#define PART_OF_BATCH_NS 200e6
/* From this size of batch, a split holds one step at most, so that workers need not gather a rank's rows. */
#define HEAVY_BATCH_BYTES (256 * KIB)
/* Computing is this much dearer than the memory that would save it. Fresh pages alone cost about 1. */
#define WORTH_KEEPING_NS_PER_BYTE 2.5

/* No split is given up for less. */
#define LEAST_LIMIT_BYTES (4 * MIB)
/* Each column costs a split something, however few rows it has. A very wide one needs rows to outweigh that.
 */
#define COLUMNS_FOR_A_ROW 32

enum { DOWNLOADS_IN_A_SPLIT = 4 };
enum { FIRST_SIZE = 16, GROWTH = 16, LARGEST_SIZE = 1 << 17, MOST_PENDING = 1024, LEAST_PATIENCE_MS = 500 };

static void blend(double *average, double value, double weight)
{
    *average += (value - *average) * weight;
}

/* The bytes may all have come from its last positions, as when a filter begins to let samples through. */
static void note_outgrown(struct job *job, const struct split_report *report)
{
    uint64_t giving = MAX(MIN(report->rows, report->outgrown_after), 1);
    uint64_t safe = MAX(MIN(giving, report->block.count) / 2, 1);
    job->cost.safe_count = job->cost.safe_count ? MIN(job->cost.safe_count, safe) : safe;
    job->cost.position_bytes = MAX(job->cost.position_bytes, (double)report->bytes / (double)giving);
}

void job_measure(struct job *job, const struct split_report *report)
{
    uint64_t count = report->block.count;
    if (report->outgrown_after)
        note_outgrown(job, report);
    if (!report->elapsed_ns || report->fault.status)
        return;
    uint64_t safe = job->cost.safe_count;
    if (safe && count >= safe / 2)
        job->cost.safe_count = safe < LARGEST_SIZE ? safe + safe / 8 + 1 : 0;
    /* A small split is mostly overhead, so it counts for little, and a far larger one replaces it. */
    uint64_t largest = job->cost.largest_count;
    double weight = count >= 2 * largest ? 1 : MAX(0.25 * (double)count / (double)MAX(largest, count), 0.05);
    job->cost.largest_count = MAX(largest, count);
    job->cost.columns = report->columns;
    blend(&job->cost.position_ns, (double)report->elapsed_ns / (double)count, weight);
    blend(&job->cost.position_bytes, (double)report->bytes / (double)count, weight);
    blend(&job->cost.split_ms, (double)report->elapsed_ns / 1e6, weight);
}

static uint64_t positions_within(const struct job *job, double ns, uint64_t bytes)
{
    double by_time = MAX(ns / MAX(job->cost.position_ns, 1), (double)job->cost.columns / COLUMNS_FOR_A_ROW);
    double by_bytes = (double)bytes / MAX(job->cost.position_bytes, 1);
    return (uint64_t)MAX(MIN(by_time, by_bytes), 1);
}

/* All of it, or else a half, a quarter and so on: workers can reuse their buffers only if sizes repeat. */
static uint64_t part_of_batch(const struct job *job, uint64_t room)
{
    uint64_t size = job->dataset->batch;
    if (size <= positions_within(job, WHOLE_BATCH_NS, MIN(WHOLE_BATCH_BYTES, room)))
        return size;
    while (size > positions_within(job, PART_OF_BATCH_NS, MIN(TARGET_BYTES, room)))
        size = howmany(size, 2);
    return size;
}

uint64_t split_safe_count(const struct job *job, uint64_t count)
{
    uint64_t window = job->plan.facts.window, safe = job->cost.safe_count;
    return safe ? MIN(count, MAX(safe - safe % window, window)) : count;
}

void split_cut_in_half(struct iteration *iteration, struct split split)
{
    iteration->cuts[iteration->num_cuts++ % REMEMBERED_CUTS] =
        split.start + roundup(split.count / 2, iteration->job->plan.facts.window);
}

uint64_t split_count_before_cut(const struct iteration *iteration, uint64_t start, uint64_t count)
{
    for (size_t i = 0; i < MIN(iteration->num_cuts, REMEMBERED_CUTS); i++)
        if (iteration->cuts[i] > start)
            count = MIN(count, iteration->cuts[i] - start);
    return count;
}

static uint64_t room_for_split(const struct machine *machine, const struct client *client)
{
    return MIN(client->prefetch, machine->workers->least_memory) / 3;
}

uint64_t split_most_bytes(const struct machine *machine, const struct client *client,
                          const struct worker *worker, uint64_t count)
{
    /* Any number of splits may outgrow their estimates at once. */
    uint64_t spare = MIN(room_for_split(machine, client), worker->info.memory / (2 * worker->info.threads));
    uint64_t expected = (uint64_t)(client->iteration->job->cost.position_bytes * (double)count);
    return MAX(MAX(2 * expected, spare), LEAST_LIMIT_BYTES);
}

/* Neighbouring splits may go to different hosts, which both download what the splits' ends share. So a split
 * spans several downloads, as far as that leaves work for every thread within the ranks' `prefetch`. */
static uint64_t size_for_downloads(const struct machine *machine, const struct client *client, uint64_t room)
{
    const struct job *job = client->iteration->job;
    uint64_t for_a_thread =
        client->prefetch / MAX(2 * machine->workers->threads / job->settings.world_size, 1);
    uint64_t most = positions_within(job, WHOLE_BATCH_NS, MIN(MIN(TARGET_BYTES, room), for_a_thread));
    return MIN(DOWNLOADS_IN_A_SPLIT * job->plan.facts.download_span, most);
}

bool splits_share_downloads(const struct job *job, uint64_t count)
{
    /* A split that was made to span them may have been cut back to a batch's end. */
    return count < (DOWNLOADS_IN_A_SPLIT - 1) * job->plan.facts.download_span;
}

uint64_t split_size(const struct machine *machine, const struct client *client)
{
    const struct job *job = client->iteration->job;
    uint64_t batch = job->dataset->batch, step = batch * job->settings.world_size;
    if (!job->cost.largest_count)
        return split_safe_count(job, FIRST_SIZE);
    uint64_t room = room_for_split(machine, client);
    uint64_t size = positions_within(job, TARGET_NS, MIN(TARGET_BYTES, room));
    size = MAX(size, size_for_downloads(machine, client, room));
    if (size < batch)
        size = part_of_batch(job, room);
    if (step > batch && job->cost.position_bytes * (double)batch >= HEAVY_BATCH_BYTES)
        size = MIN(size, step);
    return split_safe_count(job, MIN(size, MIN(job->cost.largest_count * GROWTH, MAX(LARGEST_SIZE, batch))));
}

bool split_fits_worker(const struct machine *machine, const struct client *client,
                       const struct worker *worker)
{
    /* A window's samples are in memory beside the block that they go into. */
    const struct job *job = client->iteration->job;
    uint64_t window = job->plan.facts.window, positions = MAX(split_size(machine, client), window) + window;
    return !worker->num_running ||
           job->cost.position_bytes * (double)(positions * (worker->num_running + 1)) <=
               (double)worker->info.memory;
}

uint64_t pending_split_limit(const struct machine *machine, const struct client *client)
{
    const struct job *job = client->iteration->job;
    uint64_t pending = 2 * machine->workers->threads, batch = job->dataset->batch,
             step = batch * job->settings.world_size;
    /* Where ranks need different splits, they keep the workers busy between them. */
    if (!job->plan.facts.variable)
        pending = howmany(
            pending * MIN(MAX(split_size(machine, client), MAX(batch, job->plan.facts.window)), step), step);
    return MIN(pending + 2, MOST_PENDING);
}

uint64_t job_patience_ms(const struct job *job)
{
    /* A split may wait for one other in its worker's queue. Before any has finished, nothing is usual. */
    return job->cost.largest_count ? MAX((uint64_t)(6 * job->cost.split_ms), LEAST_PATIENCE_MS)
                                   : (uint64_t)4 * LEAST_PATIENCE_MS;
}

bool job_is_worth_keeping(const struct job *job)
{
    return job->cost.position_ns >= WORTH_KEEPING_NS_PER_BYTE * job->cost.position_bytes &&
           job->cost.position_ns >= 1000;
}
