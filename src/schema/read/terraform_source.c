/* The DynamoDB resources of a module's source, worked out as far as plain expressions go. */
#include "schema/read/terraform_module.h"
#include "schema/syntax/parse.h"

#define WORKSPACE "terraform.workspace"

struct evaluation {
    struct gsi_reading *reading;
    struct gsi_terraform_module module;
    struct gsi_terraform_resources *found;
    struct gsi_children known; /* the references that have been worked out, as ROOT.NAME */
    struct gsi_children names; /* of tables, by their source text */
    json_t *looked_at;         /* the folders of local modules */
    bool deciding;             /* what is being worked out is a table's name, key or indexes */
};

/* An unknown name gets a text of its own, by which the indexes that refer to it find their table. */
static struct gsi_node table_name(const struct gsi_hcl_scope *scope, const struct gsi_node *block)
{
    struct evaluation *evaluation = scope->context;
    const struct gsi_node *source = gsi_node_member(block, "name");
    if (!gsi_node_has_kind(source, GSI_NODE_TEXT))
        return gsi_node_named("name", gsi_hcl_evaluate(scope, source));
    if (!gsi_children_find(&evaluation->names, source->text)) {
        struct gsi_node name = gsi_hcl_evaluate(scope, source);
        if (name.kind == GSI_NODE_UNKNOWN)
            name.text = gsi_document_keep(scope->document, gsi_span_of(name.text));
        gsi_children_set(scope->document, &evaluation->names, gsi_node_named(source->text, name));
    }
    struct gsi_node name = gsi_node_named("name", *gsi_children_find(&evaluation->names, source->text));
    if (name.kind != GSI_NODE_UNKNOWN)
        name.place = source->place;
    return name;
}

static bool calls_table_module(struct gsi_document *document, const struct gsi_node *call)
{
    struct gsi_node source =
        gsi_hcl_evaluate(&(struct gsi_hcl_scope){document}, gsi_node_member(call, "source"));
    return gsi_terraform_is_table_module(&source);
}

/* What other expressions can know of a table: its name, as these two attributes. */
static struct gsi_node exported(const struct gsi_hcl_scope *scope, const struct gsi_node *block,
                                const char *one, const char *other)
{
    struct gsi_node name = table_name(scope, block);
    struct gsi_children members = {0};
    gsi_children_set(scope->document, &members, gsi_node_named(one, name));
    gsi_children_set(scope->document, &members, gsi_node_named(other, name));
    struct gsi_node instance = gsi_children_finish(scope->document, &members, GSI_NODE_MAP, block->place);
    return gsi_node_member(block, "count") ? gsi_node_wrap(scope->document, "0", instance) : instance;
}

static void note_other_input(struct evaluation *evaluation, struct gsi_place place, const char *name)
{
    struct gsi_reading *reading = evaluation->reading;
    const char *sign = gsi_terraform_other_input(reading->document, &evaluation->module, place, name);
    if (sign && !gsi_reading_parameter(reading, place, name).kind)
        gsi_reading_note(
            reading, place,
            "a table depends on the variable %.200s, and %s. If a deploy gives it another value, "
            "add --param %.200s=VALUE",
            name, sign, name);
}

static bool look_up(const struct gsi_hcl_scope *scope, struct gsi_place place, const char *root,
                    const char *name, struct gsi_node *value)
{
    struct evaluation *evaluation = scope->context;
    const struct gsi_children *declared = evaluation->module.declared;
    const struct gsi_node *local = gsi_children_find(&declared[GSI_TERRAFORM_LOCALS], name);
    const struct gsi_node *table = gsi_children_find(&declared[GSI_TERRAFORM_TABLES], name);
    const struct gsi_node *call = gsi_children_find(&declared[GSI_TERRAFORM_CALLS], name);
    if (strcmp(root, "var") == 0) {
        *value = gsi_terraform_variable(evaluation->reading, &evaluation->module, place, name);
        if (evaluation->deciding && value->kind != GSI_NODE_UNKNOWN)
            note_other_input(evaluation, place, name);
    } else if (strcmp(root, "terraform") == 0 && strcmp(name, "workspace") == 0) {
        *value = gsi_reading_require(evaluation->reading, place, WORKSPACE, "is chosen when Terraform runs");
    } else if (local && strcmp(root, "local") == 0) {
        *value = gsi_hcl_evaluate(scope, local);
    } else if (table && strcmp(root, GSI_TERRAFORM_TABLE) == 0) {
        *value = exported(scope, table, "name", "id");
    } else if (call && strcmp(root, "module") == 0 && calls_table_module(scope->document, call)) {
        *value = exported(scope, call, "dynamodb_table_id", "dynamodb_table_name");
    } else {
        return false;
    }
    return true;
}

