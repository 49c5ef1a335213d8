#include "plan/plan.h"

#include "item/key_carrier.h"
#include "plan/identity.h"
#include "plan/retype.h"
#include "schema/rules.h"
#include "stats/item_stats.h"
#include "table/replicas.h"

struct planner {
    const struct gsi_table *source;
    const struct gsi_table *table; /* the source, with the key types that the derivation leaves */
    const struct gsi_wanted *wanted;
    struct gsi_plan *plan;
    struct gsi_error *error;
};

size_t gsi_count_gsis(const struct gsi_index_list *indexes)
{
    size_t count = 0;
    for (size_t i = 0; i < indexes->count; i++)
        count += !indexes->at[i].local;
    return count;
}

static void adopt_types(struct gsi_key_schema *key, const struct gsi_key_schema *other_key,
                        const struct gsi_index_list *other_indexes)
{
    for (size_t i = 0; i < key->count; i++)
        if (!key->parts[i].type)
            key->parts[i].type = gsi_attribute_type(other_key, other_indexes, key->parts[i].name);
}

/* UpdateTable ignores a type that contradicts a definition, and answers 200. */
static bool check_type(const struct planner *planner, const struct gsi_key_part *part)
{
    const struct gsi_table *table = planner->table;
    enum gsi_type defined = gsi_key_schema_type(&table->key, part->name);
    for (size_t i = 0; !defined && i < table->indexes.count; i++) {
        const struct gsi_index *index = &table->indexes.at[i];
        if (!gsi_index_is_deleting(index) && !gsi_names_have(planner->wanted->drops, index->name))
            defined = gsi_key_schema_type(&index->key, part->name);
    }
    if (!defined || !part->type || defined == part->type)
        return true;
    return gsi_fail(planner->error, GSI_E_USAGE,
                    "%s defines \"%s\" as %s, so a key cannot take it as %s. Give that type, or leave it out",
                    table->name, part->name, gsi_type_name(defined), gsi_type_name(part->type));
}

/* Fills in the types that the request or the table gives elsewhere, and checks them all. */
static bool settle_key(const struct planner *planner, struct gsi_key_schema *key)
{
    adopt_types(key, &planner->wanted->key, &planner->wanted->indexes);
    adopt_types(key, &planner->table->key, &planner->table->indexes);
    for (size_t i = 0; i < key->count; i++)
        if (!gsi_settle_derived_type(planner->source, planner->plan->derivation, &key->parts[i],
                                     planner->error) ||
            !check_type(planner, &key->parts[i]))
            return false;
    return true;
}

static bool check_key_kept(const struct planner *planner)
{
    const struct gsi_plan *plan = planner->plan;
    const struct gsi_term *rule;
    for (size_t i = 0; (rule = gsi_derivation_rule(plan->derivation, i)); i++)
        if (rule->kind == GSI_TERM_REMOVE && gsi_key_schema_has(&plan->result->key, rule->attribute))
            return gsi_fail(planner->error, GSI_E_USAGE,
                            "\"%s\" is in the primary key, so it cannot be removed. Choose a key without it "
                            "with --key",
                            rule->attribute);
    return gsi_key_carriers_check(plan->derivation, &planner->source->key, &plan->result->key,
                                  planner->error);
}

static bool plan_key(const struct planner *planner)
{
    struct gsi_plan *plan = planner->plan;
    struct gsi_key_schema key = planner->wanted->key;
    if (!settle_key(planner, &key))
        return false;
    if (key.count && !gsi_key_schema_match(&key, &planner->table->key))
        plan->result->key = key;
    plan->new_key = !gsi_key_schema_match(&plan->result->key, &planner->source->key);
    return check_key_kept(planner);
}

/* The wanted index as it would be in the result. Its projection is borrowed from `wanted`. */
static struct gsi_index index_as_wanted(const struct planner *planner, const struct gsi_index *wanted)
{
    struct gsi_index index = *wanted;
    index.status[0] = '\0';
    index.backfilling = false;
    if (index.local && !*index.key.parts[0].name)
        index.key.parts[0] = planner->plan->result->key.parts[0];
    return index;
}

