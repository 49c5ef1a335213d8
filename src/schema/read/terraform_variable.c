/* An input variable: where its value comes from, and what its type adds to it. */
#include "schema/read/terraform_module.h"
#include "schema/syntax/evaluate.h"

/* The arguments, if the type is a call of this name with at least one; otherwise NULL. */
static const struct gsi_node *constructor(const struct gsi_node *type, const char *name)
{
    const struct gsi_node *arguments = gsi_node_member(type, name);
    return gsi_node_has_kind(arguments, GSI_NODE_LIST) && arguments->count ? arguments : NULL;
}

static struct gsi_node conform(struct gsi_document *document, struct gsi_node value,
                               const struct gsi_node *type);

/* An object has the attributes of its type and no others. One that is optional takes its default if it is
 * absent or null. */
static struct gsi_node conform_object(struct gsi_document *document, struct gsi_node value,
                                      const struct gsi_node *attributes)
{
    if (attributes->kind != GSI_NODE_MAP)
        return attributes->kind == GSI_NODE_UNKNOWN ? *attributes : value;
    struct gsi_children members = {0};
    for (size_t i = 0; i < attributes->count; i++) {
        const struct gsi_node *type = &attributes->children[i];
        const struct gsi_node *optional = constructor(type, "optional");
        const struct gsi_node *given = gsi_evaluate_lookup(document, &value, type->name);
        struct gsi_node member = given ? *given : (struct gsi_node){.place = value.place};
        if (!member.kind && optional && optional->count > 1)
            member = optional->children[1];
        member = conform(document, member, optional ? optional->children : type);
        gsi_children_add(document, &members, gsi_node_named(type->name, member));
    }
    return gsi_children_finish(document, &members, GSI_NODE_MAP, value.place);
}

static int by_text(const void *left, const void *right)
{
    const struct gsi_node *a = left;
    const struct gsi_node *b = right;
    return strcmp(a->text ? a->text : "", b->text ? b->text : "");
}

static struct gsi_node conform(struct gsi_document *document, struct gsi_node value,
                               const struct gsi_node *type)
{
    if (!gsi_document_spend(document, value.place, sizeof value) || type->kind == GSI_NODE_UNKNOWN)
        return *type;
    if (value.kind == GSI_NODE_TEXT && type->kind == GSI_NODE_TEXT && !gsi_node_is(type, "", "any"))
        value.typed = !gsi_node_is(type, "", "string");
    if (value.typed && !gsi_hcl_is_plain_number(value.text) && !gsi_node_is(&value, "", "true") &&
        !gsi_node_is(&value, "", "false"))
        return gsi_node_unknown(document, value.place,
                                GSI_HCL_UNKNOWN "how this value is spelt; " GSI_HCL_ADVICE);
    const struct gsi_node *object = constructor(type, "object");
    if (object && value.kind == GSI_NODE_MAP)
        return conform_object(document, value, object->children);

    const struct gsi_node *inner = type->count ? constructor(type, type->children->name) : NULL;
    if (!inner || !value.count)
        return value;
    const struct gsi_node *tuple = constructor(type, "tuple");
    struct gsi_children items = {0};
    for (size_t i = 0; i < value.count; i++) {
        const struct gsi_node *item = &value.children[i];
        const struct gsi_node *own =
            tuple && i < tuple->children->count ? &tuple->children->children[i] : inner->children;
        gsi_children_add(document, &items, gsi_node_named(item->name, conform(document, *item, own)));
    }
    if (items.at && constructor(type, "set") && value.kind == GSI_NODE_LIST &&
        value.children->kind == GSI_NODE_TEXT)
        qsort(items.at, items.count, sizeof *items.at, by_text);
    return gsi_children_finish(document, &items, value.kind, value.place);
}

static struct gsi_node declared_type(struct gsi_document *document, const struct gsi_node *declared)
{
    const struct gsi_node *spelt = gsi_node_member(declared, "type");
    if (!spelt)
        return (struct gsi_node){0};
    struct gsi_node source = *spelt;
    source.expression = true; /* in JSON too */
    return gsi_hcl_evaluate(&(struct gsi_hcl_scope){document, .types = true}, &source);
}

/* Text from the command line or the environment is an expression, unless the type is a plain one. */
static struct gsi_node from_outside(struct gsi_node text, const struct gsi_node *type)
{
    text.expression = type->kind && !gsi_node_is(type, "", "string") && !gsi_node_is(type, "", "number") &&
                      !gsi_node_is(type, "", "bool");
    return text;
}

struct gsi_node gsi_terraform_variable(struct gsi_reading *reading, const struct gsi_terraform_module *module,
                                       struct gsi_place place, const char *name)
{
    struct gsi_document *document = reading->document;
    const struct gsi_hcl_scope constants = {document};
    const struct gsi_node *declared = gsi_children_find(&module->declared[GSI_TERRAFORM_VARIABLES], name);
    if (gsi_node_has_kind(declared, GSI_NODE_UNKNOWN))
        return *declared;
    struct gsi_node type = declared_type(document, declared);
    const struct gsi_node *fallback = gsi_node_member(declared, "default");
    const struct gsi_node *input = gsi_children_find(&module->inputs, name);
    const char *exported = getenv(gsi_document_take(document, gsi_format("TF_VAR_%s", name)));

    struct gsi_node given = gsi_reading_require(reading, place, name, "is a variable with no value");
    if (given.kind == GSI_NODE_TEXT)
        given = from_outside(given, &type);
    else if (input)
        given = *input;
    else if (exported)
        given = from_outside(gsi_node_of_text(document, place, gsi_span_of(exported)), &type);
    else if (fallback)
        given = *fallback;
    struct gsi_node value = gsi_hcl_evaluate(&constants, &given);
    if (!value.kind && gsi_node_is(declared, "nullable", "false"))
        value = gsi_hcl_evaluate(&constants, fallback);
    return value.kind == GSI_NODE_UNKNOWN ? value : conform(document, value, &type);
}
