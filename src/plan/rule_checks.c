#include "plan/rule_checks.h"

#include <inttypes.h>

#include "plan/finding.h"

static bool is_seen(const struct gsi_item_stats *stats, const char *attribute)
{
    return gsi_text_equal(gsi_item_stats_nearest(stats, attribute), attribute);
}

/* If the rule's conditions select no item, appends why. */
static bool explain_unselected(const struct gsi_plan *plan, size_t rule, struct gsi_buf *out)
{
    if (plan->stats->rules[rule].selected)
        return false;
    size_t group = gsi_derivation_rule(plan->derivation, rule)->group;
    const struct gsi_term *condition;
    for (size_t i = 0; (condition = gsi_derivation_condition(plan->derivation, i)); i++)
        if ((!condition->group || condition->group == group) &&
            gsi_explain_unknown(plan->stats, condition->attribute, out))
            return true;
    gsi_buf_add_text(out, group ? "none meets" : "none meets the conditions of --where");
    for (size_t i = 0; group && (condition = gsi_derivation_condition(plan->derivation, i)); i++)
        if (!condition->group || condition->group == group)
            gsi_buf_printf(out, " --%s '%.200s'", gsi_term_name(condition->kind), condition->text);
    return true;
}

static bool explain_unremoved(const struct gsi_item_stats *stats, const char *attribute, struct gsi_buf *out)
{
    bool is_unknown = gsi_explain_unknown(stats, attribute, out);
    if (is_unknown && strpbrk(attribute, ".["))
        gsi_buf_add_text(out, ". Only a top-level attribute can be removed, not a part of a map or a list");
    return is_unknown;
}

/* If the rule selects no item, or reads an attribute that none has, appends that. */
static bool explain_idle_rule(const struct gsi_plan *plan, size_t rule, struct gsi_buf *out)
{
    const struct gsi_item_stats *stats = plan->stats;
    const struct gsi_term *term = gsi_derivation_rule(plan->derivation, rule);
    if (explain_unselected(plan, rule, out))
        return true;
    if (term->kind == GSI_TERM_REMOVE)
        return !stats->rules[rule].held_before && explain_unremoved(stats, term->attribute, out);
    struct gsi_input_names input;
    for (size_t i = 0; (input = gsi_derivation_input(plan->derivation, rule, i)).whole; i++)
        if (!stats->rules[rule].supplied && !is_seen(stats, input.whole) && !is_seen(stats, input.path) &&
            gsi_explain_unknown(stats, input.root, out))
            return true;
    return false;
}

void gsi_explain_absence(const struct gsi_plan *plan, const char *attribute, struct gsi_buf *out)
{
    const struct gsi_term *rule;
    for (size_t i = 0; (rule = gsi_derivation_rule(plan->derivation, i)); i++)
        if (strcmp(rule->attribute, attribute) == 0 && explain_idle_rule(plan, i, out))
            return;
    if (gsi_derivation_changes(plan->derivation, attribute))
        gsi_buf_printf(out, "the derivation gives \"%s\" to none", attribute);
    else
        gsi_explain_unknown(plan->stats, attribute, out);
}

bool gsi_plan_doubts_template(const struct gsi_plan *plan)
{
    for (size_t i = 0; i < gsi_derivation_count(plan->derivation); i++)
        if (gsi_derivation_doubt(plan->derivation, i).whole)
            return true;
    return false;
}

bool gsi_plan_check_templates(const struct gsi_plan *plan, struct gsi_error *error)
{
    for (size_t i = 0; plan->stats && i < gsi_derivation_count(plan->derivation); i++) {
        struct gsi_input_names input = gsi_derivation_doubt(plan->derivation, i);
        if (input.whole && !plan->stats->rules[i].doubt_resolved)
            return gsi_fail(error, GSI_E_USAGE,
                            "--derive '%.200s': %s. Nor has any item that was read an attribute named "
                            "\"%.200s\"; if some do, add --allow-empty-index",
                            gsi_derivation_rule(plan->derivation, i)->text, input.doubt, input.whole);
    }
    return true;
}

