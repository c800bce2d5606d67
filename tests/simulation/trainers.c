/* Trainers: the client's real logic, and a caller that takes its elements at some pace. */
#include <inttypes.h>

#include "client/batch/element.h"
#include "common/base/clock.h"
#include "tests/simulation/world.h"

enum { WAIT_SLICE_MS = 100, SHORT_KEEP_ALIVE_MS = 1000, LONG_KEEP_ALIVE_MS = 35000 };

struct fetch_answer {
    struct trainer *trainer;
    struct call_tag tag;
    feedline_parcel *parcel;
    struct fault fault;
};

static VEC(struct trainer *) trainers;
static uint64_t longest_first_wait_ms;

static void end(struct trainer *trainer)
{
    if (trainer->peer.is_dead)
        return;
    trace("%s ends", trainer->peer.name);
    trainer->peer.is_dead = true;
    peer_cut_off(&trainer->peer);
}

static void advance(struct trainer *trainer);

static void on_timer(void *subject, uint64_t detail)
{
    struct trainer *trainer = subject;
    if (peer_is_awake(&trainer->peer, on_timer, subject, detail) && world.now_ms >= trainer->wake_ms) {
        trainer->wake_ms = NEVER_MS;
        advance(trainer);
    }
}

static void advance(struct trainer *trainer)
{
    uint64_t due_ms = reading_advance(trainer->reading, world.now_ms);
    if (trainer->is_leaving && reading_has_left(trainer->reading)) {
        end(trainer);
    } else if (due_ms < trainer->wake_ms) {
        trainer->wake_ms = due_ms;
        after(due_ms - world.now_ms, on_timer, trainer, 0);
    }
}

static void on_reply(struct peer *peer, struct call_tag tag, const void *reply, const feedline_error *error)
{
    struct trainer *trainer = CONTAINER_OF(peer, struct trainer, peer);
    const struct client_view *view = tag.call == CALL_CLIENT_HEARTBEAT ? reply : NULL;
    if (view) {
        world.was_left_to_sick |= !view->planned && view->fault.status == FEEDLINE_NOT_FOUND;
        VEC_EACH (digest, &view->findings.content.digests)
            world.was_left_to_sick |= world.has_sick_workers && !*digest;
    }
    reading_reply(trainer->reading, world.now_ms, tag, reply, error);
    advance(trainer);
}

static void take_arrival(void *subject, uint64_t detail)
{
    const struct fetch_answer *arrival = subject;
    struct trainer *trainer = arrival->trainer;
    if (!peer_is_awake(&trainer->peer, take_arrival, subject, detail))
        return;
    struct received_block *received = NULL;
    feedline_error error;
    if (arrival->parcel)
        REQUIRE(received_block_unpack(arrival->parcel, &received, &error) == FEEDLINE_OK, "%s",
                error.message);
    else
        error_set(&error, (feedline_status)arrival->fault.status, "%s", arrival->fault.message);
    trace("%s: fetch %" PRIu64 " %s", trainer->peer.name, arrival->tag.sequence,
          received ? "arrives" : error.message);
    reading_fetched(trainer->reading, world.now_ms, arrival->tag, received, received ? NULL : &error);
    advance(trainer);
}

static void on_delivery(void *context, feedline_parcel *parcel, const feedline_error *error)
{
    struct fetch_answer *arrival = context;
    arrival->parcel = parcel;
    if (error)
        arrival->fault = (struct fault){error->status, arena_text(world_arena(), error->message)};
    after(between(0, 2), take_arrival, arrival, 0);
}

static void send_call(void *context, struct call_tag tag, const void *request)
{
    struct trainer *trainer = context;
    if (tag.call == CALL_GET_OR_REGISTER_DATASET && trainer->plan.source)
        trainer->schedule = mix_schedule_of(((const struct register_request *)request)->pipeline);
    peer_call(&trainer->peer, tag, request);
}

static void send_fetch(void *context, struct call_tag tag, const struct fetch *fetch)
{
    struct fetch_answer *arrival = world_alloc(sizeof *arrival);
    *arrival = (struct fetch_answer){.trainer = context, .tag = tag};
    trace("%s: fetch %" PRIu64 " asks worker%" PRIu64 " for %" PRIu64 "+%" PRIu64,
          arrival->trainer->peer.name, tag.sequence, tag.worker_id, fetch->split.start, fetch->split.count);
    workers_fetch(tag.worker_id, fetch, arrival->trainer->schedule, on_delivery, arrival);
}

static void warn(void *context, const char *message)
{
    struct trainer *trainer = context;
    trace("%s warns: %s", trainer->peer.name, message);
    if (!strstr(message, "is padding"))
        return;
    REQUIRE(!trainer->was_told_of_padding, "%s was told of padding twice", trainer->peer.name);
    trainer->was_told_of_padding = true;
}

