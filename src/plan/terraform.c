/* What Terraform's next apply would destroy, where the wanted schema came from one of its files. */
#include "plan/context.h"
#include "plan/finding.h"

/* Appends the names of the table's LSIs or GSIs that `other` lacks. */
static void list_lacking(const struct gsi_table *table, const struct gsi_table *other, bool local,
                         struct gsi_buf *names)
{
    for (size_t i = 0; i < table->indexes.count; i++) {
        const struct gsi_index *index = &table->indexes.at[i];
        if (index->local == local && !gsi_index_find(&other->indexes, index->name))
            gsi_buf_printf(names, "%s%s", names->size ? ", " : "", index->name);
    }
}

/* The provider replaces a table whose key or LSIs differ from the resource's. */
static bool forces_replacement(const struct gsi_table *declared, const struct gsi_table *live)
{
    struct gsi_buf names = {0};
    list_lacking(declared, live, true, &names);
    list_lacking(live, declared, true, &names);
    bool differs = names.size || !gsi_key_schema_match(&declared->key, &live->key);
    gsi_buf_free(&names);
    return differs;
}

static void warn_of_replacement(const struct gsi_plan_context *context,
                                const struct gsi_terraform_input *input, json_t *findings)
{
    const char *source = context->source->label;
    bool forced = forces_replacement(input->table, context->source);
    struct gsi_buf message = {0};
    if (forced)
        gsi_buf_printf(
            &message,
            "Terraform's next apply would destroy %s and create it empty, since %s has another key or "
            "other LSIs. Give the resource those of the live table before anyone applies it",
            source, input->address);
    else if (gsi_plan_rebuilds(context))
        gsi_buf_printf(&message,
                       "%s goes on pointing at %s, and with a new name, key or LSI in it, Terraform would "
                       "destroy that table",
                       input->address, source);
    if (gsi_plan_rebuilds(context))
        gsi_buf_printf(&message,
                       ". After the cutover, add-gsi schema %s --format terraform --import prints what "
                       "adopts the new table",
                       context->plan->result->name);
    if (message.size)
        gsi_finding_warn(findings, forced ? "terraform_destroys_table" : "terraform_keeps_old_table", "%s",
                         gsi_buf_text(&message));
    gsi_buf_free(&message);
}

/* A rebuild leaves the resource's own table as it is. */
static void warn_of_indexes(const struct gsi_plan_context *context, const struct gsi_terraform_input *input,
                            json_t *findings)
{
    struct gsi_buf names = {0};
    list_lacking(gsi_plan_rebuilds(context) ? context->source : context->plan->result, input->table, false,
                 &names);
    if (names.size)
        gsi_finding_warn(findings, "terraform_destroys_index",
                         "Terraform's next apply would delete from %s each GSI that %s does not declare: %s. "
                         "%sadd-gsi schema %s --format terraform prints the blocks to add",
                         context->source->label, input->address, gsi_buf_text(&names),
                         gsi_count_gsis(&input->table->indexes)
                             ? ""
                             : "Recent providers spare them only for as long as it declares none. ",
                         context->source->name);
    gsi_buf_free(&names);
}

void gsi_plan_warn_of_terraform(const struct gsi_plan_context *context, json_t *findings)
{
    const struct gsi_terraform_input *input = &context->request->wanted.terraform;
    for (size_t i = 0; i < json_array_size(input->deletions); i++)
        gsi_finding_warn(
            findings, "terraform_plan_destroys",
            "this Terraform plan destroys %s, with all that is in it. Do not apply it unless that is meant",
            json_string_value(json_array_get(input->deletions, i)));
    if (!input->table)
        return;
    warn_of_replacement(context, input, findings);
    if (!input->leaves_gsis)
        warn_of_indexes(context, input, findings);
    for (size_t i = 0; context->fences.fenced && i < json_array_size(input->policies); i++)
        gsi_finding_warn(
            findings, "terraform_removes_fence",
            "%s holds the whole resource policy of %s, so applying it removes the fence that a "
            "cutover puts there. Apply nothing from the cutover until that resource has left the state",
            json_string_value(json_array_get(input->policies, i)), context->source->label);
}