static bool reference(const struct gsi_hcl_scope *scope, struct gsi_place place, const char *root,
                      const char *name, struct gsi_node *value)
{
    struct evaluation *evaluation = scope->context;
    const char *key = gsi_document_take(scope->document, gsi_format("%s.%s", root, name));
    const struct gsi_node *known = gsi_children_find(&evaluation->known, key);
    if (known)
        *value = *known;
    else if (look_up(scope, place, root, name, value))
        gsi_children_set(scope->document, &evaluation->known, gsi_node_named(key, *value));
    else
        return false;
    return true;
}

/* The block's arguments. `naming` is the one that holds a table's name, if any. */
static struct gsi_node evaluate_block(const struct gsi_hcl_scope *scope, const struct gsi_node *block,
                                      const char *naming)
{
    struct evaluation *evaluation = scope->context;
    if (!gsi_node_expect(scope->document, block, GSI_NODE_MAP))
        return *block;
    struct gsi_children arguments = {0};
    for (size_t i = 0; i < block->count; i++) {
        const struct gsi_node *source = &block->children[i];
        struct gsi_node value = gsi_hcl_evaluate(scope, source);
        const struct gsi_node *name = gsi_children_find(&evaluation->names, source->text);
        if (strcmp(source->name, naming) == 0 && gsi_node_has_kind(name, GSI_NODE_UNKNOWN))
            value = gsi_node_named(naming, *name);
        gsi_children_add(scope->document, &arguments, value);
    }
    return gsi_children_finish(scope->document, &arguments, GSI_NODE_MAP, block->place);
}

static void add(struct gsi_document *document, struct gsi_children *list, const char *type,
                const struct gsi_node *block, struct gsi_node value)
{
    value.name = gsi_document_take(document, gsi_format("%s.%s", type, block->name));
    gsi_children_add(document, list, value);
}

static void add_resources(const struct gsi_hcl_scope *scope, enum gsi_terraform_kind kind, const char *type)
{
    struct evaluation *evaluation = scope->context;
    const struct gsi_children *blocks = &evaluation->module.declared[kind];
    bool tables = kind == GSI_TERRAFORM_TABLES;
    for (size_t i = 0; i < blocks->count; i++) {
        struct gsi_node arguments = evaluate_block(scope, &blocks->at[i], tables ? "name" : "table_name");
        if (tables || !gsi_node_is(&arguments, "count", "0"))
            add(scope->document, gsi_terraform_list_for(evaluation->found, type), type, &blocks->at[i],
                arguments);
    }
}

/* A module's source is not quoted, since a URL may hold a token. */
static void add_call(const struct gsi_hcl_scope *scope, const struct gsi_node *call)
{
    struct gsi_document *document = scope->document;
    const struct evaluation *evaluation = scope->context;
    struct gsi_terraform_resources *found = evaluation->found;
    if (calls_table_module(document, call)) {
        struct gsi_node inputs = evaluate_block(scope, call, "name");
        add(document, &found->tables, "module", call, gsi_terraform_table_of_call(document, &inputs));
        if (gsi_node_get(&inputs, "resource_policy") || gsi_node_get(&inputs, "resource_policy_statements"))
            add(document, &found->policies, "module", call, (struct gsi_node){0});
        return;
    }
    struct gsi_node count = gsi_hcl_evaluate(scope, gsi_node_member(call, "count"));
    if (!gsi_node_is(&count, "", "0"))
        add(document,
            gsi_terraform_call_makes_table(document->job, call, evaluation->looked_at) ? &found->unseen
                                                                                       : &found->unlikely,
            "module", call,
            gsi_node_unknown(document, call->place,
                             "only Terraform can look into module.%.200s; " GSI_HCL_ADVICE, call->name));
}