static bool refuse_redefinition(const struct planner *planner, const struct gsi_index *live,
                                const struct gsi_index *wanted)
{
    struct gsi_buf both = {0};
    gsi_index_text(live, &both);
    gsi_buf_add_text(&both, "), not as wanted (");
    gsi_index_text(wanted, &both);
    gsi_fail(planner->error, GSI_E_REFUSED,
             "%s already has an index %s (%s), and an index cannot be edited. Choose another name, or add "
             "--drop-gsi %s to replace it",
             planner->table->name, live->name, gsi_buf_text(&both), live->name);
    gsi_buf_free(&both);
    return false;
}

/* An index that is both dropped and wanted stays if it is as wanted: a rerun must not drop it again. */
static bool plan_live_index(const struct planner *planner, const struct gsi_index *live)
{
    struct gsi_plan *plan = planner->plan;
    const struct gsi_index *named = gsi_index_find(&planner->wanted->indexes, live->name);
    struct gsi_index wanted = named ? index_as_wanted(planner, named) : (struct gsi_index){0};
    bool matches = named && !gsi_index_is_deleting(live) && gsi_index_equal(live, &wanted);
    bool dropped = gsi_names_have(planner->wanted->drops, live->name);

    if (!matches && (dropped || gsi_index_is_deleting(live))) {
        if (dropped || named)
            json_array_append_new(plan->drops, json_string(live->name));
        return true;
    }
    if (named && !matches)
        return refuse_redefinition(planner, live, &wanted);
    struct gsi_index *kept = gsi_index_add(&plan->result->indexes, live);
    adopt_types(&kept->key, &planner->wanted->key, &planner->wanted->indexes);
    if (named && gsi_index_is_building(live))
        gsi_index_add(&plan->additions, kept);
    return true;
}

static struct gsi_units units_or(struct gsi_units given, struct gsi_units fallback)
{
    return (struct gsi_units){given.read ? given.read : fallback.read,
                              given.write ? given.write : fallback.write};
}

/* A GSI with less capacity than its table throttles the table's writes. */
static struct gsi_throughput index_throughput(const struct gsi_table *table, const struct gsi_index *index)
{
    struct gsi_throughput settled = {0};
    if (index->local)
        return settled;
    settled.warm = index->throughput.warm;
    if (table->on_demand)
        settled.cap = units_or(index->throughput.cap, table->throughput.cap);
    else
        settled.provisioned = units_or(gsi_wanted_capacity(index, table), table->throughput.provisioned);
    return settled;
}

static bool plan_new_index(const struct planner *planner, const struct gsi_index *wanted)
{
    struct gsi_plan *plan = planner->plan;
    if (gsi_index_find(&plan->result->indexes, wanted->name))
        return true;
    struct gsi_index index = index_as_wanted(planner, wanted);
    index.throughput = index_throughput(planner->table, &index);
    if (!settle_key(planner, &index.key))
        return gsi_error_wrap(planner->error, "the index %s", index.name);
    gsi_index_add(&plan->result->indexes, &index);
    gsi_index_add(&plan->additions, &index);
    return true;
}

static bool check_local_index(const struct planner *planner, const struct gsi_index *index)
{
    const struct gsi_key_schema *key = &planner->plan->result->key;
    const char *partition = key->parts[0].name;
    const char *advice =
        *index->status ? "Leave it out of the new table by naming it in --drop-gsi" : "Make it a GSI instead";
    if (strcmp(index->key.parts[0].name, partition) != 0)
        return gsi_fail(
            planner->error, GSI_E_USAGE,
            "the LSI %s has the partition key \"%s\", but an LSI must have the table's, \"%s\". %s",
            index->name, index->key.parts[0].name, partition, advice);
    if (key->count < 2)
        return gsi_fail(planner->error, GSI_E_USAGE,
                        "the LSI %s needs a table with a sort key, and the key is \"%s\" alone. %s",
                        index->name, partition, advice);
    if (strcmp(index->key.parts[1].name, partition) == 0)
        return gsi_fail(planner->error, GSI_E_USAGE,
                        "the LSI %s cannot sort by \"%s\", which is the table's partition key", index->name,
                        partition);
    return true;
}

