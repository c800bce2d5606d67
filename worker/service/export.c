#include "worker/service/service.h"

static json_t *export_tasks(const feedline_worker *worker)
{
    json_t *tasks = json_array();
    for (const struct task *task = worker->tasks; task; task = task->hh.next) {
        json_t *json = message_to_json(&task_info_type,
                                       &(struct task_info){task->iteration_id, task->job->id, task->epoch});
        json_object_set_new(json, "blocks", json_integer((json_int_t)task->num_blocks));
        json_array_append_new(tasks, json);
    }
    return tasks;
}

json_t *worker_export(const feedline_worker *worker)
{
    json_t *state = message_to_json(&worker_info_type, &worker->info);
    json_object_update_new(state,
                           json_pack("{sssosbsosIsIsIsIso}", "state", worker->draining ? "draining" : "alive",
                                     "dispatcher", json_any_text(worker->dispatcher_address), "registered",
                                     worker->registered, "config",
                                     message_to_json(&config_type, &worker->config), "memory_used",
                                     (json_int_t)worker->held_bytes, "running", (json_int_t)worker->num_works,
                                     "splits_computed", (json_int_t)worker->splits_computed, "splits_evicted",
                                     (json_int_t)worker->splits_evicted, "tasks", export_tasks(worker)));
    json_object_set_new(state, "stream_shards", json_integer((json_int_t)streams_count(worker->streams)));
    return state;
}
