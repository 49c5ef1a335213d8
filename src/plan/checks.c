/* Turns the statistics of the items into findings. */
#include <inttypes.h>

#include "plan/finding.h"
#include "plan/rule_checks.h"
#include "plan/skew.h"

/* In place, an old index matters only if a derived value goes into its key. */
static bool is_affected(const struct gsi_plan_context *context, const struct gsi_item_stats_key *key)
{
    return gsi_plan_rebuilds(context) || key->gets_new_values;
}

json_t *gsi_plan_checks(const struct gsi_plan_context *context)
{
    const struct gsi_item_stats *stats = context->plan->stats;
    if (!stats || context->checks == GSI_CHECK_NONE)
        return json_pack("{s:s}", "mode", "none");
    json_t *indexes = json_array();
    for (size_t i = 0; i < stats->table->indexes.count; i++) {
        const struct gsi_item_stats_key *key = &stats->indexes[i];
        if (is_affected(context, key))
            json_array_append_new(indexes,
                                  json_pack("{s:s, s:I, s:I, s:I}", "name", key->index->name, "eligible",
                                            (json_int_t)key->eligible, "sparse", (json_int_t)key->sparse,
                                            "invalid", (json_int_t)key->invalid.count));
    }
    return json_pack("{s:s, s:I, s:b, s:o}", "mode", stats->sampled ? "sample" : "all", "items",
                     (json_int_t)stats->items, "complete", stats->complete, "indexes", indexes);
}

static void add_types_seen(const struct gsi_item_stats_attribute *attribute, struct gsi_buf *out)
{
    const char *separator = "";
    for (enum gsi_type type = GSI_TYPE_S; type <= GSI_TYPE_BS; type++)
        if (attribute->items[type]) {
            gsi_buf_printf(out, "%s%s in %" PRIu64, separator, gsi_type_name(type), attribute->items[type]);
            separator = ", ";
        }
}

static bool has_several_types(const struct gsi_item_stats_attribute *attribute)
{
    const uint64_t *items = attribute->items;
    return (items[GSI_TYPE_S] > 0) + (items[GSI_TYPE_N] > 0) + (items[GSI_TYPE_B] > 0) > 1;
}

bool gsi_plan_types_agree(const struct gsi_plan *plan, struct gsi_error *error)
{
    for (size_t i = 0; i < plan->stats->attribute_count; i++) {
        const struct gsi_item_stats_attribute *attribute = &plan->stats->attributes[i];
        if (has_several_types(attribute) &&
            !gsi_attribute_type(&plan->result->key, &plan->result->indexes, attribute->name))
            return gsi_plan_ask_type(plan, attribute->name, error);
    }
    return true;
}

bool gsi_plan_ask_type(const struct gsi_plan *plan, const char *attribute, struct gsi_error *error)
{
    const struct gsi_item_stats *stats = plan->stats;
    const struct gsi_item_stats_attribute *seen = stats ? gsi_item_stats_attribute(stats, attribute) : NULL;
    struct gsi_buf why = {0};
    if (!seen || !stats->items) {
        gsi_buf_add_text(&why, "there is no item to tell it from");
    } else if (seen->items[GSI_TYPE_NONE] == stats->items) {
        gsi_buf_printf(&why, "of %" PRIu64 " items, ", stats->items);
        gsi_explain_absence(plan, attribute, &why);
    } else {
        gsi_buf_printf(&why, "of %" PRIu64 " items, it is ", stats->items);
        add_types_seen(seen, &why);
    }
    gsi_fail(error, GSI_E_USAGE,
             "the type of the key attribute \"%s\" is not known: %s. Give it after the "
             "name, as :S, :N or :B",
             attribute, gsi_buf_text(&why));
    gsi_buf_free(&why);
    return false;
}

/* Appends why no item is eligible for this key. */
static void explain_empty_key(const struct gsi_item_judgement *check, const struct gsi_item_stats_key *key,
                              struct gsi_buf *out)
{
    const struct gsi_key_schema *schema = key->key.schema;
    for (size_t i = 0; i < schema->count; i++) {
        const struct gsi_key_part *part = &schema->parts[i];
        const struct gsi_item_stats_attribute *attribute = gsi_item_stats_attribute(check->stats, part->name);
        if (attribute->items[GSI_TYPE_NONE] == check->stats->items) {
            gsi_explain_absence(check->context->plan, part->name, out);
            return;
        }
        if (!part->type || !attribute->items[part->type]) {
            gsi_buf_printf(out, "\"%s\" is ", part->name);
            add_types_seen(attribute, out);
            gsi_buf_printf(out, ", and never %s", part->type ? gsi_type_name(part->type) : "S, N or B");
            return;
        }
    }
    gsi_buf_add_text(out, "none has a valid value for every attribute of the key");
}