static char *worker_name(void *context, uint64_t worker_id)
{
    return xformat("%" PRIu64, worker_id);
}

static void record_tokens(struct trainer *trainer, const feedline_element *element)
{
    const uint64_t *values = element->fields[0].tensors->data, length = trainer->plan.data->row_length;
    if (!length) {
        VEC_APPEND(&trainer->tokens, values, element->num_samples);
        return;
    }
    const int32_t *tokens = element->fields[1].tensors->data;
    for (size_t at = 0; at < element->num_samples * length; at++) {
        REQUIRE(at % length || (uint64_t)tokens[at] == values[at / length], "%s got another row's tokens",
                trainer->peer.name);
        if ((uint64_t)tokens[at] != NO_TOKEN)
            VEC_PUSH(&trainer->tokens, (uint64_t)tokens[at]);
    }
}

static void record(struct trainer *trainer, span_vec *spans)
{
    feedline_element *element;
    feedline_error error;
    uint64_t bytes = 0;
    REQUIRE(element_make(spans, reading_pipeline(trainer->reading)->batch, false, &element, &bytes, &error) ==
                FEEDLINE_OK,
            "%s", error.message);
    VEC_PUSH(&trainer->elements,
             (struct handed){trainer->epoch, trainer->values.count, element->num_samples});
    VEC_APPEND(&trainer->values, element->fields->tensors->data, element->num_samples);
    record_tokens(trainer, element);
    trace("%s gets %" PRIu64 " samples, up to %" PRIu64, trainer->peer.name, element->num_samples,
          VEC_LAST(&trainer->values));
    element->release(element);
    if (world.has_rival && trainer->elements.count == 1)
        after(ANY_OF(0, 0, 50, 500), rival_start, NULL, 0);
    spans_clear(spans);
}

/* A checkpoint marks the end of the last step, whatever has happened since that was handed over. */
static void save(struct trainer *trainer)
{
    AUTO(free_pointer) char *earlier = trainer->checkpoint;
    feedline_error error;
    REQUIRE(reading_save(trainer->reading, &trainer->checkpoint, &error) == FEEDLINE_OK, "%s", error.message);
    REQUIRE(!earlier ||
                strncmp(earlier, trainer->checkpoint, (size_t)(strstr(earlier, "steps") - earlier)) == 0,
            "%s saved %s, and then %s", trainer->peer.name, earlier, trainer->checkpoint);
}

static void forget_checkpoint(struct trainer *trainer)
{
    free(trainer->checkpoint);
    trainer->checkpoint = NULL;
}

static void leave(struct trainer *trainer)
{
    if (!trainer->plan.is_pool)
        save(trainer);
    trainer->is_leaving = true;
    reading_leave(trainer->reading);
    advance(trainer);
}

static void check_wait(struct trainer *trainer, feedline_status status)
{
    if (status == FEEDLINE_END)
        trainer->longest_wait_ms = longest_first_wait_ms;
    trainer->asked_ms = status == FEEDLINE_AGAIN ? trainer->asked_ms ?: world.now_ms : 0;
    if (trainer->asked_ms && trainer->longest_wait_ms && !trainer->plan.is_greedy)
        REQUIRE(world.now_ms < trainer->asked_ms + trainer->longest_wait_ms,
                "%s is kept waiting by another job", trainer->peer.name);
}

static void ask(void *subject, uint64_t detail)
{
    struct trainer *trainer = subject;
    if (!peer_is_awake(&trainer->peer, ask, subject, detail))
        return;
    if (trainer->elements.count == trainer->plan.take || reading_is_over(trainer->reading)) {
        if (!reading_awaits_digests(trainer->reading, true)) {
            leave(trainer);
            return;
        }
        advance(trainer);
        after(between(1, WAIT_SLICE_MS / 4), ask, trainer, 0);
        return;
    }
    if (trainer->checkpoint && !trainer->asked_ms)
        save(trainer);
    AUTO(vec_cleanup) span_vec spans = {0};
    feedline_error error;
    feedline_status status = reading_next(trainer->reading, &spans, &error);
    if (status == FEEDLINE_AGAIN && reading_wait(trainer->reading, world.now_ms, &error) != FEEDLINE_OK)
        status = error.status;
    if (status > FEEDLINE_AGAIN) {
        trace("%s fails: %s", trainer->peer.name, error.message);
        trainer->failure = error;
        leave(trainer);
        return;
    }
    check_wait(trainer, status);
    if (status != FEEDLINE_AGAIN)
        forget_checkpoint(trainer);
    if (status == FEEDLINE_OK)
        record(trainer, &spans);
    trainer->epoch += status == FEEDLINE_END;
    if (reading_needs_advance(trainer->reading))
        advance(trainer);
    uint64_t pause_ms = mishap(50) ? between(500, 4000) : trainer->step_ms;
    if (status == FEEDLINE_OK && trainer->plan.world_size > 1 && mishap(30)) {
        save(trainer);
        peer_cut_off(&trainer->peer); /* to join again, it drops the splits that it has not fetched */
        pause_ms = between(20, 60);
    }
    after(status == FEEDLINE_AGAIN ? between(1, WAIT_SLICE_MS / 4) : pause_ms, ask, trainer, 0);
}