/* A variable is worked out once. These arguments come first, so that those which only tags and other settings
 * use get no warning. */
static void work_out_essentials(const struct gsi_hcl_scope *scope)
{
    static const char *const essentials[] = {"count",
                                             "for_each",
                                             "create_table",
                                             "hash_key",
                                             "range_key",
                                             "key_schema",
                                             "attribute",
                                             "attributes",
                                             "global_secondary_index",
                                             "global_secondary_indexes",
                                             "local_secondary_index",
                                             "local_secondary_indexes",
                                             "table_name",
                                             "index_name",
                                             "projection"};
    static const enum gsi_terraform_kind kinds[] = {GSI_TERRAFORM_TABLES, GSI_TERRAFORM_CALLS,
                                                    GSI_TERRAFORM_INDEXES};
    struct evaluation *evaluation = scope->context;
    evaluation->deciding = true;
    for (size_t k = 0; k < GSI_COUNT(kinds); k++) {
        const struct gsi_children *blocks = &evaluation->module.declared[kinds[k]];
        for (size_t i = 0; i < blocks->count; i++) {
            if (kinds[k] == GSI_TERRAFORM_CALLS && !calls_table_module(scope->document, &blocks->at[i]))
                continue;
            table_name(scope, &blocks->at[i]);
            for (size_t e = 0; evaluation->module.other_inputs.count && e < GSI_COUNT(essentials); e++)
                gsi_hcl_evaluate(scope, gsi_node_member(&blocks->at[i], essentials[e]));
        }
    }
    evaluation->deciding = false;
}

bool gsi_terraform_find_in_source(struct gsi_reading *reading, const struct gsi_node *top,
                                  struct gsi_terraform_resources *found)
{
    struct gsi_document *document = reading->document;
    if (top->kind && !gsi_node_member(top, "resource") && !gsi_node_member(top, "module") &&
        !gsi_terraform_is_source_name(reading->options->path))
        return false;
    struct evaluation evaluation = {.reading = reading, .found = found, .looked_at = json_object()};
    const struct gsi_children *declared = evaluation.module.declared;
    const struct gsi_hcl_scope scope = {document, &evaluation, reference};
    gsi_terraform_module_load(reading, top, &evaluation.module);
    gsi_reading_parameter(reading, top->place, WORKSPACE);
    for (size_t i = 0; i < declared[GSI_TERRAFORM_VARIABLES].count; i++)
        gsi_reading_parameter(reading, top->place, declared[GSI_TERRAFORM_VARIABLES].at[i].name);

    work_out_essentials(&scope);
    add_resources(&scope, GSI_TERRAFORM_TABLES, GSI_TERRAFORM_TABLE);
    add_resources(&scope, GSI_TERRAFORM_INDEXES, GSI_TERRAFORM_INDEX);
    add_resources(&scope, GSI_TERRAFORM_POLICIES, GSI_TERRAFORM_POLICY);
    for (size_t i = 0; i < declared[GSI_TERRAFORM_CALLS].count; i++)
        add_call(&scope, &declared[GSI_TERRAFORM_CALLS].at[i]);
    for (size_t i = 0; i < evaluation.module.unreadable.count; i++)
        gsi_children_add(document, &found->unlikely, evaluation.module.unreadable.at[i]);

    json_decref(evaluation.looked_at);
    gsi_children_free(&evaluation.known);
    gsi_children_free(&evaluation.names);
    gsi_terraform_module_free(&evaluation.module);
    return true;
}
