/* Turns the statistics of the items into findings. */
#include <inttypes.h>

#include "plan/context.h"
#include "plan/finding.h"

/* A key is skewed if one value has this share of its items, where there are enough to tell. */
#define SKEWED_SHARE 0.2
enum { SKEW_MIN_ITEMS = 100 };

struct item_check {
    const struct gsi_plan_context *context;
    const struct gsi_item_stats *stats;
    json_t *findings;
    char *items_read; /* such as "the 20000 sampled items" */
};

/* In place, an old index matters only if a derived value goes into its key. */
static bool is_affected(const struct gsi_plan_context *context, const struct gsi_item_stats_key *key)
{
    return gsi_plan_rebuilds(context) || key->is_new || gsi_plan_derives_key(context->plan, &key->index->key);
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

/* If no item has this attribute, appends that, and returns true. */
static bool explain_unknown(const struct gsi_item_stats *stats, const char *attribute, struct gsi_buf *out)
{
    const char *nearest = gsi_item_stats_nearest(stats, attribute);
    if (nearest && strcmp(nearest, attribute) == 0)
        return false;
    gsi_buf_printf(out, "none has \"%s\"", attribute);
    if (nearest)
        gsi_buf_printf(out, " (did you mean \"%s\"?)", nearest);
    return true;
}

/* If the derivation reads an attribute that no item has, or selects no item, appends that. */
static bool explain_idle_derivation(const struct gsi_plan *plan, struct gsi_buf *out)
{
    const char *name;
    for (size_t i = 0; (name = gsi_derivation_condition_attribute(plan->derivation, i)); i++)
        if (explain_unknown(plan->stats, name, out))
            return true;
    if (!plan->stats->matched) {
        gsi_buf_add_text(out, "none meets the conditions of --where");
        return true;
    }
    for (size_t rule = 0; rule < gsi_derivation_count(plan->derivation); rule++)
        for (size_t i = 0; (name = gsi_derivation_input(plan->derivation, rule, i)); i++)
            if (explain_unknown(plan->stats, name, out))
                return true;
    return false;
}

/* Appends why the items do not supply this attribute. */
static void explain_absence(const struct gsi_plan *plan, const char *attribute, struct gsi_buf *out)
{
    if (!gsi_plan_derives(plan, attribute))
        explain_unknown(plan->stats, attribute, out);
    else if (!explain_idle_derivation(plan, out))
        gsi_buf_printf(out, "the derivation gives \"%s\" to none", attribute);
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
        explain_absence(plan, attribute, &why);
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
static void explain_empty_key(const struct item_check *check, const struct gsi_item_stats_key *key,
                              struct gsi_buf *out)
{
    const struct gsi_key_schema *schema = key->key.schema;
    for (size_t i = 0; i < schema->count; i++) {
        const struct gsi_key_part *part = &schema->parts[i];
        const struct gsi_item_stats_attribute *attribute = gsi_item_stats_attribute(check->stats, part->name);
        if (attribute->items[GSI_TYPE_NONE] == check->stats->items) {
            explain_absence(check->context->plan, part->name, out);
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

/* Adds a warning if `allowed`; else an error, which ends with `advice`. Frees `message`. */
static void add_refusal(const struct item_check *check, bool allowed, const char *code,
                        const struct gsi_problem_list *items, struct gsi_buf *message, const char *advice)
{
    if (!allowed)
        gsi_buf_printf(message, ". %s", advice);
    gsi_finding_add(check->findings, allowed ? "warning" : "error", code, items,
                    gsi_json_format("%s", gsi_buf_text(message)));
    gsi_buf_free(message);
}

static void add_unfit_items(const struct item_check *check, const char *code,
                            const struct gsi_problem_list *items, struct gsi_buf *message)
{
    add_refusal(check, check->context->request->allow_invalid, code, items, message,
                "Correct these items, or accept that with --allow-invalid");
}

static void check_empty(const struct item_check *check, const struct gsi_item_stats_key *key)
{
    if (!(key->is_new || key->was_used) || key->eligible)
        return;
    bool complete = check->stats->complete;
    struct gsi_buf message = {0};
    gsi_buf_printf(&message, "the index %s %s empty: of %s, ", key->index->name,
                   complete ? "would be" : "may be", check->items_read);
    explain_empty_key(check, key, &message);
    add_refusal(check, check->context->request->allow_empty_index, "empty_index", NULL, &message,
                !key->is_new ? "It holds items now. Correct --derive, or accept that with --allow-empty-index"
                : complete   ? "Correct its key, or accept that with --allow-empty-index"
                           : "That was only a sample: look at every item with --check-items all, correct its "
                             "key, or accept an empty index with --allow-empty-index");
}

static void check_invalid(const struct item_check *check, const struct gsi_item_stats_key *key)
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
    add_unfit_items(check, "invalid_keys", &key->invalid, &message);
}

static void check_skew(const struct item_check *check, const struct gsi_item_stats_key *key)
{
    const struct gsi_heavy_hitter *top = gsi_heavy_hitters_top(&key->busiest);
    if (!key->is_new || key->eligible < SKEW_MIN_ITEMS ||
        (double)top->hits < SKEWED_SHARE * (double)key->eligible)
        return;
    gsi_finding_warn(check->findings, "skewed_key",
                     "%s%s is skewed: %.0f%% of its items have the same partition key as the item %.*s. One "
                     "partition takes "
                     "1,000 write units a second, and a full one throttles the table's writes",
                     key->index ? "the index " : "the new key", key->index ? key->index->name : "",
                     100.0 * (double)top->hits / (double)key->eligible, (int)top->label.size,
                     top->label.data);
}

static void check_new_key(const struct item_check *check)
{
    const struct gsi_item_stats *stats = check->stats;
    const struct gsi_item_stats_key *key = &stats->primary;
    struct gsi_buf message = {0};
    if (!key->eligible) {
        gsi_buf_printf(&message, "no item has the new key: of %s, ", check->items_read);
        explain_empty_key(check, key, &message);
        add_refusal(check, false, "missing_keys", NULL, &message, "Correct --key");
    } else if (key->invalid.count) {
        gsi_buf_printf(&message,
                       "the new key is missing or invalid in %" PRIu64
                       " of %s: the new table would not take them",
                       key->invalid.count, check->items_read);
        add_unfit_items(check, "missing_keys", &key->invalid, &message);
    }
    if (stats->collisions.count) {
        gsi_buf_printf(&message, "the new key is not unique: %" PRIu64 " of %s would overwrite another item",
                       stats->collisions.count, check->items_read);
        add_refusal(check, false, "duplicate_keys", &stats->collisions, &message,
                    "Choose a key that tells them apart; --derive can join attributes");
    }
    if (stats->may_hide_collisions && !stats->collisions.count) {
        gsi_buf_add_text(
            &message,
            "the new key was tried for duplicates only among some items, since the check took several runs "
            "or its temporary file was full. The comparison after the copy finds any others");
        add_refusal(check, check->context->request->verify != GSI_VERIFY_NONE, "duplicates_unchecked", NULL,
                    &message, "Leave out --verify none");
    }
    check_skew(check, key);
    if (!stats->complete)
        gsi_finding_note(check->findings, "key_sampled",
                         "the new key was tried on a sample. apply checks every item before it "
                         "creates anything, and so does plan --check-items all");
}

/* With --overwrite, a rule whose input is misspelt would wipe its attribute from the table. */
static void check_erasure(const struct item_check *check, size_t rule)
{
    const struct gsi_item_stats_rule *seen = &check->stats->rules[rule];
    if (!seen->held_before || seen->held_after)
        return;
    const struct gsi_plan *plan = check->context->plan;
    const char *attribute = gsi_derivation_attribute(plan->derivation, rule);
    struct gsi_buf message = {0};
    gsi_buf_printf(&message, "--overwrite would remove \"%s\" from %" PRIu64 " of %s: ", attribute,
                   seen->held_before, check->items_read);
    explain_absence(plan, attribute, &message);
    add_refusal(check, check->context->request->allow_empty_index, "derive_erases", NULL, &message,
                "Correct --derive, or accept that with --allow-empty-index");
}

static void check_derivation(const struct item_check *check)
{
    const struct gsi_item_stats *stats = check->stats;
    for (size_t rule = 0; rule < stats->rule_count; rule++)
        check_erasure(check, rule);
    const char *consequence = "--overwrite replaces or removes it";
    if (!check->context->request->overwrite)
        consequence = gsi_plan_rebuilds(check->context)
                          ? "such an item is not copied, and apply exits 3, unless --overwrite is given"
                          : "it stays, and apply exits 3, unless --overwrite is given";
    if (stats->different.count)
        gsi_finding_add(check->findings, "warning", "derive_would_differ", &stats->different,
                        gsi_json_format("a derived attribute already has another value in %" PRIu64
                                        " of %s: %s",
                                        stats->different.count, check->items_read, consequence));
    struct gsi_buf cause = {0};
    if (!stats->rewritten && explain_idle_derivation(check->context->plan, &cause))
        gsi_finding_warn(check->findings, "derive_idle", "the derivation changes nothing: of %s, %s",
                         check->items_read, gsi_buf_text(&cause));
    else
        gsi_finding_note(check->findings, "derive_due", "the derivation changes %" PRIu64 " of %s",
                         stats->rewritten, check->items_read);
    gsi_buf_free(&cause);
}

static void check_sizes(const struct item_check *check)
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
    add_unfit_items(check, "oversized_items", oversized, &message);
}

/* In place, the derive comes before any drop. Until then, the table takes only the old index's type. */
static void check_dropped_index(const struct gsi_plan *plan, const struct gsi_index *old, json_t *findings)
{
    for (size_t rule = 0; rule < gsi_derivation_count(plan->derivation); rule++) {
        const char *attribute = gsi_derivation_attribute(plan->derivation, rule);
        enum gsi_type held = gsi_key_schema_type(&old->key, attribute);
        enum gsi_type derived =
            gsi_derivation_keeps_type(plan->derivation, rule)
                ? gsi_attribute_type(&plan->result->key, &plan->result->indexes, attribute)
                : GSI_TYPE_S;
        if (held && derived && held != derived)
            gsi_finding_add(
                findings, "error", "derive_blocked", NULL,
                gsi_json_format("the index %s takes \"%s\" as %s, so the table would refuse every "
                                "derived %s. Drop it first, by an apply with only --drop-gsi %s",
                                old->name, attribute, gsi_type_name(held), gsi_type_name(derived),
                                old->name));
    }
}

void gsi_plan_judge_items(const struct gsi_plan_context *context, json_t *findings)
{
    const struct gsi_index_list *live = &context->source->indexes;
    for (size_t i = 0; i < live->count && !gsi_plan_rebuilds(context); i++)
        if (gsi_names_have(context->plan->drops, live->at[i].name))
            check_dropped_index(context->plan, &live->at[i], findings);

    const struct gsi_item_stats *stats = context->plan->stats;
    if (!stats || !stats->items || context->checks == GSI_CHECK_NONE)
        return;
    struct item_check check = {
        context, stats, findings,
        gsi_format("the %" PRIu64 " %sitems", stats->items, stats->complete ? "" : "sampled ")};
    if (context->plan->new_key)
        check_new_key(&check);
    for (size_t i = 0; i < stats->table->indexes.count; i++)
        if (is_affected(context, &stats->indexes[i])) {
            check_empty(&check, &stats->indexes[i]);
            check_invalid(&check, &stats->indexes[i]);
            check_skew(&check, &stats->indexes[i]);
        }
    check_sizes(&check);
    if (context->plan->derivation)
        check_derivation(&check);
    free(check.items_read);
}
