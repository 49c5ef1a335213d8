/* One file of Terraform configuration: literals, variables and locals. The rest is left to Terraform. */
#include "schema/read/terraform.h"
#include "schema/syntax/evaluate.h"
#include "schema/syntax/parse.h"

#define LEFT_TO_TERRAFORM "only Terraform can work out "

struct configuration {
    struct gsi_reading *reading;
    struct gsi_node variables;
    struct gsi_node locals;
    struct gsi_node tables;
};

/* The members of all of these blocks as one map. Only those of `type` count, if it is given. */
static struct gsi_node gather(struct gsi_document *document, const struct gsi_node *top, const char *blocks,
                              const char *type)
{
    struct gsi_children members = {0};
    struct gsi_node list = gsi_node_list(document, gsi_node_get(top, blocks));
    for (size_t i = 0; i < list.count; i++) {
        const struct gsi_node *map = type ? gsi_node_get(&list.children[i], type) : &list.children[i];
        for (size_t m = 0; gsi_node_expect(document, map, GSI_NODE_MAP) && m < map->count; m++)
            gsi_children_add(document, &members, map->children[m]);
    }
    return gsi_children_finish(document, &members, GSI_NODE_MAP, top->place);
}

/* NAME, if the expression is exactly PREFIX NAME SUFFIX; otherwise NULL. */
static const char *name_between(struct gsi_document *document, const char *expression, const char *prefix,
                                const char *suffix)
{
    const char *name = gsi_after(expression, prefix);
    if (!name)
        return NULL;
    size_t length = strcspn(name, " .[(?+*/=!<>&|");
    return strcmp(name + length, suffix) == 0 ? gsi_document_keep(document, (struct gsi_span){name, length})
                                              : NULL;
}

static struct gsi_node evaluate_expression(const struct gsi_evaluator *evaluator, struct gsi_place place,
                                           const char *text)
{
    const struct configuration *configuration = evaluator->context;
    struct gsi_document *document = evaluator->document;
    const struct gsi_node *found = NULL;
    const char *name = name_between(document, text, "var.", "");
    if (name) {
        struct gsi_node given = gsi_reading_require(configuration->reading, place, name,
                                                    "is a variable with no default in this file");
        found = gsi_node_get(gsi_evaluate_lookup(document, &configuration->variables, name), "default");
        if (given.kind != GSI_NODE_UNKNOWN || !found)
            return given;
    }
    name = name_between(document, text, "local.", "");
    if (name)
        found = gsi_evaluate_lookup(document, &configuration->locals, name);
    name =
        name_between(document, text, GSI_TERRAFORM_TABLE ".", gsi_path_ends(text, ".id") ? ".id" : ".name");
    if (name)
        found = gsi_node_get(gsi_evaluate_lookup(document, &configuration->tables, name), "name");
    if (found)
        return gsi_evaluate(evaluator, found);
    return gsi_node_unknown(document, place,
                            LEFT_TO_TERRAFORM "%.200s; pass the output of `terraform show -json`", text);
}

bool gsi_terraform_is_expression(const struct gsi_node *value, const char *start)
{
    const char *expression =
        gsi_node_has_kind(value, GSI_NODE_UNKNOWN) ? gsi_after(value->text, LEFT_TO_TERRAFORM) : NULL;
    return expression && gsi_after(expression, start);
}

static void add_all(const struct gsi_evaluator *evaluator, const struct gsi_node *resources, const char *type,
                    struct gsi_terraform_resources *found)
{
    for (size_t i = 0; i < resources->count; i++) {
        struct gsi_node arguments = gsi_evaluate(evaluator, &resources->children[i]);
        arguments.name = gsi_document_take(evaluator->document, gsi_format("%s.%s", type, arguments.name));
        gsi_children_add(evaluator->document, gsi_terraform_list_for(found, type), arguments);
    }
}

bool gsi_terraform_find_in_source(struct gsi_reading *reading, const struct gsi_node *top,
                                  struct gsi_terraform_resources *found)
{
    struct gsi_document *document = reading->document;
    if (!gsi_node_member(top, "resource") && !gsi_node_member(top, "module"))
        return false;
    struct configuration configuration = {reading};
    configuration.variables = gather(document, top, "variable", NULL);
    configuration.locals = gather(document, top, "locals", NULL);
    configuration.tables = gather(document, top, "resource", GSI_TERRAFORM_TABLE);
    struct gsi_node indexes = gather(document, top, "resource", GSI_TERRAFORM_INDEX);
    struct gsi_node policies = gather(document, top, "resource", GSI_TERRAFORM_POLICY);
    for (size_t i = 0; i < configuration.variables.count; i++)
        gsi_reading_parameter(reading, top->place, configuration.variables.children[i].name);

    const struct gsi_node *module = gsi_node_member(top, "module");
    if (module && !configuration.tables.count && !indexes.count)
        gsi_document_fail(document, module->place,
                          "only Terraform can look into a module; pass the output of `terraform show -json`");
    struct gsi_evaluator evaluator = {document, &configuration, gsi_evaluate_variables, evaluate_expression,
                                      true};
    add_all(&evaluator, &configuration.tables, GSI_TERRAFORM_TABLE, found);
    add_all(&evaluator, &indexes, GSI_TERRAFORM_INDEX, found);
    add_all(&evaluator, &policies, GSI_TERRAFORM_POLICY, found);
    return true;
}
