#include "plan/drift.h"

#include "plan/finding.h"
#include "table/control.h"

static void compare_key(const struct gsi_table *table, const struct gsi_key_schema *wanted, json_t *findings)
{
    if (!wanted->count || gsi_key_schema_match(wanted, &table->key))
        return;
    struct gsi_buf is = {0}, should = {0};
    gsi_key_schema_text(&table->key, &is);
    gsi_key_schema_text(wanted, &should);
    gsi_finding_warn(findings, "key_differs", "%s has the primary key %s, and %s is wanted", table->label,
                     gsi_buf_text(&is), gsi_buf_text(&should));
    gsi_buf_free(&is);
    gsi_buf_free(&should);
}

static void compare_index(const struct gsi_table *table, const struct gsi_index *wanted, json_t *findings)
{
    const struct gsi_index *live = gsi_index_find(&table->indexes, wanted->name);
    if (!live || gsi_index_is_deleting(live)) {
        gsi_finding_warn(findings, "index_absent", "%s %s the index %s", table->label,
                         live ? "is deleting" : "lacks", wanted->name);
    } else if (!gsi_index_equal(live, wanted)) {
        struct gsi_buf is = {0}, should = {0};
        gsi_index_text(live, &is);
        gsi_index_text(wanted, &should);
        gsi_finding_warn(findings, "index_differs", "the index %s of %s (%s) is not as wanted (%s)",
                         live->name, table->label, gsi_buf_text(&is), gsi_buf_text(&should));
        gsi_buf_free(&is);
        gsi_buf_free(&should);
    } else if (gsi_index_is_building(live)) {
        gsi_finding_warn(findings, "index_building", "%s is still building the index %s", table->label,
                         live->name);
    }
}

/* Names what the latest finding is about, if there is a new one. */
static void name_part(json_t *parts, const json_t *findings, const char *name)
{
    if (json_array_size(parts) < json_array_size(findings))
        json_array_append_new(parts, json_string(name));
}

void gsi_drift_in_wanted(const struct gsi_table *table, const struct gsi_wanted *wanted, json_t *findings,
                         json_t *parts)
{
    compare_key(table, &wanted->key, findings);
    name_part(parts, findings, "the primary key");
    for (size_t i = 0; i < wanted->indexes.count; i++) {
        compare_index(table, &wanted->indexes.at[i], findings);
        name_part(parts, findings, wanted->indexes.at[i].name);
    }
    for (size_t i = 0; i < table->indexes.count; i++) {
        const char *name = table->indexes.at[i].name;
        if (gsi_names_have(wanted->drops, name) && !gsi_index_find(&wanted->indexes, name))
            gsi_finding_warn(findings, "index_not_dropped",
                             "%s still has the index %s, which is to be dropped", table->label, name);
        name_part(parts, findings, name);
    }
}

void gsi_drift_beyond_wanted(const struct gsi_table *table, const struct gsi_wanted *wanted,
                             const char *asker, const char *severity, json_t *findings, json_t *parts)
{
    for (size_t i = 0; i < table->indexes.count; i++) {
        const struct gsi_index *live = &table->indexes.at[i];
        if (gsi_index_find(&wanted->indexes, live->name) || gsi_names_have(wanted->drops, live->name) ||
            gsi_index_is_deleting(live))
            continue;
        struct gsi_buf text = {0};
        gsi_index_text(live, &text);
        gsi_finding_add(findings, severity, "extra_index", NULL,
                        gsi_json_format("%s has the index %s (%s), which %s lacks. It stays unless "
                                        "--drop-gsi names it",
                                        table->label, live->name, gsi_buf_text(&text), asker));
        name_part(parts, findings, live->name);
        gsi_buf_free(&text);
    }
}
