/* Tables and requests for the tests of plans, spelt as flags are. */
#ifndef GSI_TESTS_PLANS_H
#define GSI_TESTS_PLANS_H

#include <stdio.h>

#include "plan/plan.h"
#include "unit.h"

#define FLAGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_FLAGS ((const char *const[]){NULL})

static inline bool add_flag(struct gsi_wanted *wanted, const char *name, const char *value,
                            struct gsi_error *error)
{
    static const struct {
        const char *name;
        bool (*add)(struct gsi_wanted *wanted, const char *text, struct gsi_error *error);
    } flags[] = {{"gsi", gsi_wanted_add_gsi},           {"lsi", gsi_wanted_add_lsi},
                 {"key", gsi_wanted_set_key},           {"project", gsi_wanted_set_projection},
                 {"capacity", gsi_wanted_set_capacity}, {"drop", gsi_wanted_add_drop}};
    for (size_t i = 0; i < GSI_COUNT(flags); i++)
        if (strcmp(flags[i].name, name) == 0)
            return flags[i].add(wanted, value, error);
    if (strcmp(name, "strategy") == 0) {
        wanted->strategy = strcmp(value, "rebuild") == 0 ? GSI_STRATEGY_REBUILD : GSI_STRATEGY_IN_PLACE;
        return true;
    }
    return gsi_wanted_add_term(wanted, gsi_term_named(name), value, error);
}

/* From names and values in turn. */
static inline struct gsi_wanted wanted_of(const char *const *flags)
{
    struct gsi_wanted wanted = {0};
    struct gsi_error error = {0};
    for (; *flags; flags += 2)
        if (!add_flag(&wanted, flags[0], flags[1], &error))
            fail_msg("%s", error.message);
    return wanted;
}

/* An on-demand table "orders" with these indexes, all ACTIVE. Its key is pk:S,sk:N unless the flags say. */
static inline struct gsi_table *table_of(const char *const *flags)
{
    struct gsi_wanted wanted = wanted_of(flags);
    struct gsi_table *table = gsi_alloc(1, sizeof *table);
    *table = (struct gsi_table){.name = "orders", .label = "orders", .on_demand = true};
    table->key = wanted.key.count ? wanted.key
                                  : (struct gsi_key_schema){2, 1, {{"pk", GSI_TYPE_S}, {"sk", GSI_TYPE_N}}};
    table->description = json_pack("{s:s, s:s}", "TableId", "1", "TableArn",
                                   "arn:aws:dynamodb:eu-west-1:111122223333:table/orders");
    for (size_t i = 0; i < wanted.indexes.count; i++) {
        struct gsi_index *index = gsi_index_add(&table->indexes, &wanted.indexes.at[i]);
        snprintf(index->status, sizeof index->status, "ACTIVE");
        if (index->local)
            index->key.parts[0] = table->key.parts[0];
    }
    gsi_wanted_free(&wanted);
    return table;
}

static inline void assert_mentions(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in \"%s\"", part, text);
}

#endif