static bool check_result(const struct planner *planner)
{
    const struct gsi_table *result = planner->plan->result;
    for (size_t i = 0; i < result->indexes.count; i++)
        if (result->indexes.at[i].local && !check_local_index(planner, &result->indexes.at[i]))
            return false;
    return gsi_indexes_check(&result->key, &result->indexes, 0, planner->error);
}

static bool plan_indexes(const struct planner *planner)
{
    for (size_t i = 0; i < planner->table->indexes.count; i++)
        if (!plan_live_index(planner, &planner->table->indexes.at[i]))
            return false;
    for (size_t i = 0; i < planner->wanted->indexes.count; i++)
        if (!plan_new_index(planner, &planner->wanted->indexes.at[i]))
            return false;
    return check_result(planner);
}

/* Why only a new table will do, or NULL. */
static const char *need_for_new_table(const struct gsi_plan *plan)
{
    if (plan->new_key)
        return "a table's primary key cannot be changed";
    if (gsi_count_gsis(&plan->additions) < plan->additions.count)
        return "an LSI can only be made together with its table";
    return NULL;
}

static bool check_in_place(const struct planner *planner)
{
    const struct gsi_plan *plan = planner->plan;
    const struct gsi_table *table = planner->table;
    for (size_t i = 0; i < table->indexes.count; i++)
        if (table->indexes.at[i].local && gsi_names_have(plan->drops, table->indexes.at[i].name))
            return gsi_fail(
                planner->error, GSI_E_USAGE,
                "%s is an LSI, which cannot be dropped in place. Add --strategy rebuild to make a "
                "table without it",
                table->indexes.at[i].name);
    return gsi_derivation_check_repeatable(plan->derivation, planner->error) ||
           gsi_error_advise(planner->error, "Derive another attribute, or add --strategy rebuild");
}

static bool replaces_index(const struct gsi_plan *plan)
{
    for (size_t i = 0; i < plan->additions.count; i++)
        if (gsi_names_have(plan->drops, plan->additions.at[i].name))
            return true;
    return false;
}

static bool name_target(const struct planner *planner)
{
    struct gsi_table *result = planner->plan->result;
    const char *given = planner->wanted->target;
    bool keeps_name = planner->wanted->moves && (!given || strcmp(given, result->name) == 0);
    if (!keeps_name && !gsi_target_name(planner->table->name, given, result->name, planner->error))
        return false;
    gsi_table_set_place(result, "");
    return true;
}

static bool choose_route(const struct planner *planner)
{
    struct gsi_plan *plan = planner->plan;
    const char *need = planner->wanted->moves ? "a table cannot change its account, Region or endpoint"
                                              : need_for_new_table(plan);
    if (need && planner->wanted->strategy == GSI_STRATEGY_IN_PLACE)
        return gsi_fail(planner->error, GSI_E_USAGE,
                        "this change cannot be made in place: %s. Leave out --strategy in-place", need);
    if (need || planner->wanted->strategy == GSI_STRATEGY_REBUILD) {
        plan->strategy = GSI_STRATEGY_REBUILD;
        plan->reason = need ? need : "a rebuild was asked for";
        /* CreateTable makes a table in the caller's account, whatever the source's is. */
        return gsi_table_check_own(planner->table, "rebuild it", planner->error) && name_target(planner);
    }
    bool changes_indexes = plan->additions.count || json_array_size(plan->drops);
    plan->strategy = changes_indexes || plan->derivation ? GSI_STRATEGY_IN_PLACE : GSI_STRATEGY_NONE;
    if (replaces_index(plan))
        plan->reason = "only GSIs change, but one is replaced, and cannot be queried until it is built again";
    else if (changes_indexes)
        plan->reason = "only GSIs change, which DynamoDB does while the table serves";
    else
        plan->reason = plan->derivation ? "only attributes are derived" : "the table is as wanted";
    return check_in_place(planner);
}