/* In place, the derive comes before any drop. Until then, the table takes only the old index's type. */
static void check_dropped_index(const struct gsi_plan *plan, const struct gsi_index *old, json_t *findings)
{
    const struct gsi_term *rule;
    for (size_t i = 0; (rule = gsi_derivation_rule(plan->derivation, i)); i++) {
        enum gsi_type held = gsi_key_schema_type(&old->key, rule->attribute);
        enum gsi_type derived = gsi_derivation_type(plan->derivation, i);
        if (!derived && rule->kind == GSI_TERM_DERIVE)
            derived = gsi_attribute_type(&plan->result->key, &plan->result->indexes, rule->attribute);
        if (held && derived && held != derived)
            gsi_finding_add(
                findings, "error", "derive_blocked", NULL,
                gsi_json_format("the index %s takes \"%s\" as %s, so the table would refuse every "
                                "derived %s. Drop it first, by an apply with only --drop-gsi %s",
                                old->name, rule->attribute, gsi_type_name(held), gsi_type_name(derived),
                                old->name));
        if (held && rule->kind == GSI_TERM_REMOVE)
            gsi_finding_warn(findings, "removal_empties_index",
                             "items leave the index %s as \"%s\" is removed from them, which is before any "
                             "new index is built. If it is still read, remove the attribute in a later run",
                             old->name, rule->attribute);
    }
}

void gsi_judge_dropped_indexes(const struct gsi_plan_context *context, json_t *findings)
{
    const struct gsi_index_list *live = &context->source->indexes;
    for (size_t i = 0; i < live->count && !gsi_plan_rebuilds(context); i++)
        if (gsi_names_have(context->plan->drops, live->at[i].name))
            check_dropped_index(context->plan, &live->at[i], findings);
}

void gsi_judge_unfit_items(const struct gsi_item_judgement *check)
{
    const struct gsi_item_stats *stats = check->stats;
    struct gsi_buf message = {0};
    if (stats->conflicts.count) {
        gsi_buf_printf(&message, "two groups give different values to %" PRIu64 " of %s",
                       stats->conflicts.count, check->items_read);
        gsi_judgement_refuse(check, false, "derive_conflict", &stats->conflicts, &message,
                             "Narrow a group with a second --when, so that no item is in both");
    }
    if (stats->unfit.count) {
        gsi_buf_printf(&message, "the rules cannot take a value in %" PRIu64 " of %s: %s", stats->unfit.count,
                       check->items_read,
                       gsi_plan_rebuilds(check->context) ? "they would not be copied"
                                                         : "they would be left as they are");
        gsi_judgement_refuse_items(check, "derive_unfit", &stats->unfit, &message);
    }
}

/* With --overwrite, a rule whose input is misspelt would wipe its attribute from the table. */
static void check_erasure(const struct gsi_item_judgement *check, size_t rule)
{
    const struct gsi_rule_stats *seen = &check->stats->rules[rule];
    const struct gsi_plan *plan = check->context->plan;
    const struct gsi_term *term = gsi_derivation_rule(plan->derivation, rule);
    if (!seen->held_before || seen->held_after || term->kind == GSI_TERM_REMOVE)
        return;
    struct gsi_buf message = {0};
    gsi_buf_printf(&message, "--overwrite would remove \"%s\" from %" PRIu64 " of %s: ", term->attribute,
                   seen->held_before, check->items_read);
    gsi_explain_absence(plan, term->attribute, &message);
    gsi_judgement_refuse(check, check->context->request->allow_empty_index, "derive_erases", NULL, &message,
                         "Correct --derive, or accept that with --allow-empty-index");
}