struct trainer *trainer_start(struct trainer_plan plan)
{
    struct trainer *trainer = world_alloc(sizeof *trainer);
    trainer->peer =
        (struct peer){arena_format(world_arena(), "trainer%zu", trainers.count + 1), .on_reply = on_reply};
    trainer->plan = plan;
    trainer->step_ms = plan.is_greedy ? 0 : ANY_OF(0, 1, 15);
    trainer->wake_ms = NEVER_MS;
    trainer->longest_wait_ms = longest_first_wait_ms;
    VEC_PUSH(&trainers, trainer);

    const char *batch = arena_format(world_arena(), "{\"op\": \"batch\", \"size\": %" PRIu64 "}", plan.batch);
    if (plan.data->usual_batch)
        batch = "{\"op\": \"batch_by_length\", \"field\": \"id\", \"budget\": 1}";
    const char *text = arena_format(world_arena(), "{\"source\": %s, \"ops\": [%s]}",
                                    plan.source ?: "{\"type\": \"range\", \"stop\": 1}",
                                    plan.batch || plan.data->usual_batch ? batch : "");
    struct pipeline pipeline = {0};
    feedline_error error;
    REQUIRE(pipeline_parse(text, &(struct pipeline_options){0}, &pipeline, &error) == FEEDLINE_OK, "%s",
            error.message);
    struct reading_options options = {
        .dispatcher = "the dispatcher",
        .job = {.name = plan.is_pool ? "pool" : "", plan.data->seed, plan.world_size, plan.is_pool},
        .rank = plan.rank,
        .tail = plan.tail,
        .end_epoch = plan.epochs,
        .keep_alive_ms = world.may_lose_state ? SHORT_KEEP_ALIVE_MS : LONG_KEEP_ALIVE_MS,
    };
    options.prefetch = ANY_OF(1, 100000, 1 << 28);
    options.token_seed = random_next(&world.random);
    trainer->reading = reading_new(&options, &pipeline,
                                   (struct reading_io){.context = trainer,
                                                       .call = send_call,
                                                       .fetch = send_fetch,
                                                       .warn = warn,
                                                       .worker_name = worker_name});
    REQUIRE(!plan.checkpoint || reading_restore(trainer->reading, plan.checkpoint, plan.source != NULL,
                                                &error) == FEEDLINE_OK,
            "%s", error.message);
    feedline_stats stats;
    reading_stats(trainer->reading, &stats);
    trainer->first_epoch = trainer->epoch = stats.epoch;
    after(ANY_OF(0, 0, 30, 2000), ask, trainer, 0);
    return trainer;
}

void trainers_disturb(void)
{
    struct trainer *trainer = trainers.items[between(0, trainers.count - 1)];
    if (trainer->peer.is_dead)
        return;
    /* A pool's first client sees every epoch out. */
    if (trainer->plan.is_pool && world.may_lose_state && trainer != trainers.items[0] && one_in(2)) {
        end(trainer);
    } else if (one_in(2)) {
        trace("%s freezes", trainer->peer.name);
        uint64_t until_ms = world.now_ms + between(100, 4000);
        trainer->peer.frozen_until_ms = MAX(trainer->peer.frozen_until_ms, until_ms);
    } else {
        peer_cut_off(&trainer->peer);
    }
}

void trainers_limit_waits(uint64_t running_ms, uint64_t others_ms)
{
    longest_first_wait_ms = others_ms;
    VEC_EACH (at, &trainers) {
        struct trainer *trainer = *at;
        bool is_running = trainer->elements.count && VEC_LAST(&trainer->elements).epoch == trainer->epoch;
        trainer->longest_wait_ms = is_running ? running_ms : others_ms;
    }
}

void trainers_clear(void)
{
    VEC_EACH (trainer, &trainers) {
        reading_free((*trainer)->reading);
        VEC_FREE(&(*trainer)->values);
        VEC_FREE(&(*trainer)->tokens);
        VEC_FREE(&(*trainer)->elements);
        free((*trainer)->checkpoint);
    }
    VEC_FREE(&trainers);
    longest_first_wait_ms = 0;
}