static void check_empty(const struct gsi_item_judgement *check, const struct gsi_item_stats_key *key)
{
    if (!(key->is_new || key->was_used) || key->eligible)
        return;
    bool complete = check->stats->complete;
    struct gsi_buf message = {0};
    gsi_buf_printf(&message, "the index %s %s empty: of %s, ", key->index->name,
                   complete ? "would be" : "may be", check->items_read);
    explain_empty_key(check, key, &message);
    gsi_judgement_refuse(
        check, check->context->request->allow_empty_index, "empty_index", NULL, &message,
        !key->is_new ? "It holds items now. Correct --derive, or accept that with --allow-empty-index"
        : complete   ? "Correct its key, or accept that with --allow-empty-index"
                     : "That was only a sample: look at every item with --check-items all, correct its "
                       "key, or accept an empty index with --allow-empty-index");
}

static void check_invalid(const struct gsi_item_judgement *check, const struct gsi_item_stats_key *key)
{
    if (!key->invalid.count)
        return;
    const char *consequence = "the index would leave them out, and the table would refuse to put them again";
    if (gsi_plan_rebuilds(check->context))
        consequence = "the new table would not take them";
    else if (!key->is_new)
        consequence = "the table would refuse their derived values";
    struct gsi_buf message = {0};
    gsi_buf_printf(&message, "the key of the index %s is invalid in %" PRIu64 " of %s: %s", key->index->name,
                   key->invalid.count, check->items_read, consequence);
    gsi_judgement_refuse_items(check, "invalid_keys", &key->invalid, &message);
    gsi_finding_name_index(check->findings, key->index->name);
}

static void check_new_key(const struct gsi_item_judgement *check)
{
    const struct gsi_item_stats *stats = check->stats;
    const struct gsi_item_stats_key *key = &stats->primary;
    struct gsi_buf message = {0};
    if (!key->eligible) {
        gsi_buf_printf(&message, "no item has the new key: of %s, ", check->items_read);
        explain_empty_key(check, key, &message);
        gsi_judgement_refuse(check, false, "missing_keys", NULL, &message, "Correct --key");
    } else if (key->invalid.count) {
        gsi_buf_printf(&message,
                       "the new key is missing or invalid in %" PRIu64
                       " of %s: the new table would not take them",
                       key->invalid.count, check->items_read);
        gsi_judgement_refuse_items(check, "missing_keys", &key->invalid, &message);
    }
    if (stats->collisions.count) {
        gsi_buf_printf(&message, "the new key is not unique: %" PRIu64 " of %s would overwrite another item",
                       stats->collisions.count, check->items_read);
        gsi_judgement_refuse(check, false, "duplicate_keys", &stats->collisions, &message,
                             "Choose a key that tells them apart; --derive can join attributes");
    }
    if (stats->may_hide_collisions && !stats->collisions.count) {
        gsi_buf_add_text(
            &message,
            "the new key was tried for duplicates only among some items, since the check took several runs "
            "or its temporary file was full. The comparison after the copy finds any others");
        gsi_judgement_refuse(check, check->context->request->verify != GSI_VERIFY_NONE,
                             "duplicates_unchecked", NULL, &message, "Leave out --verify none");
    }
    gsi_judge_skew(check, key);
    if (!stats->complete)
        gsi_finding_note(check->findings, "key_sampled",
                         "the new key was tried on a sample. apply checks every item before it "
                         "creates anything, and so does plan --check-items all");
}

static void check_sizes(const struct gsi_item_judgement *check)
{
    const struct gsi_problem_list *oversized = &check->stats->oversized;
    if (!oversized->count)
        return;
    struct gsi_buf message = {0};
    gsi_buf_printf(&message,
                   "%" PRIu64
                   " of %s would pass 400 KB, which counts derived attributes and LSI entries too: they "
                   "could not be written",
                   oversized->count, check->items_read);
    gsi_judgement_refuse_items(check, "oversized_items", oversized, &message);
}

void gsi_plan_judge_items(const struct gsi_plan_context *context, json_t *findings)
{
    gsi_judge_dropped_indexes(context, findings);
    const struct gsi_item_stats *stats = context->plan->stats;
    if (!stats || !stats->items || context->checks == GSI_CHECK_NONE)
        return;
    struct gsi_item_judgement check = {
        context, stats, findings,
        gsi_format("the %" PRIu64 " %sitems", stats->items, stats->complete ? "" : "sampled ")};
    gsi_judge_unfit_items(&check);
    if (context->plan->new_key)
        check_new_key(&check);
    for (size_t i = 0; i < stats->table->indexes.count; i++)
        if (is_affected(context, &stats->indexes[i])) {
            check_empty(&check, &stats->indexes[i]);
            check_invalid(&check, &stats->indexes[i]);
            gsi_judge_skew(&check, &stats->indexes[i]);
        }
    check_sizes(&check);
    if (context->plan->derivation)
        gsi_judge_rules(&check);
    free(check.items_read);
}
