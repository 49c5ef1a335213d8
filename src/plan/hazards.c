#include "plan/hazards.h"

#include <inttypes.h>

#include "plan/finding.h"

const json_t *gsi_find_signed_items(const struct gsi_item_stats *items, const char *change, bool allowed,
                                    json_t *findings)
{
    if (!items || !items->signed_items.count)
        return NULL;
    gsi_finding_add(
        findings, allowed ? "warning" : "error", "signed_items", &items->signed_items,
        gsi_json_format(
            "%" PRIu64 " of the %" PRIu64 " items read are signed by a client-side encryption "
            "library, and %s can make the application fail to verify and decrypt them%s",
            items->signed_items.count, items->items, change,
            allowed ? "" : ". If the application's configuration allows for that, add --allow-signed"));
    return json_array_get(findings, json_array_size(findings) - 1);
}

static void check_signatures(const struct gsi_plan_context *context, json_t *findings)
{
    const struct gsi_item_stats *stats = context->plan->stats;
    bool derives = context->plan->derivation && !(stats && stats->complete && !stats->rewritten);
    bool renames = strcmp(context->plan->result->name, context->source->name) != 0;
    const char *change = derives && renames       ? "a derived attribute or a table of another name"
                         : derives                ? "a derived attribute"
                         : renames                ? "a table of another name"
                         : context->plan->new_key ? "a new primary key"
                                                  : NULL;
    if (change)
        gsi_find_signed_items(context->items_seen, change, context->request->allow_signed, findings);
}

static void check_expiry(const struct gsi_plan_context *context, json_t *findings)
{
    const struct gsi_term *rule;
    for (size_t i = 0; (rule = gsi_derivation_rule(context->plan->derivation, i)); i++) {
        if (!gsi_text_equal(rule->attribute, context->ttl_attribute))
            continue;
        bool ends =
            rule->kind == GSI_TERM_REMOVE || gsi_derivation_type(context->plan->derivation, i) == GSI_TYPE_S;
        gsi_finding_warn(findings, "derive_changes_ttl",
                         "--%s '%.200s' changes the attribute of the table's time to live, so %s",
                         gsi_term_name(rule->kind), rule->text,
                         ends ? "these items will no longer expire: only a number there counts"
                              : "DynamoDB will delete each item that gets a time in the past");
    }
}

/* Where DescribeGlobalTable cannot be asked, the items tell: legacy replication marks every one. */
static void check_legacy_replicas(const struct gsi_plan_context *context, json_t *findings)
{
    const struct gsi_legacy_check *legacy = context->legacy;
    const char *table = context->source->name;
    bool writes_items = gsi_plan_rebuilds(context) || context->plan->derivation;
    bool marked = context->items_seen && context->items_seen->legacy_replicated;
    if (!legacy || legacy->answer == GSI_LEGACY_NO)
        return;
    if (legacy->answer == GSI_LEGACY_UNKNOWN && !marked)
        gsi_finding_warn(
            findings, "replicas_unknown",
            "cannot ask whether %s is a legacy (2017.11.29) global table, though no item that was read "
            "suggests it: %s",
            table, legacy->calls.problem);
    else if (writes_items)
        gsi_finding_add(
            findings, "error", "legacy_replicas", NULL,
            gsi_json_format(
                "%s %s a legacy (2017.11.29) global table, and a %s here could lose a write "
                "that is made in another Region. Remove the replicas first, or change only GSIs%s",
                table, legacy->answer == GSI_LEGACY_YES ? "is" : "has the aws:rep: attributes of",
                gsi_plan_rebuilds(context) ? "rebuild" : "derive",
                legacy->answer == GSI_LEGACY_YES ? ""
                                                 : ". If it has none, run this in its account, with "
                                                   "permission for dynamodb:DescribeGlobalTable"));
    else
        gsi_finding_warn(
            findings, "legacy_replicas",
            "%s is a legacy (2017.11.29) global table, so this changes the indexes of one Region only. "
            "Run it in each",
            table);
}

/* Drop number `i`, if it is an index that can be queried now; else NULL. */
static const struct gsi_index *built_drop(const struct gsi_plan *plan, const struct gsi_table *source,
                                          size_t i)
{
    const struct gsi_index *index =
        gsi_index_find(&source->indexes, json_string_value(json_array_get(plan->drops, i)));
    return index && strcmp(index->status, "CREATING") != 0 && !gsi_index_is_deleting(index) ? index : NULL;
}

bool gsi_plan_removes_built_index(const struct gsi_plan *plan, const struct gsi_table *source)
{
    for (size_t i = 0; i < json_array_size(plan->drops); i++)
        if (built_drop(plan, source, i))
            return true;
    return false;
}

