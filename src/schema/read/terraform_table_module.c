/* The registry's module terraform-aws-modules/dynamodb-table, whose inputs are nearly its table's arguments.
 */
#include "schema/read/terraform_module.h"

bool gsi_terraform_is_table_module(const struct gsi_node *source)
{
    static const char *const addresses[] = {"terraform-aws-modules/dynamodb-table/aws",
                                            "registry.terraform.io/terraform-aws-modules/dynamodb-table/aws",
                                            "registry.opentofu.org/terraform-aws-modules/dynamodb-table/aws"};
    static const char repository[] = "terraform-aws-modules/terraform-aws-dynamodb-table";
    for (size_t i = 0; i < GSI_COUNT(addresses); i++)
        if (gsi_node_is(source, "", addresses[i]))
            return true;
    const char *host = source->kind == GSI_NODE_TEXT ? strstr(source->text, "github.com") : NULL;
    const char *path = host ? host + strlen("github.com") : "";
    const char *rest = *path ? gsi_after(path + 1, repository) : NULL;
    if (rest && gsi_after(rest, ".git"))
        rest += strlen(".git");
    /* Anything but a query after it names another module of that repository. */
    return rest && strchr("?", rest[strspn(rest, "/")]);
}

static struct gsi_node text(struct gsi_place place, const char *name, const char *value)
{
    return (struct gsi_node){.kind = GSI_NODE_TEXT, .place = place, .name = name, .text = value};
}

/* Indexes are a list, or a map whose keys stand in for missing names. */
static struct gsi_node as_blocks(struct gsi_document *document, const struct gsi_node *indexes)
{
    if (indexes->kind != GSI_NODE_MAP)
        return *indexes;
    struct gsi_children blocks = {0};
    for (size_t i = 0; i < indexes->count; i++) {
        struct gsi_node index = indexes->children[i];
        if (index.kind == GSI_NODE_MAP && !gsi_node_get(&index, "name")) {
            struct gsi_children members = {0};
            for (size_t m = 0; m < index.count && gsi_document_spend(document, index.place, sizeof index);
                 m++)
                gsi_children_add(document, &members, index.children[m]);
            gsi_children_set(document, &members, text(index.place, "name", index.name));
            index = gsi_children_finish(document, &members, GSI_NODE_MAP, index.place);
        }
        gsi_children_add(document, &blocks, gsi_node_named(NULL, index));
    }
    return gsi_children_finish(document, &blocks, GSI_NODE_LIST, indexes->place);
}

struct gsi_node gsi_terraform_table_of_call(struct gsi_document *document, const struct gsi_node *inputs)
{
    static const char *const spellings[][2] = {{"attributes", "attribute"},
                                               {"global_secondary_indexes", "global_secondary_index"},
                                               {"local_secondary_indexes", "local_secondary_index"}};
    struct gsi_place place = inputs->place;
    struct gsi_children arguments = {0};
    gsi_children_set(document, &arguments, text(place, "billing_mode", "PAY_PER_REQUEST"));
    for (size_t i = 0; i < inputs->count; i++) {
        struct gsi_node input = inputs->children[i];
        for (size_t s = 0; s < GSI_COUNT(spellings); s++)
            if (strcmp(input.name, spellings[s][0]) == 0)
                input = gsi_node_named(spellings[s][1], s ? as_blocks(document, &input) : input);
        if (input.kind)
            gsi_children_set(document, &arguments, input);
    }
    const struct gsi_node *create = gsi_node_get(inputs, "create_table");
    if (gsi_node_has_kind(create, GSI_NODE_UNKNOWN) && !gsi_node_is(inputs, "count", "0"))
        gsi_children_set(document, &arguments, gsi_node_named("count", *create));
    if (gsi_node_is(inputs, "create_table", "false") || gsi_node_is(inputs, "create", "false"))
        gsi_children_set(document, &arguments, text(place, "count", "0"));
    if (gsi_node_is(inputs, "autoscaling_enabled", "true") &&
        gsi_node_is(inputs, "ignore_changes_global_secondary_index", "true")) {
        struct gsi_node lifecycle =
            gsi_node_wrap(document, "ignore_changes", text(place, NULL, "global_secondary_index"));
        gsi_children_set(document, &arguments, gsi_node_named("lifecycle", lifecycle));
    }
    return gsi_children_finish(document, &arguments, GSI_NODE_MAP, place);
}
