#include "worker/engine/plan/plan_columns.h"

#include "worker/table/table.h"

bool part_uses_field(const struct plan *plan, const struct source_part *part, const char *name)
{
    const struct field_use *stages[] = {&part->use, &plan->use};
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        if (stages[i]->others == OTHERS_READ || json_object_get(stages[i]->needed, name))
            return true;
        if (stages[i]->others == OTHERS_DROPPED)
            return false;
    }
    return true;
}

static feedline_status open_table(struct plan *plan, struct source_part *part, feedline_error *error)
{
    AUTO(vec_cleanup) VEC(struct declared_field) used = {0};
    for (size_t i = 0; i < part->num_fields; i++)
        if (part_uses_field(plan, part, part->fields[i].name))
            VEC_PUSH(&used, part->fields[i]);
    struct table_options options = {.source = part->source,
                                    .state = part->state,
                                    .listing = &part->listing,
                                    .fields = used.items,
                                    .num_fields = used.count,
                                    .sharers = plan->num_parts,
                                    .moves_on = part->rule.shards != 0};
    part->listing.ring = plan->options.ring;
    return table_create(&options, &part->table, error);
}

feedline_status plan_columns(struct plan *plan, feedline_error *error)
{
    for (struct source_part *part = plan->parts; part < plan->parts + plan->num_parts; part++)
        if (part->source->table)
            TRY(open_table(plan, part, error));
    const struct source_part *only = plan->parts;
    plan->reads_columns =
        !plan->facts.mixed && (only->table || (only->source->read_rows && !only->reads_singly));
    VEC_EACH (step, &plan->steps) {
        if (step->window || !step->type->apply_columns)
            break;
        plan->column_steps++;
    }
    return FEEDLINE_OK;
}