static bool check_replicas(const struct planner *planner)
{
    bool rebuilds = planner->plan->strategy == GSI_STRATEGY_REBUILD;
    if (!gsi_table_has_replicas(planner->table) || !(rebuilds || planner->plan->derivation))
        return true;
    return gsi_fail(
        planner->error, GSI_E_REFUSED,
        "%s has replicas, and a %s here could lose a write that is made in another Region. Remove "
        "the replicas first, or change only GSIs",
        planner->table->name, rebuilds ? "rebuild" : "derive");
}

struct gsi_plan *gsi_plan_make(const struct gsi_table *table, const struct gsi_wanted *wanted,
                               struct gsi_error *error)
{
    struct gsi_plan *plan = gsi_alloc(1, sizeof *plan);
    plan->derivation = gsi_derivation_count(wanted->derivation) ? wanted->derivation : NULL;
    struct gsi_table *retyped = gsi_table_retyped(table, plan->derivation);
    const struct planner planner = {table, retyped, wanted, plan, error};
    plan->result = gsi_table_copy(retyped);
    gsi_index_list_free(&plan->result->indexes);
    plan->drops = json_array();
    bool ok =
        plan_key(&planner) && plan_indexes(&planner) && choose_route(&planner) && check_replicas(&planner);
    gsi_table_free(retyped);
    if (!ok) {
        gsi_plan_free(plan);
        return NULL;
    }
    gsi_fingerprint(plan->result, plan->derivation, plan->fingerprint);
    return plan;
}

void gsi_plan_free(struct gsi_plan *plan)
{
    if (!plan)
        return;
    gsi_item_stats_free(plan->stats);
    gsi_table_free(plan->result);
    gsi_index_list_free(&plan->additions);
    json_decref(plan->drops);
    json_decref(plan->uncounted);
    free(plan);
}

static const char *open_attribute(const struct gsi_key_schema *key)
{
    for (size_t i = 0; i < key->count; i++)
        if (!key->parts[i].type)
            return key->parts[i].name;
    return NULL;
}

const char *gsi_plan_open_attribute(const struct gsi_plan *plan)
{
    bool rebuilds = plan->strategy == GSI_STRATEGY_REBUILD;
    const char *open = rebuilds ? open_attribute(&plan->result->key) : NULL;
    for (size_t i = 0; !open && i < plan->result->indexes.count; i++)
        if (rebuilds || !*plan->result->indexes.at[i].status)
            open = open_attribute(&plan->result->indexes.at[i].key);
    return open;
}

void gsi_plan_adopt_types(struct gsi_plan *plan, const struct gsi_table *other)
{
    adopt_types(&plan->result->key, &other->key, &other->indexes);
    for (size_t i = 0; i < plan->result->indexes.count; i++)
        adopt_types(&plan->result->indexes.at[i].key, &other->key, &other->indexes);
    for (size_t i = 0; i < plan->additions.count; i++)
        adopt_types(&plan->additions.at[i].key, &other->key, &other->indexes);
    gsi_fingerprint(plan->result, plan->derivation, plan->fingerprint);
}

bool gsi_plan_is_met(const struct gsi_plan *plan)
{
    const struct gsi_item_stats *stats = plan->stats;
    return plan->strategy == GSI_STRATEGY_IN_PLACE && !plan->additions.count &&
           !json_array_size(plan->drops) && stats && stats->complete && !stats->rewritten &&
           !stats->different.count && !stats->conflicts.count;
}

bool gsi_plan_needs_checks(const struct gsi_plan *plan)
{
    bool needs = plan->strategy == GSI_STRATEGY_REBUILD || plan->derivation;
    for (size_t i = 0; i < plan->additions.count; i++)
        needs |= !*plan->additions.at[i].status;
    return needs;
}

bool gsi_plan_may_collide(const struct gsi_plan *plan, const struct gsi_table *source)
{
    for (size_t i = 0; i < source->key.count; i++)
        if (!gsi_key_schema_has(&plan->result->key, source->key.parts[i].name))
            return true;
    return false;
}
