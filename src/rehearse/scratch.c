#include "rehearse/scratch.h"

#include <stdio.h>

#include "base/random.h"
#include "engine/places.h"
#include "table/scaling.h"

enum {
    TOKEN_DIGITS = 12,
    STEM_BYTES = 200,
    LOOK_MS = 1000,
    CLOCKS_DIFFER_S = 60,
    CREATION_S = 2 * 3600, /* from the saved token to the last CreateTable */
    ITEMS_LOOKED_AT = 25,
};

static const struct {
    const char *member; /* of the document's "scratch" */
    const char *suffix;
    bool in_targets_place;
} roles[GSI_SCRATCH_ROLES] = {
    [GSI_SCRATCH_SOURCE] = {"source", ""},
    [GSI_SCRATCH_TARGET] = {"target", "_v2", true},
    [GSI_SCRATCH_TRIAL] = {"trial", "_trial"},
    [GSI_SCRATCH_STATE] = {"state", "_state"},
    [GSI_SCRATCH_TARGET_STATE] = {"target_state", "_state", true},
};

struct scratch_table {
    struct gsi_scratch *scratch;
    enum gsi_scratch_role role;
    char *name;
    struct gsi_client *client;
    struct gsi_control *control;
    struct gsi_table *table;
    uint64_t look_ms;

    size_t stage; /* in `removal` */
    bool is_over;
    char *problem; /* why it is left */
    struct gsi_call scan, trial_delete;
    struct gsi_scaling *scaling;
    struct gsi_optional_calls recovery;
};

struct gsi_scratch {
    struct gsi_task *task;
    json_t *record;   /* its document */
    json_t *document; /* the member "rehearsal" of that */
    char token[TOKEN_DIGITS + 1];
    struct scratch_table tables[GSI_SCRATCH_ROLES];
    size_t removable; /* how many of them have been checked for that */
    uint64_t removing_ms;
    bool interrupted;
    size_t removed;
};

char *gsi_scratch_prefix(const char *table)
{
    return gsi_format("%.*s_rehearsal_", STEM_BYTES, table);
}

void gsi_scratch_begin(struct gsi_run *run)
{
    json_t *tables = json_object(), *indexes = json_array();
    for (size_t role = 0; role < GSI_SCRATCH_ROLES; role++)
        if (role != GSI_SCRATCH_TARGET_STATE || gsi_run_has_two_places(run))
            json_object_set_new(tables, roles[role].member, json_null());
    json_array_extend(indexes, run->plan->drops);
    for (size_t i = 0; i < run->plan->additions.count; i++)
        json_array_append_new(indexes, json_string(run->plan->additions.at[i].name));
    json_object_set_new(
        gsi_run_document(run), "rehearsal",
        json_pack("{s:o, s:I, s:O, s:o*, s:b, s:o, s:o}", "token",
                  gsi_json_format("%0*llx", TOKEN_DIGITS,
                                  (unsigned long long)(gsi_random() >> (64 - 4 * TOKEN_DIGITS))),
                  "began_at", (json_int_t)gsi_client_time(run->source.client), "aws",
                  json_object_get(run->report, "aws"), "target_aws", gsi_places_describe_target(run),
                  "recovery", gsi_settings_recovery_days(run->source.settings) > 0, "changing_indexes",
                  indexes, "scratch", tables));
}

/* An emulator's port may change, but a state table that is still there shows that it is the same service. */
static bool is_in_runs_places(const struct gsi_run *run, const json_t *document)
{
    const json_t *target = json_object_get(document, "target_aws");
    return (gsi_store_is_shared(run->store) ||
            json_equal(json_object_get(document, "aws"), json_object_get(run->report, "aws"))) &&
           (!target || json_equal(target, json_object_get(run->report, "target_aws")));
}

struct gsi_scratch *gsi_scratch_new(struct gsi_run *run)
{
    json_t *document = json_object_get(gsi_run_document(run), "rehearsal");
    const char *token = gsi_json_text(document, "token");
    if (strlen(token) != TOKEN_DIGITS || token[strspn(token, GSI_DIGITS "abcdef")] ||
        !is_in_runs_places(run, document))
        return NULL;
    struct gsi_scratch *scratch = gsi_alloc(1, sizeof *scratch);
    scratch->task = &run->task;
    scratch->record = gsi_run_document(run);
    scratch->document = json_incref(document);
    memcpy(scratch->token, token, TOKEN_DIGITS);
    char *prefix = gsi_scratch_prefix(gsi_run_table_name(run));
    for (enum gsi_scratch_role role = 0; role < GSI_SCRATCH_ROLES; role++) {
        struct scratch_table *table = &scratch->tables[role];
        bool crosses = roles[role].in_targets_place && json_object_get(document, "target_aws");
        *table =
            (struct scratch_table){scratch, role, gsi_format("%s%s%s", prefix, token, roles[role].suffix),
                                   crosses ? run->target.client : run->source.client};
        table->control = gsi_control_new(table->client, table->name);
    }
    free(prefix);
    return scratch;
}

