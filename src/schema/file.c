#include "schema/file.h"

#include <stdio.h>

#include "base/nearest.h"
#include "schema/read/reading.h"
#include "schema/syntax/parse.h"

static bool check_parameter_syntax(const json_t *params, struct gsi_error *error)
{
    for (size_t i = 0; i < json_array_size(params); i++) {
        const char *given = json_string_value(json_array_get(params, i));
        if (*given == '=' || !strchr(given, '='))
            return gsi_fail(error, GSI_E_USAGE, "--param takes NAME=VALUE, such as Environment=prod");
    }
    return true;
}

/* A misspelt parameter would leave its default in force, which may name another environment's table. */
static void check_parameters_used(struct gsi_reading *reading, struct gsi_place file)
{
    for (size_t i = 0; i < json_array_size(reading->options->params); i++) {
        const char *given = json_string_value(json_array_get(reading->options->params, i));
        const char *name =
            gsi_document_keep(reading->document, (struct gsi_span){given, strcspn(given, "=")});
        if (json_object_get(reading->parameters, name))
            continue;
        struct gsi_nearest nearest = {.typed = name};
        for (void *at = json_object_iter(reading->parameters); at;
             at = json_object_iter_next(reading->parameters, at))
            gsi_nearest_offer(&nearest, json_object_iter_key(at));
        if (nearest.name)
            gsi_document_fail(reading->document, file, "it has no parameter %s; did you mean --param %s?",
                              name, nearest.name);
        else
            gsi_document_fail(reading->document, file, "it has no use for --param %s; leave that out", name);
    }
}

/* The file's name for the table as valid text, or else unknown, or null if there is none. */
static struct gsi_node checked_name(struct gsi_document *document, const struct gsi_node *name)
{
    struct gsi_error fault = {0};
    if (name->kind == GSI_NODE_LIST || name->kind == GSI_NODE_MAP)
        gsi_fail(&fault, GSI_E_FILE, "the table name must be a single value");
    else if (name->kind == GSI_NODE_TEXT)
        gsi_name_check("the table name", gsi_bare_table_name(name->text), &fault);
    return fault.code ? gsi_node_unknown(document, name->place, "%s", fault.message) : *name;
}

/* The name is `needed` if the command works on a live table. */
static void choose_name(struct gsi_reading *reading, const struct gsi_candidate *chosen, bool needed)
{
    struct gsi_node name = checked_name(reading->document, &chosen->name);
    const char *own = name.kind == GSI_NODE_TEXT ? gsi_bare_table_name(name.text) : NULL;
    const char *given = reading->options->table ? gsi_bare_table_name(reading->options->table) : NULL;
    const char *settled = given ? given : own;
    (void)snprintf(reading->table->name, sizeof reading->table->name, "%s", settled ? settled : "");

    if (given) {
        if (own && strcmp(given, own) != 0)
            gsi_reading_note(reading, name.place, "the file describes the table %s, and is used here for %s",
                             own, given);
    } else if (own) {
        reading->wanted->table = gsi_strdup(name.text);
    } else if (needed) {
        gsi_document_fail(reading->document, name.kind ? name.place : chosen->body.place,
                          "%s. The table's name can follow the command, as in: add-gsi plan TABLE -f FILE",
                          name.kind ? name.text : "the file does not name the table");
    } else if (name.kind) {
        gsi_reading_note(reading, name.place, "the table's name is left out: %s", name.text);
    }
}

static void merge(struct gsi_reading *reading, struct gsi_place file)
{
    struct gsi_wanted *wanted = reading->wanted;
    const struct gsi_table *table = reading->table;
    if (!wanted->key.count)
        wanted->key = table->key;
    struct gsi_error fault = {0};
    for (size_t i = 0; i < table->indexes.count; i++) {
        const struct gsi_index *index = &table->indexes.at[i];
        if (gsi_index_find(&wanted->indexes, index->name))
            gsi_fail(&fault, GSI_E_USAGE, "it defines the index %s, and so does a flag; keep one of the two",
                     index->name);
        gsi_index_add(&wanted->indexes, index)->file_table_units = table->throughput.provisioned;
    }
    gsi_indexes_check(&wanted->key, &wanted->indexes, 0, &fault);
    gsi_reading_fail_at(reading, file, &fault);
}

