#include "schema/syntax/evaluate.h"

struct gsi_node gsi_evaluate(const struct gsi_evaluator *evaluator, const struct gsi_node *node)
{
    struct gsi_document *document = evaluator->document;
    if (!node)
        return (struct gsi_node){0};
    struct gsi_node value = {0};
    size_t effort = sizeof *node + (node->text ? strlen(node->text) : 0);
    if (gsi_document_spend(document, node->place, effort) && gsi_document_enter(document, node->place)) {
        value = evaluator->node(evaluator, node);
        gsi_document_leave(document);
    }
    value.name = node->name;
    if (value.kind != GSI_NODE_UNKNOWN)
        value.place = node->place;
    return value;
}

struct gsi_node gsi_evaluate_children(const struct gsi_evaluator *evaluator, const struct gsi_node *node)
{
    if (!node->count)
        return *node;
    struct gsi_children children = {0};
    for (size_t i = 0; i < node->count; i++) {
        struct gsi_node child = gsi_evaluate(evaluator, &node->children[i]);
        if (child.kind != GSI_NODE_NULL)
            gsi_children_add(evaluator->document, &children, child);
    }
    return gsi_children_finish(evaluator->document, &children, node->kind, node->place);
}

void gsi_splice_add(struct gsi_document *document, struct gsi_splice *splice, struct gsi_node value)
{
    if (splice->unknown.kind)
        return;
    if (value.kind == GSI_NODE_UNKNOWN)
        splice->unknown = value;
    else if (value.kind != GSI_NODE_TEXT)
        splice->unknown = gsi_node_unknown(document, value.place, "only a single value can be part of text");
    else if (gsi_document_spend(document, value.place, strlen(value.text)))
        gsi_buf_add_text(&splice->text, value.text);
}

struct gsi_node gsi_splice_finish(struct gsi_document *document, struct gsi_splice *splice,
                                  struct gsi_place place)
{
    struct gsi_node node = splice->unknown.kind
                               ? splice->unknown
                               : gsi_node_of_text(document, place, gsi_buf_span(&splice->text));
    gsi_buf_free(&splice->text);
    return node;
}

/* The brace that closes the one at `open`, or NULL. */
static const char *closing_brace(const char *open)
{
    size_t depth = 0;
    for (const char *at = open; *at; at++) {
        depth += *at == '{';
        if (*at == '}' && --depth == 0)
            return at;
    }
    return NULL;
}

static struct gsi_node evaluate_variable(const struct gsi_evaluator *evaluator, struct gsi_place place,
                                         struct gsi_span text)
{
    struct gsi_document *document = evaluator->document;
    struct gsi_node value = {0};
    if (gsi_document_spend(document, place, sizeof value + text.size) &&
        gsi_document_enter(document, place)) {
        value = evaluator->variable(evaluator, place, gsi_document_keep(document, text));
        gsi_document_leave(document);
    }
    if (value.kind != GSI_NODE_UNKNOWN)
        value.place = place;
    return value;
}

struct gsi_node gsi_evaluate_text(const struct gsi_evaluator *evaluator, struct gsi_place place,
                                  const char *text)
{
    struct gsi_document *document = evaluator->document;
    struct gsi_splice splice = {0};
    for (const char *at = text; *at && !splice.unknown.kind && gsi_document_ok(document); at++) {
        if (!gsi_after(at, "${")) {
            gsi_buf_add(&splice.text, at, 1);
            continue;
        }
        const char *close = closing_brace(at + 1);
        if (!close) {
            splice.unknown = gsi_node_unknown(document, place, "\"%.100s\" lacks its closing brace", at);
            break;
        }
        struct gsi_node value =
            evaluate_variable(evaluator, place, (struct gsi_span){at + 2, (size_t)(close - at) - 2});
        if (at == text && !close[1])
            return value;
        gsi_splice_add(document, &splice, value);
        at = close;
    }
    return gsi_splice_finish(document, &splice, place);
}

struct gsi_node gsi_evaluate_variables(const struct gsi_evaluator *evaluator, const struct gsi_node *node)
{
    return node->kind == GSI_NODE_TEXT ? gsi_evaluate_text(evaluator, node->place, node->text)
                                       : gsi_evaluate_children(evaluator, node);
}

struct gsi_node gsi_evaluate_literal(struct gsi_document *document, struct gsi_place place, const char *name)
{
    const char *text = gsi_document_take(document, gsi_format("${%s}", name));
    return (struct gsi_node){.kind = GSI_NODE_TEXT, .place = place, .text = text};
}

const struct gsi_node *gsi_evaluate_lookup(struct gsi_document *document, const struct gsi_node *map,
                                           const char *name)
{
    if (gsi_node_has_kind(map, GSI_NODE_UNKNOWN))
        return map;
    return map && gsi_document_spend(document, map->place, map->count) ? gsi_node_member(map, name) : NULL;
}