void gsi_scratch_free(struct gsi_scratch *scratch)
{
    if (!scratch)
        return;
    json_decref(scratch->document);
    for (size_t role = 0; role < GSI_SCRATCH_ROLES; role++) {
        struct scratch_table *table = &scratch->tables[role];
        gsi_call_free(&table->scan);
        gsi_call_free(&table->trial_delete);
        gsi_scaling_free(table->scaling);
        gsi_optional_calls_free(&table->recovery);
        gsi_control_free(table->control);
        gsi_table_free(table->table);
        free(table->problem);
        free(table->name);
    }
    free(scratch);
}

const char *gsi_scratch_token(const struct gsi_scratch *scratch)
{
    return scratch->token;
}

const char *gsi_scratch_name(const struct gsi_scratch *scratch, enum gsi_scratch_role role)
{
    return scratch->tables[role].name;
}

/* Its identity, null until it has been seen, or NULL if it is not there and will not be. */
static json_t *entry_of(const struct scratch_table *table)
{
    return json_object_get(json_object_get(table->scratch->document, "scratch"), roles[table->role].member);
}

/* The token is new, so no table has these names yet. The answer is that, unless the permission is missing. */
bool gsi_scratch_check_removable(struct gsi_scratch *scratch)
{
    for (; scratch->removable < GSI_SCRATCH_ROLES; scratch->removable++) {
        struct scratch_table *table = &scratch->tables[scratch->removable];
        struct gsi_call *call = &table->trial_delete;
        if (!entry_of(table))
            continue;
        if (!call->busy)
            gsi_call_start_json(call, table->client, GSI_OP_DELETE_TABLE, 0,
                                json_pack("{s:s}", "TableName", table->name));
        if (!gsi_call_poll(call) ||
            (!gsi_error_is(&call->error, "ResourceNotFoundException") && !gsi_call_ok(call)))
            return false;
    }
    return true;
}

static json_t *new_identity(const struct gsi_table *table)
{
    struct gsi_buf identity = {0};
    gsi_table_identity(table, &identity);
    return gsi_json_take_text(gsi_buf_text(&identity));
}

static void tie(struct scratch_table *table)
{
    json_object_set_new(json_object_get(table->scratch->document, "scratch"), roles[table->role].member,
                        new_identity(table->table));
}

/* A step that returns true once, having described the table or found none, at most once in LOOK_MS. */
static bool look(struct scratch_table *table)
{
    struct gsi_task *task = table->scratch->task;
    if (!gsi_task_reached(task, table->look_ms) || !gsi_control_find(table->control, &table->table))
        return false;
    table->look_ms = table->table ? 0 : gsi_task_now_ms(task) + LOOK_MS;
    gsi_task_reached(task, table->look_ms);
    return true;
}

void gsi_scratch_watch(struct gsi_scratch *scratch)
{
    for (size_t role = 0; scratch && !scratch->removing_ms && role < GSI_SCRATCH_ROLES; role++) {
        struct scratch_table *table = &scratch->tables[role];
        if (json_is_null(entry_of(table)) && look(table) && table->table)
            tie(table);
    }
}

static bool forget(struct scratch_table *table)
{
    if (!table->problem)
        json_object_del(json_object_get(table->scratch->document, "scratch"), roles[table->role].member);
    return table->is_over = true;
}

static bool disown(struct scratch_table *table)
{
    gsi_task_note(table->scratch->task, GSI_WARNING,
                  "%s is not the table that a rehearsal made, so it is left alone", table->table->label);
    return forget(table);
}

/* DescribeTable may not find a new table at first, and a CreateTable that got no answer may still land. */
static bool may_yet_appear(const struct scratch_table *table)
{
    const struct gsi_scratch *scratch = table->scratch;
    const struct gsi_service_traits *service = gsi_client_service(table->client);
    uint64_t now_ms = gsi_task_now_ms(scratch->task), unanswered_ms = scratch->task->unanswered_change_ms;
    return (scratch->interrupted || !json_is_null(entry_of(table))) &&
           (now_ms < scratch->removing_ms + 2 * service->description_ms ||
            (unanswered_ms && now_ms < unanswered_ms + service->late_write_ms));
}

static bool find(struct scratch_table *table)
{
    return look(table) && (table->table || (!may_yet_appear(table) && forget(table)));
}

/* Without a saved identity: it was created just after the token was saved, and the token is in its items too.
 */
static bool check_unseen(struct scratch_table *table)
{
    const json_t *description = table->table->description;
    double after_s = gsi_json_number(description, "CreationDateTime") -
                     gsi_json_number(table->scratch->document, "began_at");
    if (after_s < -CLOCKS_DIFFER_S || after_s > CREATION_S)
        return disown(table);
    if (!gsi_json_is(description, "TableStatus", "CREATING") &&
        !gsi_json_is(description, "TableStatus", "DELETING")) {
        if (!table->scan.busy)
            gsi_call_start_json(&table->scan, table->client, GSI_OP_SCAN, GSI_CALL_NEW_TABLE,
                                json_pack("{s:s, s:i, s:b}", "TableName", table->name, "Limit",
                                          ITEMS_LOOKED_AT, "ConsistentRead", true));
        if (!gsi_call_poll(&table->scan) || !gsi_call_ok(&table->scan))
            return false;
    }
    const json_t *items = json_object_get(table->scan.json, "Items");
    for (size_t i = 0; i < json_array_size(items); i++) {
        char *text = json_dumps(json_array_get(items, i), JSON_COMPACT);
        bool is_marked = strstr(text, table->scratch->token) != NULL;
        free(text);
        if (!is_marked)
            return disown(table);
    }
    tie(table);
    return true;
}