/* A rename with a misspelt input would lose what it was to keep, even if some items hold the new name. */
static void check_lost_input(const struct gsi_item_judgement *check, size_t rule)
{
    const struct gsi_plan *plan = check->context->plan;
    const struct gsi_term *term = gsi_derivation_rule(plan->derivation, rule), *removal;
    const struct gsi_rule_stats *seen = check->stats->rules;
    if (term->kind == GSI_TERM_REMOVE || !seen[rule].selected || seen[rule].supplied)
        return;
    for (size_t i = 0; (removal = gsi_derivation_rule(plan->derivation, i)); i++) {
        if (removal->kind != GSI_TERM_REMOVE || seen[i].held_after == seen[i].held_before ||
            (removal->group && term->group && removal->group != term->group))
            continue;
        struct gsi_buf message = {0};
        gsi_buf_printf(&message, "\"%s\" would be removed although --derive '%.200s' gives no value: of %s, ",
                       removal->attribute, term->text, check->items_read);
        gsi_explain_absence(plan, term->attribute, &message);
        gsi_judgement_refuse(check, check->context->request->allow_empty_index, "derive_erases", NULL,
                             &message, "Correct --derive, or accept that with --allow-empty-index");
        return;
    }
}

static bool sorts_by(const struct gsi_key_schema *key, const char *attribute)
{
    for (size_t i = key->hash_count; i < key->count; i++)
        if (strcmp(key->parts[i].name, attribute) == 0)
            return true;
    return false;
}

static void check_spelling(const struct gsi_item_judgement *check, size_t rule)
{
    const struct gsi_rule_stats *seen = &check->stats->rules[rule];
    const struct gsi_term *term = gsi_derivation_rule(check->context->plan->derivation, rule);
    const struct gsi_table *table = check->stats->table;
    bool sorts = sorts_by(&table->key, term->attribute);
    for (size_t i = 0; i < table->indexes.count; i++)
        sorts |= sorts_by(&table->indexes.at[i].key, term->attribute);
    if (sorts && seen->numbers_as_text)
        gsi_finding_warn(check->findings, "number_sorts_as_text",
                         "--derive '%.200s' puts a number into the text of a sort key, where 1500 sorts "
                         "before 5. If the order matters, give it a fixed width, as in {total|pad:10}",
                         term->text);
    if (seen->beyond_ascii)
        gsi_finding_warn(check->findings, "case_beyond_ascii",
                         "--derive '%.200s' meets characters beyond ASCII in %" PRIu64
                         " of %s. lower and upper change only A to Z, unlike most languages' own functions, "
                         "and the application has to do the same",
                         term->text, seen->beyond_ascii, check->items_read);
}

/* One misspelt group would go unnoticed beside others that work. Each cause is given once. */
static bool warn_of_idle_rules(const struct gsi_item_judgement *check)
{
    const struct gsi_plan *plan = check->context->plan;
    json_t *causes = json_object();
    struct gsi_buf cause = {0};
    for (size_t i = 0; i < check->stats->rule_count; i++, cause.size = 0) {
        const struct gsi_term *rule = gsi_derivation_rule(plan->derivation, i);
        if (!explain_idle_rule(plan, i, &cause) || json_object_get(causes, gsi_buf_text(&cause)))
            continue;
        json_object_set_new_nocheck(causes, gsi_buf_text(&cause), json_true());
        gsi_finding_warn(check->findings, "derive_idle", "--%s '%.200s' changes nothing: of %s, %s",
                         gsi_term_name(rule->kind), rule->text, check->items_read, gsi_buf_text(&cause));
    }
    bool warned = json_object_size(causes) > 0;
    json_decref(causes);
    gsi_buf_free(&cause);
    return warned;
}

void gsi_judge_rules(const struct gsi_item_judgement *check)
{
    const struct gsi_item_stats *stats = check->stats;
    for (size_t rule = 0; rule < stats->rule_count; rule++) {
        check_erasure(check, rule);
        check_lost_input(check, rule);
        check_spelling(check, rule);
    }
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
    if (!warn_of_idle_rules(check) || stats->rewritten)
        gsi_finding_note(check->findings, "derive_due", "the derivation changes %" PRIu64 " of %s",
                         stats->rewritten, check->items_read);
}
