/* Turns a census of the items into findings. */
#include "plan/context.h"
#include "plan/finding.h"

/* A key is skewed if one value has this share of its items, where there are enough to tell. */
#define SKEWED_SHARE 0.2
enum { SKEW_MIN_ITEMS = 100 };

struct judge {
    const struct gsi_plan_context *context;
    const struct gsi_item_stats *stats;
    json_t *findings;
    char *seen; /* such as "the 20000 sampled items" */
};

static unsigned long long wide(uint64_t count)
{
    return count;
}

/* In place, an old index matters only if a derived value goes into its key. */
static bool is_at_stake(const struct gsi_plan_context *context, const struct gsi_item_stats_key *key)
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
        if (is_at_stake(context, key))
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
            gsi_buf_printf(out, "%s%s in %llu", separator, gsi_type_name(type), wide(attribute->items[type]));
            separator = ", ";
        }
}

static bool has_rival_types(const struct gsi_item_stats_attribute *attribute)
{
    const uint64_t *items = attribute->items;
    return (items[GSI_TYPE_S] > 0) + (items[GSI_TYPE_N] > 0) + (items[GSI_TYPE_B] > 0) > 1;
}

bool gsi_plan_types_agree(const struct gsi_plan *plan, struct gsi_error *error)
{
    for (size_t i = 0; i < plan->stats->attribute_count; i++) {
        const struct gsi_item_stats_attribute *attribute = &plan->stats->attributes[i];
        if (has_rival_types(attribute) &&
            !gsi_attribute_type(&plan->result->key, &plan->result->indexes, attribute->name))
            return gsi_plan_ask_type(plan, attribute->name, error);
    }
    return true;
}

/* If no item has this attribute, appends that, and returns true. */
static bool add_unknown(const struct gsi_item_stats *stats, const char *attribute, struct gsi_buf *out)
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
static bool add_idle_derivation(const struct gsi_plan *plan, struct gsi_buf *out)
{
    const char *name;
    for (size_t i = 0; (name = gsi_derivation_condition_attribute(plan->derivation, i)); i++)
        if (add_unknown(plan->stats, name, out))
            return true;
    if (!plan->stats->matched) {
        gsi_buf_add_text(out, "none meets the conditions of --where");
        return true;
    }
    for (size_t rule = 0; rule < gsi_derivation_count(plan->derivation); rule++)
        for (size_t i = 0; (name = gsi_derivation_input(plan->derivation, rule, i)); i++)
            if (add_unknown(plan->stats, name, out))
                return true;
    return false;
}

