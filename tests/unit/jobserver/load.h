/* Jobs for the pool's tests. Each runs until the test lets one finish. */
#pragma once

#include <criterion/criterion.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "tests/unit/eventually.h"
#include "worker/compute/thread_pool.h"

enum { MOST_JOBS = 16 };

struct load_job {
    struct thread_pool_item job;
    struct load *load;
};

struct load {
    struct thread_pool *pool;
    struct load_job jobs[MOST_JOBS];
    sem_t may_finish;
    int submitted;
    atomic_int started, running;
    atomic_bool repeating; /* a job takes a moment, and submits itself again */
    int order[MOST_JOBS];
};

static inline void load_run(struct thread_pool_item *job)
{
    struct load_job *own = CONTAINER_OF(job, struct load_job, job);
    struct load *load = own->load;
    int place = load->started++;
    if (place < MOST_JOBS)
        load->order[place] = (int)(own - load->jobs);
    load->running++;
    if (load->repeating)
        usleep(2000);
    else
        sem_wait(&load->may_finish);
    load->running--;
    if (load->repeating)
        thread_pool_submit(load->pool, job);
}

static inline void load_start(struct load *load, struct thread_pool_options options)
{
    *load = (struct load){0};
    sem_init(&load->may_finish, 0, 0);
    feedline_error error = {0};
    cr_assert_eq(thread_pool_start(&options, &load->pool, &error), FEEDLINE_OK, "%s", error.message);
}

static inline void load_submit(struct load *load, int count)
{
    for (int i = 0; i < count; i++) {
        struct load_job *job = &load->jobs[load->submitted++];
        *job = (struct load_job){{.run = load_run}, load};
        thread_pool_submit(load->pool, &job->job);
    }
}

static inline void load_finish(struct load *load, int count)
{
    for (int i = 0; i < count; i++)
        sem_post(&load->may_finish);
}

static inline void load_stop(struct load *load)
{
    load->repeating = false;
    load_finish(load, MOST_JOBS);
    thread_pool_stop(load->pool);
}
