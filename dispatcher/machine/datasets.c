/* Datasets: pipelines, registered under their hash or under a name. */
#include <inttypes.h>
#include <xxhash.h>

#include "dispatcher/machine/state.h"

static uint64_t hash_of(const char *text)
{
    return XXH64(text, strlen(text), 0);
}

struct dataset_row dataset_to_row(const struct dataset *dataset)
{
    return (struct dataset_row){dataset->hash, dataset->id,     dataset->pipeline.canonical,
                                dataset->kept, dataset->fields, dataset->cardinality};
}

static void save(struct machine *machine, const struct dataset *dataset)
{
    struct dataset_row row = dataset_to_row(dataset);
    save_row(machine, TABLE_DATASETS, &row);
}

struct dataset *dataset_find(const struct machine *machine, const char *id)
{
    struct dataset *dataset;
    HASH_FIND_STR(machine->datasets, id, dataset);
    return dataset;
}

struct dataset *dataset_called(struct machine *machine, struct rpc_ticket ticket, const char *id)
{
    struct dataset *dataset = dataset_find(machine, id);
    if (!dataset)
        refuse(machine, ticket, FEEDLINE_NOT_FOUND,
               "there is no dataset \"%s\": it was never registered, or the dispatcher restarted without its "
               "database",
               id);
    return dataset;
}

void dataset_use(struct machine *machine, struct dataset *dataset, int more_jobs)
{
    dataset->num_jobs += (uint64_t)more_jobs;
    dataset->used_ms = machine->now_ms;
    QUEUE_REMOVE(machine->idle_datasets, dataset, idle_prev, idle_next);
    if (dataset->num_jobs || dataset->kept)
        return;
    QUEUE_ADD(machine->idle_datasets, dataset, idle_prev, idle_next);
    wake_at(machine, machine->now_ms + machine->config.retention_ms);
}

/* Takes the pipeline. */
static struct dataset *add_dataset(struct machine *machine, const char *id, struct pipeline *pipeline)
{
    struct dataset *dataset = NEW(struct dataset);
    dataset->pipeline = *pipeline;
    *pipeline = (struct pipeline){0};
    dataset->id = arena_text(&dataset->pipeline.arena, id);
    dataset->hash = hash_of(id);
    dataset->pipeline_hash = hash_of(dataset->pipeline.canonical);
    dataset->batch = (uint64_t)MAX(json_integer_at(dataset->pipeline.batch, "size"), 1);
    dataset->fields = xstrdup("null");
    dataset->cardinality = UNKNOWN;
    HASH_ADD_KEYPTR(hh, machine->datasets, dataset->id, strlen(dataset->id), dataset);
    return dataset;
}

bool restore_datasets(struct machine *machine, const struct dataset_row *row)
{
    AUTO(pipeline_free) struct pipeline pipeline = {0};
    feedline_error error;
    if (dataset_find(machine, row->id) ||
        pipeline_parse_again(row->pipeline, &pipeline, &error) != FEEDLINE_OK)
        return false;
    struct dataset *dataset = add_dataset(machine, row->id, &pipeline);
    free(dataset->fields);
    dataset->fields = xstrdup(row->fields);
    dataset->kept = row->kept;
    dataset->cardinality = row->cardinality;
    dataset_use(machine, dataset, 0);
    return true;
}

struct registration {
    const struct machine *machine;
    const struct register_request *request;
};

static bool is_offered(void *context, const char *name, const char *nearest)
{
    const struct registration *registration = context;
    const text_list *vouched = &registration->request->vouch_for;
    HASH_EACH (worker, registration->machine->workers)
        if (worker->link && text_is_among(name, worker->info.offers.items, worker->info.offers.count))
            return true;
    return text_is_among(name, vouched->items, vouched->count);
}

void on_GET_OR_REGISTER_DATASET(struct machine *machine, struct rpc_ticket ticket,
                                const struct register_request *request)
{
    if (strlen(request->name) > LIMIT_NAME_BYTES) {
        refuse(machine, ticket, FEEDLINE_INVALID, "a dataset's name may have at most %d bytes",
               LIMIT_NAME_BYTES);
        return;
    }
    AUTO(pipeline_free) struct pipeline pipeline = {0};
    feedline_error error;
    struct pipeline_options options = {.known_elsewhere = is_offered,
                                       .context = &(struct registration){machine, request}};
    if (pipeline_parse(request->pipeline, &options, &pipeline, &error) != FEEDLINE_OK) {
        refuse(machine, ticket, error.status, "%s", error.message);
        return;
    }
    const char *id = *request->name
                         ? request->name
                         : arena_format(&machine->outbox.arena, "%016" PRIx64, hash_of(pipeline.canonical));
    struct dataset *dataset = dataset_find(machine, id);
    if (dataset && !text_equal(dataset->pipeline.canonical, pipeline.canonical)) {
        refuse(machine, ticket, FEEDLINE_MISMATCH, "dataset \"%s\" is already another pipeline", id);
        return;
    }
    bool keep = request->keep || *request->name;
    if (!dataset || (keep && !dataset->kept)) {
        dataset = dataset ? dataset : add_dataset(machine, id, &pipeline);
        dataset->kept = keep;
        save(machine, dataset);
    }
    dataset_use(machine, dataset, 0);
    answer_once_stored(machine, ticket, &(struct dataset_name){id});
}

void on_GET_DATASET_DEF(struct machine *machine, struct rpc_ticket ticket, const struct dataset_name *request)
{
    const struct dataset *dataset = dataset_called(machine, ticket, request->dataset_id);
    if (dataset)
        answer(machine, ticket, &(struct dataset_def){dataset->pipeline.canonical});
}

void on_GET_DATA_SERVICE_METADATA(struct machine *machine, struct rpc_ticket ticket,
                                  const struct dataset_name *request)
{
    const struct dataset *dataset = dataset_called(machine, ticket, request->dataset_id);
    if (dataset)
        answer(machine, ticket, &(struct metadata){dataset->fields, dataset->cardinality});
}

void dataset_describe(struct machine *machine, struct dataset *dataset, const char *fields,
                      uint64_t cardinality)
{
    if (text_equal(dataset->fields, fields) &&
        (cardinality == dataset->cardinality || cardinality == UNKNOWN))
        return;
    free(dataset->fields);
    dataset->fields = xstrdup(fields);
    dataset->cardinality = cardinality;
    save(machine, dataset);
}

void dataset_free(struct machine *machine, struct dataset *dataset)
{
    QUEUE_REMOVE(machine->idle_datasets, dataset, idle_prev, idle_next);
    HASH_DEL(machine->datasets, dataset);
    pipeline_free(&dataset->pipeline);
    free(dataset->fields);
    free(dataset);
}

void datasets_tick(struct machine *machine)
{
    while (machine->idle_datasets &&
           is_due(machine, machine->idle_datasets->used_ms + machine->config.retention_ms)) {
        delete_row(machine, TABLE_DATASETS, machine->idle_datasets->hash);
        dataset_free(machine, machine->idle_datasets);
    }
}