static void read_file(struct gsi_reading *reading, bool name_needed)
{
    struct gsi_place file = {.file = gsi_path_label(reading->options->path)};
    const struct gsi_candidate *chosen = gsi_reading_find(reading) ? gsi_reading_choose(reading) : NULL;
    if (!chosen)
        return;
    if (chosen->disabled)
        gsi_reading_note(
            reading, chosen->body.place,
            "this table's condition is false, so a deploy would leave it out, but it is used here. "
            "Check the values given with --param");
    if (chosen->doubt && !reading->options->table)
        gsi_reading_note(reading, chosen->body.place,
                         "a deploy may leave this table out, but it is used here: %s", chosen->doubt);
    chosen->read(reading, chosen);
    gsi_read_table_end(reading);
    if (!name_needed)
        gsi_read_settle_billing(reading, chosen->body.place);
    if (!reading->options->more_follow)
        check_parameters_used(reading, file);
    choose_name(reading, chosen, name_needed);
    merge(reading, file);
}

bool gsi_file_read(const struct gsi_file_options *options, struct gsi_wanted *wanted,
                   struct gsi_table **table, struct gsi_error *error)
{
    if (!check_parameter_syntax(options->params, error))
        return false;
    struct gsi_document document = {.error = error, .job = options->job};
    struct gsi_reading reading = {
        .document = &document,
        .options = options,
        .parameters = options->parameters ? json_incref(options->parameters) : json_object(),
        .table = gsi_alloc(1, sizeof(struct gsi_table)),
        .wanted = wanted,
    };
    read_file(&reading, !table);
    if (table && gsi_document_ok(&document))
        *table = gsi_table_copy(reading.table);
    gsi_table_free(reading.table);
    free(reading.candidates);
    json_decref(reading.parameters);
    gsi_document_free(&document);
    return error->code == GSI_OK;
}

static json_t *describe_candidate(struct gsi_document *document, const struct gsi_candidate *candidate)
{
    struct gsi_node name = checked_name(document, &candidate->name);
    const char *known = name.kind == GSI_NODE_TEXT ? gsi_bare_table_name(name.text) : NULL;
    const char *resource = candidate->id ? candidate->id : known;
    json_t *entry = json_pack("{s:b, s:b}", "disabled", candidate->disabled, "unseen", candidate->unseen);
    json_object_set_new(entry, "unlikely", json_boolean(candidate->unlikely));
    json_object_set_new(entry, "takes_name", json_boolean(candidate->takes_name));
    if (candidate->elsewhere)
        json_object_set_new(entry, "elsewhere", gsi_json_format("%s", candidate->body.place.file));
    if (resource)
        json_object_set_new(entry, "resource", gsi_json_format("%s", resource));
    if (name.kind)
        json_object_set_new(entry, known ? "name" : "why", gsi_json_format("%s", name.text));
    return entry;
}

json_t *gsi_file_list_tables(const struct gsi_file_options *options, struct gsi_error *error)
{
    if (!check_parameter_syntax(options->params, error))
        return NULL;
    struct gsi_document document = {.error = error, .job = options->job};
    struct gsi_wanted unused = {0};
    struct gsi_reading reading = {
        .document = &document, .options = options, .parameters = json_object(), .wanted = &unused};
    json_t *tables = gsi_reading_find(&reading) ? json_array() : NULL;
    for (size_t i = 0; tables && i < reading.candidate_count; i++)
        json_array_append_new(tables, describe_candidate(&document, &reading.candidates[i]));
    gsi_wanted_free(&unused);
    free(reading.candidates);
    json_decref(reading.parameters);
    gsi_document_free(&document);
    return tables;
}

json_t *gsi_file_read_json(const char *path, const struct gsi_job *job, struct gsi_error *error)
{
    struct gsi_document document = {.error = error, .job = job};
    struct gsi_buf buf = {0};
    struct gsi_span text = gsi_load_text(&document, path, &buf);
    json_t *value =
        gsi_parse_json_value(&document, gsi_cursor_start(gsi_path_label(path), text), JSON_REJECT_DUPLICATES);
    gsi_buf_free(&buf);
    gsi_document_free(&document);
    return value;
}