/* Appends why the items do not supply this attribute. */
static void add_absence(const struct gsi_plan *plan, const char *attribute, struct gsi_buf *out)
{
    if (!gsi_plan_derives(plan, attribute))
        add_unknown(plan->stats, attribute, out);
    else if (!add_idle_derivation(plan, out))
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
        gsi_buf_printf(&why, "of %llu items, ", wide(stats->items));
        add_absence(plan, attribute, &why);
    } else {
        gsi_buf_printf(&why, "of %llu items, it is ", wide(stats->items));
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
static void add_cause(const struct judge *judge, const struct gsi_item_stats_key *key, struct gsi_buf *out)
{
    const struct gsi_key_schema *schema = key->key.schema;
    for (size_t i = 0; i < schema->count; i++) {
        const struct gsi_key_part *part = &schema->parts[i];
        const struct gsi_item_stats_attribute *attribute = gsi_item_stats_attribute(judge->stats, part->name);
        if (attribute->items[GSI_TYPE_NONE] == judge->stats->items) {
            add_absence(judge->context->plan, part->name, out);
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

/* A finding that refuses the run unless `allowed`, and then says how to go on. */
static void add_obstacle(const struct judge *judge, bool allowed, const char *code,
                         const struct gsi_problem_list *items, struct gsi_buf *message, const char *advice)
{
    if (!allowed)
        gsi_buf_printf(message, ". %s", advice);
    gsi_finding_add(judge->findings, allowed ? "warning" : "error", code, items,
                    gsi_json_format("%s", gsi_buf_text(message)));
    gsi_buf_free(message);
}

static void add_unfit_items(const struct judge *judge, const char *code, const struct gsi_problem_list *items,
                            struct gsi_buf *message)
{
    add_obstacle(judge, judge->context->request->allow_invalid, code, items, message,
                 "Correct these items, or accept that with --allow-invalid");
}

static void judge_empty(const struct judge *judge, const struct gsi_item_stats_key *key)
{
    if (!(key->is_new || key->was_used) || key->eligible)
        return;
    bool complete = judge->stats->complete;
    struct gsi_buf message = {0};
    gsi_buf_printf(&message, "the index %s %s empty: of %s, ", key->index->name,
                   complete ? "would be" : "may be", judge->seen);
    add_cause(judge, key, &message);
    add_obstacle(
        judge, judge->context->request->allow_empty_index, "empty_index", NULL, &message,
        !key->is_new ? "It holds items now. Correct --derive, or accept that with --allow-empty-index"
        : complete   ? "Correct its key, or accept that with --allow-empty-index"
                     : "That was only a sample: look at every item with --check-items all, correct its "
                       "key, or accept an empty index with --allow-empty-index");
}

static void judge_invalid(const struct judge *judge, const struct gsi_item_stats_key *key)
{
    if (!key->invalid.count)
        return;
    const char *fate = "the index would leave them out, and the table would refuse to put them again";
    if (gsi_plan_rebuilds(judge->context))
        fate = "the new table would not take them";
    else if (!key->is_new)
        fate = "the table would refuse their derived values";
    struct gsi_buf message = {0};
    gsi_buf_printf(&message, "the key of the index %s is invalid in %llu of %s: %s", key->index->name,
                   wide(key->invalid.count), judge->seen, fate);
    add_unfit_items(judge, "invalid_keys", &key->invalid, &message);
}

static void judge_skew(const struct judge *judge, const struct gsi_item_stats_key *key)
{
    const struct gsi_heavy_hitter *top = gsi_heavy_hitters_top(&key->busiest);
    if (key->eligible < SKEW_MIN_ITEMS || (double)top->hits < SKEWED_SHARE * (double)key->eligible)
        return;
    gsi_finding_add(
        judge->findings, "warning", "skewed_key", NULL,
        gsi_json_format(
            "%s%s is skewed: %.0f%% of its items have the partition key %.*s. One partition takes "
            "1,000 write units a second, and a full one throttles the table's writes",
            key->index ? "the index " : "the new key", key->index ? key->index->name : "",
            100.0 * (double)top->hits / (double)key->eligible, (int)GSI_MIN(top->label.size, 300),
            top->label.data));
}

static void judge_new_key(const struct judge *judge)
{
    const struct gsi_item_stats *stats = judge->stats;
    const struct gsi_item_stats_key *key = &stats->primary;
    struct gsi_buf message = {0};
    if (!key->eligible) {
        gsi_buf_printf(&message, "no item has the new key: of %s, ", judge->seen);
        add_cause(judge, key, &message);
        add_obstacle(judge, false, "missing_keys", NULL, &message, "Correct --key");
    } else if (key->invalid.count) {
        gsi_buf_printf(&message,
                       "the new key is missing or invalid in %llu of %s: the new table would not take them",
                       wide(key->invalid.count), judge->seen);
        add_unfit_items(judge, "missing_keys", &key->invalid, &message);
    }
    if (stats->collisions.count) {
        gsi_buf_printf(&message, "the new key is not unique: %llu of %s would overwrite another item",
                       wide(stats->collisions.count), judge->seen);
        add_obstacle(judge, false, "duplicate_keys", &stats->collisions, &message,
                     "Choose a key that tells them apart; --derive can join attributes");
    }
    judge_skew(judge, key);
    if (!stats->complete)
        gsi_finding_add(
            judge->findings, "note", "key_sampled", NULL,
            gsi_json_format("the new key was tried on a sample. apply checks every item before it "
                            "creates anything, and so does plan --check-items all"));
}

/* With --overwrite, a rule whose input is misspelt would wipe its attribute from the table. */
static void judge_erasure(const struct judge *judge, size_t rule)
{
    const struct gsi_item_stats_rule *seen = &judge->stats->rules[rule];
    if (!seen->held_before || seen->held_after)
        return;
    const struct gsi_plan *plan = judge->context->plan;
    const char *attribute = gsi_derivation_attribute(plan->derivation, rule);
    struct gsi_buf message = {0};
    gsi_buf_printf(&message, "--overwrite would remove \"%s\" from %llu of %s: ", attribute,
                   wide(seen->held_before), judge->seen);
    add_absence(plan, attribute, &message);
    add_obstacle(judge, judge->context->request->allow_empty_index, "derive_erases", NULL, &message,
                 "Correct --derive, or accept that with --allow-empty-index");
}

static void judge_derivation(const struct judge *judge)
{
    const struct gsi_item_stats *stats = judge->stats;
    for (size_t rule = 0; rule < stats->rule_count; rule++)
        judge_erasure(judge, rule);
    const char *fate = "--overwrite replaces or removes it";
    if (!judge->context->request->overwrite)
        fate = gsi_plan_rebuilds(judge->context) ? "it is copied as it is, unless --overwrite is given"
                                                 : "it stays, and apply exits 3, unless --overwrite is given";
    if (stats->different.count)
        gsi_finding_add(judge->findings, "warning", "derive_would_differ", &stats->different,
                        gsi_json_format("a derived attribute already has another value in %llu of %s: %s",
                                        wide(stats->different.count), judge->seen, fate));
    struct gsi_buf cause = {0};
    if (!stats->rewritten && add_idle_derivation(judge->context->plan, &cause))
        gsi_finding_add(
            judge->findings, "warning", "derive_idle", NULL,
            gsi_json_format("the derivation changes nothing: of %s, %s", judge->seen, gsi_buf_text(&cause)));
    else
        gsi_finding_add(
            judge->findings, "note", "derive_due", NULL,
            gsi_json_format("the derivation changes %llu of %s", wide(stats->rewritten), judge->seen));
    gsi_buf_free(&cause);
}

static void judge_sizes(const struct judge *judge)
{
    const struct gsi_problem_list *oversized = &judge->stats->oversized;
    if (!oversized->count)
        return;
    struct gsi_buf message = {0};
    gsi_buf_printf(&message,
                   "%llu of %s would pass 400 KB, which counts derived attributes and LSI entries too: they "
                   "could not be written",
                   wide(oversized->count), judge->seen);
    add_unfit_items(judge, "oversized_items", oversized, &message);
}

/* In place the derive comes before any drop, and until then the table holds values to the old index's type.
 */
static void judge_dropped_index(const struct gsi_plan *plan, const struct gsi_index *old, json_t *findings)
{
    for (size_t rule = 0; rule < gsi_derivation_count(plan->derivation); rule++) {
        const char *attribute = gsi_derivation_attribute(plan->derivation, rule);
        enum gsi_type held = gsi_attribute_type(&old->key, &(struct gsi_index_list){0}, attribute);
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
            judge_dropped_index(context->plan, &live->at[i], findings);

    const struct gsi_item_stats *stats = context->plan->stats;
    if (!stats || !stats->items || context->checks == GSI_CHECK_NONE)
        return;
    struct judge judge = {
        context, stats, findings,
        gsi_format("the %llu %sitems", wide(stats->items), stats->complete ? "" : "sampled ")};
    if (context->plan->new_key)
        judge_new_key(&judge);
    for (size_t i = 0; i < stats->table->indexes.count; i++)
        if (is_at_stake(context, &stats->indexes[i])) {
            judge_empty(&judge, &stats->indexes[i]);
            judge_invalid(&judge, &stats->indexes[i]);
            judge_skew(&judge, &stats->indexes[i]);
        }
    judge_sizes(&judge);
    if (context->plan->derivation)
        judge_derivation(&judge);
    free(judge.seen);
}
