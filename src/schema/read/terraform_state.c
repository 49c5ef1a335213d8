/* Terraform's plans and states, where Terraform has worked out the values already. */
#include "schema/read/terraform.h"
#include "schema/syntax/evaluate.h"

struct search {
    struct gsi_document *document;
    struct gsi_terraform_resources *found;
    struct gsi_node changes; /* a plan's resource_changes */
};

static const char *text_at(const struct gsi_node *node, const char *path)
{
    node = gsi_node_get(node, path);
    return gsi_node_has_kind(node, GSI_NODE_TEXT) ? node->text : "";
}

/* A plan leaves out what is known only after apply, and marks it in a tree of the same shape. Without the
 * marks, a sort key that is unknown would read as no sort key. */
static struct gsi_node mark_unknown(struct gsi_document *document, struct gsi_node value,
                                    const struct gsi_node *marks)
{
    if (gsi_node_is(marks, "", "true")) {
        struct gsi_node unknown = gsi_node_unknown(
            document, value.place, GSI_TERRAFORM_LATER "%s only after apply; give the index with --gsi",
            value.name ? value.name : "this value");
        unknown.name = value.name;
        return unknown;
    }
    if (!marks || marks->kind != value.kind || !marks->count)
        return value;
    struct gsi_children children = {0};
    for (size_t i = 0; i < value.count; i++) {
        const struct gsi_node *child = &value.children[i];
        const struct gsi_node *mark = i < marks->count ? &marks->children[i] : NULL;
        if (child->name)
            mark = gsi_evaluate_lookup(document, marks, child->name);
        gsi_children_add(document, &children, mark_unknown(document, *child, mark));
    }
    for (size_t i = 0; value.kind == GSI_NODE_MAP && i < marks->count; i++) {
        struct gsi_node absent = {.place = value.place, .name = marks->children[i].name};
        if (!json_object_get(children.names, absent.name))
            gsi_children_add(document, &children, mark_unknown(document, absent, &marks->children[i]));
    }
    struct gsi_node marked = gsi_children_finish(document, &children, value.kind, value.place);
    marked.name = value.name;
    return marked;
}

static const struct gsi_node *marks_of(const struct search *search, const char *address)
{
    if (!search->changes.count ||
        !gsi_document_spend(search->document, search->changes.place, search->changes.count))
        return NULL;
    for (size_t i = 0; i < search->changes.count; i++) {
        const struct gsi_node *change = &search->changes.children[i];
        if (strcmp(text_at(change, "address"), address) == 0 && !gsi_node_get(change, "deposed"))
            return gsi_node_get(change, "change.after_unknown");
    }
    return NULL;
}

/* Data sources and objects that are about to be destroyed are not what the configuration wants. */
static void add(struct search *search, const struct gsi_node *resource, const struct gsi_node *values,
                const char *address)
{
    struct gsi_children *list = gsi_terraform_list_for(search->found, text_at(resource, "type"));
    if (!list || !values || gsi_node_is(resource, "mode", "data") || gsi_node_get(resource, "deposed_key"))
        return;
    struct gsi_node arguments = mark_unknown(search->document, *values, marks_of(search, address));
    arguments.name = gsi_document_keep(search->document, gsi_span_of(address));
    gsi_children_add(search->document, list, arguments);
}

static void search_module(struct search *search, const struct gsi_node *module)
{
    struct gsi_node resources = gsi_node_list(search->document, gsi_node_get(module, "resources"));
    for (size_t i = 0; i < resources.count; i++) {
        const struct gsi_node *resource = &resources.children[i];
        add(search, resource, gsi_node_get(resource, "values"), text_at(resource, "address"));
    }
    struct gsi_node modules = gsi_node_list(search->document, gsi_node_get(module, "child_modules"));
    for (size_t i = 0; i < modules.count; i++)
        search_module(search, &modules.children[i]);
}

static void search_instances(struct search *search, const struct gsi_node *resource)
{
    struct gsi_node instances = gsi_node_list(search->document, gsi_node_get(resource, "instances"));
    for (size_t i = 0; i < instances.count; i++) {
        const char *module = text_at(resource, "module");
        const char *key = text_at(&instances.children[i], "index_key");
        struct gsi_buf address = {0};
        gsi_buf_printf(&address, "%s%s%s.%s", module, *module ? "." : "", text_at(resource, "type"),
                       text_at(resource, "name"));
        if (*key)
            gsi_buf_printf(&address, key[strspn(key, "0123456789")] ? "[\"%s\"]" : "[%s]", key);
        if (!gsi_node_get(&instances.children[i], "deposed"))
            add(search, resource, gsi_node_get(&instances.children[i], "attributes"), gsi_buf_text(&address));
        gsi_buf_free(&address);
    }
}

/* A replacement is a deletion too. */
static void list_deletions(struct gsi_reading *reading, const struct gsi_node *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct gsi_node *change = &changes->children[i];
        const char *type = text_at(change, "type");
        if (strcmp(type, GSI_TERRAFORM_TABLE) != 0 && strcmp(type, GSI_TERRAFORM_INDEX) != 0)
            continue;
        struct gsi_node actions = gsi_node_list(reading->document, gsi_node_get(change, "change.actions"));
        for (size_t a = 0; a < actions.count; a++)
            if (gsi_node_is(&actions.children[a], "", "delete"))
                gsi_terraform_list_address(&reading->wanted->terraform.deletions, text_at(change, "address"));
    }
}

bool gsi_terraform_find_in_state(struct gsi_reading *reading, const struct gsi_node *top,
                                 struct gsi_terraform_resources *found)
{
    const struct gsi_node *module = gsi_node_get(top, "planned_values.root_module");
    if (!module)
        module = gsi_node_get(top, "values.root_module");
    if (!module && !gsi_node_get(top, "format_version") && !gsi_node_get(top, "terraform_version"))
        return false;
    struct search search = {reading->document, found,
                            gsi_node_list(reading->document, gsi_node_get(top, "resource_changes"))};
    list_deletions(reading, &search.changes);
    search_module(&search, module);
    struct gsi_node resources = gsi_node_list(reading->document, gsi_node_get(top, "resources"));
    for (size_t i = 0; i < resources.count; i++)
        search_instances(&search, &resources.children[i]);
    return true;
}