static bool is_replaced_in_place(const struct gsi_plan_context *context, const struct gsi_index *index)
{
    return !gsi_plan_rebuilds(context) && gsi_index_find(&context->plan->additions, index->name);
}

struct index_reads {
    bool seen;
    int64_t last_s;
    const char *unknown; /* why some Region's reads are not known, or NULL */
};

static struct index_reads reads_of(const struct gsi_plan_context *context, const struct gsi_index *index)
{
    struct index_reads reads = {.unknown = index->local ? "it counts an LSI's reads as the table's" : NULL};
    for (size_t i = 0; !index->local && i < context->region_count; i++) {
        const struct gsi_traffic *traffic = &context->traffic[i];
        struct gsi_traffic_summary summary = gsi_traffic_of(traffic, index->name, GSI_TRAFFIC_READS);
        reads.seen |= summary.peak_per_s > 0;
        reads.last_s = GSI_MAX(reads.last_s, summary.last_s);
        if (!summary.known)
            reads.unknown = traffic->calls.problem ? traffic->calls.problem : "it has no data for the index";
    }
    return reads;
}

static void check_reads(const struct gsi_plan_context *context, const struct gsi_index *index,
                        json_t *findings)
{
    struct index_reads reads = reads_of(context, index);
    bool allowed = context->request->allow_index_in_use;
    json_t *last = reads.last_s ? gsi_json_time(reads.last_s) : NULL;
    if (reads.seen)
        gsi_finding_add(
            findings, allowed ? "warning" : "error", "index_in_use", NULL,
            gsi_json_format(
                "CloudWatch shows reads of the index %s in the last %d hours%s%s, and such queries "
                "fail without it%s",
                index->name, GSI_TRAFFIC_HOURS, last ? ", most recently around " : "",
                last ? json_string_value(last) : "",
                allowed
                    ? ""
                    : ". Move its readers first. If they have moved, or may fail, add --allow-index-in-use"));
    else if (reads.unknown)
        gsi_finding_warn(findings, "index_use_unknown",
                         "CloudWatch cannot tell whether the index %s is being read: %s", index->name,
                         reads.unknown);
    json_decref(last);
}

/* A change to it would not reach the table in service. */
static void check_retirement(const struct gsi_plan_context *context, json_t *findings)
{
    if (context->retired_elsewhere)
        gsi_finding_add(
            findings, "error", "retired", NULL,
            gsi_json_format("%s has the fence of a retired table, so it lacks the writes made since its "
                            "cutover. Make this change to the table that replaced it, or go back "
                            "with revert and the --state of that rebuild. If both are gone, remove the "
                            "AddGsiRetired statement from its resource policy",
                            context->source->label));
}

void gsi_plan_find_hazards(const struct gsi_plan_context *context, json_t *findings)
{
    if (context->resuming)
        return;
    check_retirement(context, findings);
    check_legacy_replicas(context, findings);
    check_signatures(context, findings);
    check_expiry(context, findings);
    for (size_t i = 0; i < json_array_size(context->plan->drops); i++) {
        const struct gsi_index *index = built_drop(context->plan, context->source, i);
        if (index && is_replaced_in_place(context, index))
            gsi_finding_warn(
                findings, "index_replaced",
                "queries on the index %s fail from its drop until it is built again, which can take "
                "hours. To avoid that, add the new index under another name, move the readers, then drop "
                "this one",
                index->name);
        if (index)
            check_reads(context, index, findings);
    }
}

static void add_name(struct gsi_buf *names, const char *name)
{
    gsi_buf_printf(names, "%s%s", names->size ? ", " : "", name);
}

void gsi_plan_add_cautions(const struct gsi_plan_context *context, struct gsi_buf *out)
{
    struct gsi_buf replaced = {0}, read = {0}, unknown = {0};
    for (size_t i = 0; !context->resuming && i < json_array_size(context->plan->drops); i++) {
        const struct gsi_index *index = built_drop(context->plan, context->source, i);
        if (!index)
            continue;
        struct index_reads reads = reads_of(context, index);
        if (is_replaced_in_place(context, index))
            add_name(&replaced, index->name);
        if (reads.seen || reads.unknown)
            add_name(reads.seen ? &read : &unknown, index->name);
    }
    if (replaced.size)
        gsi_buf_printf(out, "Queries on %s will fail for the whole of the new build. ",
                       gsi_buf_text(&replaced));
    if (read.size)
        gsi_buf_printf(out, "CloudWatch shows recent reads of %s. ", gsi_buf_text(&read));
    if (unknown.size)
        gsi_buf_printf(out, "CloudWatch cannot tell whether anything reads %s. ", gsi_buf_text(&unknown));
    gsi_buf_free(&replaced);
    gsi_buf_free(&read);
    gsi_buf_free(&unknown);
}