static bool check_evidence(struct scratch_table *table)
{
    if (json_is_null(entry_of(table)))
        return check_unseen(table);
    json_t *identity = new_identity(table->table);
    bool is_same = json_equal(identity, entry_of(table));
    json_decref(identity);
    return is_same || disown(table);
}

static bool has_settings(const struct scratch_table *table)
{
    return table->role == GSI_SCRATCH_SOURCE || table->role == GSI_SCRATCH_TARGET;
}

/* Scalable targets outlive their table or index. The table stays with any that cannot be removed, since it is
 * the only way to find them again. */
static bool remove_scaling(struct scratch_table *table)
{
    if (!has_settings(table))
        return true;
    if (!table->scaling) {
        const json_t *names = json_object_get(table->scratch->document, "changing_indexes");
        for (size_t i = 0; i < json_array_size(names); i++) {
            struct gsi_index index = {0};
            (void)snprintf(index.name, sizeof index.name, "%s", json_string_value(json_array_get(names, i)));
            if (!gsi_index_find(&table->table->indexes, index.name))
                gsi_index_add(&table->table->indexes, &index);
        }
        table->scaling = gsi_scaling_new(table->client, table->table, NULL, GSI_SCALING_REMOVE);
    }
    const char *problem = NULL;
    return gsi_scaling_step(table->scaling) &&
           (gsi_scaling_outcome(table->scaling, &problem) != GSI_SCALING_REFUSED ||
            gsi_fail(&table->scratch->task->error, GSI_E_SERVICE, "%s", problem));
}

/* DynamoDB keeps a backup, for 35 days, of a table that is deleted with point-in-time recovery on. */
static bool end_recovery(struct scratch_table *table)
{
    if (has_settings(table) && gsi_json_flag(table->scratch->document, "recovery") && !table->recovery.first)
        gsi_optional_calls_add(&table->recovery, GSI_OP_UPDATE_CONTINUOUS_BACKUPS,
                               json_pack("{s:s, s:{s:b}}", "TableName", table->name,
                                         "PointInTimeRecoverySpecification", "PointInTimeRecoveryEnabled",
                                         false));
    return gsi_optional_calls_step(&table->recovery, table->client);
}

static bool delete_table(struct scratch_table *table)
{
    if (!gsi_control_delete(table->control))
        return false;
    table->scratch->removed++;
    return forget(table);
}

static bool (*const removal[])(struct scratch_table *table) = {find, check_evidence, remove_scaling,
                                                               end_recovery, delete_table};

/* One table's failure is its own, so that the others are still removed. */
static bool remove_table(struct scratch_table *table)
{
    struct gsi_error *error = &table->scratch->task->error;
    while (entry_of(table) && !table->is_over && removal[table->stage](table))
        table->stage++;
    if (error->code) {
        table->problem = gsi_strdup(error->message);
        table->is_over = true;
        *error = (struct gsi_error){0};
    }
    return table->is_over || !entry_of(table);
}

bool gsi_scratch_remove(struct gsi_scratch *scratch, bool interrupted)
{
    if (gsi_task_failed(scratch->task))
        return false;
    if (!scratch->removing_ms) {
        scratch->removing_ms = gsi_task_now_ms(scratch->task);
        scratch->interrupted = interrupted;
        for (struct scratch_table *table = scratch->tables; table < scratch->tables + GSI_SCRATCH_ROLES;
             table++) {
            gsi_control_free(table->control); /* an answer to the watch may be out of date */
            table->control = gsi_control_new(table->client, table->name);
            table->look_ms = 0;
        }
    }
    bool is_over = true;
    for (size_t role = 0; role < GSI_SCRATCH_ROLES; role++)
        is_over &= remove_table(&scratch->tables[role]);
    if (!json_object_size(json_object_get(scratch->document, "scratch")))
        json_object_clear(scratch->record);
    return is_over;
}

void gsi_scratch_list_left(const struct gsi_scratch *scratch, struct gsi_buf *out)
{
    const char *problem = NULL;
    for (const struct scratch_table *table = scratch->tables; table < scratch->tables + GSI_SCRATCH_ROLES;
         table++) {
        if (!entry_of(table))
            continue;
        char label[GSI_LABEL_BYTES];
        gsi_label_make(label, table->name, gsi_client_place(table->client));
        gsi_buf_printf(out, "%s%s", out->size ? ", " : "", label);
        problem = problem ? problem : table->problem;
    }
    if (problem)
        gsi_buf_printf(out, " (%s)", problem);
}

size_t gsi_scratch_removed(const struct gsi_scratch *scratch)
{
    return scratch->removed;
}
