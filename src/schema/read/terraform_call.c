/* Whether a called module makes a table. A local one is looked at; any other is judged by its names. */
#include "schema/read/terraform_module.h"
#include "schema/syntax/parse.h"

enum { MAX_LEVELS = 8 };

struct search {
    const struct gsi_job *job;
    json_t *looked_at; /* true, false or null for each folder */
    unsigned level;
};

static bool call_makes_table(struct search *search, const struct gsi_node *call);

/* Null if the folder is no module that can be read. Its faults are none of the caller's, so it has a document
 * of its own. */
static json_t *look_at(struct search *search, const char *folder)
{
    struct gsi_error fault = {0};
    struct gsi_document document = {.error = &fault, .job = search->job};
    struct gsi_terraform_module module = {0};
    gsi_terraform_module_load_called(&document, folder, &module);
    const struct gsi_children *calls = &module.declared[GSI_TERRAFORM_CALLS];
    bool found = module.declared[GSI_TERRAFORM_TABLES].count || module.declared[GSI_TERRAFORM_INDEXES].count;
    search->level++;
    for (size_t i = 0; !found && i < calls->count; i++)
        found = call_makes_table(search, &calls->at[i]);
    search->level--;
    gsi_terraform_module_free(&module);
    gsi_document_free(&document);
    return found ? json_true() : fault.code ? json_null() : json_false();
}

static bool call_makes_table(struct search *search, const struct gsi_node *call)
{
    struct gsi_error fault = {0};
    struct gsi_document document = {.error = &fault};
    struct gsi_node spelt =
        gsi_hcl_evaluate(&(struct gsi_hcl_scope){&document}, gsi_node_member(call, "source"));
    const char *source = spelt.kind == GSI_NODE_TEXT ? spelt.text : "";
    bool local = (gsi_after(source, "./") || gsi_after(source, "../")) && search->level < MAX_LEVELS;
    char *folder = local ? realpath(gsi_path_beside(&document, call->place.file, source), NULL) : NULL;
    if (folder && !json_object_get(search->looked_at, folder) && gsi_terraform_is_module(folder)) {
        json_object_set_new_nocheck(search->looked_at, folder, json_null()); /* in case it calls itself */
        json_object_set_new_nocheck(search->looked_at, folder, look_at(search, folder));
    }
    const json_t *seen = folder ? json_object_get(search->looked_at, folder) : NULL;
    bool found = json_is_boolean(seen) ? json_is_true(seen)
                                       : strcasestr(source, "dynamo") || strcasestr(call->name, "dynamo") ||
                                             gsi_node_member(call, "hash_key") ||
                                             gsi_node_member(call, "global_secondary_indexes");
    free(folder);
    gsi_document_free(&document);
    return found;
}

bool gsi_terraform_call_makes_table(const struct gsi_job *job, const struct gsi_node *call, json_t *looked_at)
{
    return call_makes_table(&(struct search){job, looked_at}, call);
}
