/* Nodes from libyaml's events. An alias shares its anchor's children, but counts as if it copied them. */
#include <strings.h>
#include <yaml.h>

#include "schema/syntax/parse.h"

struct parser {
    struct gsi_document *document;
    struct gsi_cursor start;
    struct gsi_cursor passed; /* at the end of the last plain scalar */
    yaml_parser_t yaml;
    yaml_event_t event;
    struct gsi_children anchored;
    json_t *anchors; /* name: [position in `anchored`, number of values] */
};

static struct gsi_place place_of(const struct parser *parser, yaml_mark_t mark)
{
    return (struct gsi_place){parser->start.place.file, (unsigned)mark.line + 1, (unsigned)mark.column + 1};
}

static void explain_failure(struct parser *parser)
{
    const yaml_parser_t *yaml = &parser->yaml;
    const char *problem = yaml->problem ? yaml->problem : "out of memory";
    if (yaml->error == YAML_READER_ERROR) {
        struct gsi_cursor cursor = parser->start;
        gsi_cursor_advance(&cursor, yaml->problem_offset);
        gsi_document_fail(parser->document, cursor.place, "not text in UTF-8: %s", problem);
    } else if (yaml->context) {
        gsi_document_fail(
            parser->document, place_of(parser, yaml->problem_mark), "not valid YAML: %s, %s from line %zu%s",
            problem, yaml->context, yaml->context_mark.line + 1,
            yaml->buffer.pointer && *yaml->buffer.pointer == '\t' ? "; indent with spaces, not tabs" : "");
    } else {
        gsi_document_fail(parser->document, place_of(parser, yaml->problem_mark), "not valid YAML: %s",
                          problem);
    }
}

/* Moves on. False at the event `end`, and after a failure. */
static bool next_before(struct parser *parser, yaml_event_type_t end)
{
    yaml_event_delete(&parser->event);
    if (gsi_document_ok(parser->document) && !yaml_parser_parse(&parser->yaml, &parser->event))
        explain_failure(parser);
    return gsi_document_ok(parser->document) && parser->event.type != end;
}

static struct gsi_node parse_node(struct parser *parser);

/* Whether the current scalar is followed by a comment like the end of ORDER #{customer}. libyaml reports no
 * comments. */
static bool is_cut_short(struct parser *parser)
{
    struct gsi_place end = place_of(parser, parser->event.end_mark);
    struct gsi_cursor *cursor = &parser->passed;
    while (cursor->at < cursor->end &&
           (cursor->place.line < end.line ||
            (cursor->place.line == end.line && cursor->place.column < end.column) ||
            ((unsigned char)*cursor->at & 0xC0U) == 0x80))
        gsi_cursor_advance(cursor, 1);
    const char *rest = cursor->at + strspn(cursor->at, " \t");
    return *rest == '#' && rest[strcspn(rest, "{ \t\r\n")] == '{';
}

static struct gsi_node parse_scalar(struct parser *parser, struct gsi_place place)
{
    const char *text = (const char *)parser->event.data.scalar.value;
    if (parser->event.data.scalar.plain_implicit &&
        (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0))
        return (struct gsi_node){.place = place};
    struct gsi_node node =
        gsi_node_of_text(parser->document, place, (struct gsi_span){text, parser->event.data.scalar.length});
    node.unquoted = parser->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    node.cut_short = node.unquoted && is_cut_short(parser);
    return node;
}

static struct gsi_node parse_sequence(struct parser *parser, struct gsi_place place)
{
    struct gsi_children items = {0};
    while (next_before(parser, YAML_SEQUENCE_END_EVENT))
        gsi_children_add(parser->document, &items, parse_node(parser));
    return gsi_children_finish(parser->document, &items, GSI_NODE_LIST, place);
}

/* What one merge key, <<, adds to a mapping. Its `own` members win, then those of earlier sources. */
static struct gsi_node inherited(struct gsi_document *document, const struct gsi_children *own,
                                 const struct gsi_node *value)
{
    struct gsi_children members = {0};
    struct gsi_node sources = gsi_node_list(document, value);
    for (size_t i = 0; i < sources.count && gsi_node_expect(document, &sources.children[i], GSI_NODE_MAP);
         i++)
        for (size_t m = 0; m < sources.children[i].count; m++) {
            const struct gsi_node *member = &sources.children[i].children[m];
            if (!gsi_children_find(own, member->name) && !gsi_children_find(&members, member->name))
                gsi_children_add(document, &members, *member);
        }
    return gsi_children_finish(document, &members, GSI_NODE_MAP, value->place);
}

/* Parsers disagree on which of several merge keys wins, so their members count as duplicates. */
static void merge(struct gsi_document *document, struct gsi_children *members, struct gsi_children *merges)
{
    for (size_t i = 0; i < merges->count; i++)
        merges->at[i] = inherited(document, members, &merges->at[i]);
    for (size_t i = 0; i < merges->count; i++)
        for (size_t m = 0; m < merges->at[i].count; m++)
            gsi_children_add(document, members, merges->at[i].children[m]);
    free(merges->at);
}

static struct gsi_node parse_mapping(struct parser *parser, struct gsi_place place)
{
    struct gsi_document *document = parser->document;
    struct gsi_children members = {0};
    struct gsi_children merges = {0};
    while (next_before(parser, YAML_MAPPING_END_EVENT)) {
        bool plain = parser->event.type == YAML_SCALAR_EVENT && parser->event.data.scalar.plain_implicit;
        struct gsi_node key = parse_node(parser);
        if (key.kind != GSI_NODE_TEXT && key.kind != GSI_NODE_NULL)
            gsi_document_fail(document, key.place, "a member's name must be text; put quotes around braces");
        if (!next_before(parser, YAML_NO_EVENT))
            break;
        struct gsi_node value = parse_node(parser);
        value.name = key.text ? key.text : "null";
        value.place = key.place;
        bool merges_in = plain && strcmp(value.name, "<<") == 0;
        gsi_children_add(document, merges_in ? &merges : &members,
                         merges_in ? gsi_node_named(NULL, value) : value);
    }
    merge(document, &members, &merges);
    return gsi_children_finish(document, &members, GSI_NODE_MAP, place);
}

static struct gsi_node parse_alias(struct parser *parser, struct gsi_place place)
{
    const char *name = (const char *)parser->event.data.alias.anchor;
    const json_t *anchor = json_object_get(parser->anchors, name);
    if (!anchor) {
        gsi_document_fail(parser->document, place, "the alias *%s has no complete anchor &%s before it", name,
                          name);
        return (struct gsi_node){.place = place};
    }
    gsi_document_count(parser->document, place, (size_t)json_integer_value(json_array_get(anchor, 1)));
    return parser->anchored.at[json_integer_value(json_array_get(anchor, 0))];
}

static const char *keep(struct parser *parser, const yaml_char_t *text)
{
    return text ? gsi_document_keep(parser->document, gsi_span_of((const char *)text)) : NULL;
}

/* !Ref and !Condition stand for maps with that member, and any other !Name for one with Fn::Name. */
static struct gsi_node apply_tag(struct gsi_document *document, const char *tag, struct gsi_node node)
{
    if (!tag || tag[0] != '!' || !tag[1])
        return node;
    bool bare = strcmp(tag, "!Ref") == 0 || strcmp(tag, "!Condition") == 0;
    char *name = gsi_format("%s%s", bare ? "" : "Fn::", tag + 1);
    node = gsi_node_wrap(document, gsi_document_keep(document, gsi_span_of(name)), node);
    free(name);
    return node;
}

/* The node that starts at the current event. */
static struct gsi_node parse_node(struct parser *parser)
{
    const yaml_event_t *event = &parser->event;
    struct gsi_node node = {.place = place_of(parser, event->start_mark)};
    size_t values_before = parser->document->values;
    if (event->type == YAML_ALIAS_EVENT)
        return parse_alias(parser, node.place);
    if (!gsi_document_count(parser->document, node.place, 1) ||
        !gsi_document_enter(parser->document, node.place))
        return node;

    const char *anchor = NULL;
    const char *tag = NULL;
    if (event->type == YAML_SCALAR_EVENT) {
        anchor = keep(parser, event->data.scalar.anchor);
        tag = keep(parser, event->data.scalar.tag);
        node = parse_scalar(parser, node.place);
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        anchor = keep(parser, event->data.sequence_start.anchor);
        tag = keep(parser, event->data.sequence_start.tag);
        node = parse_sequence(parser, node.place);
    } else {
        anchor = keep(parser, event->data.mapping_start.anchor);
        tag = keep(parser, event->data.mapping_start.tag);
        node = parse_mapping(parser, node.place);
    }
    gsi_document_leave(parser->document);
    node = apply_tag(parser->document, tag, node);
    if (anchor) {
        json_object_set_new(parser->anchors, anchor,
                            json_pack("[I, I]", (json_int_t)parser->anchored.count,
                                      (json_int_t)(parser->document->values - values_before)));
        gsi_children_add(parser->document, &parser->anchored, node);
    }
    return node;
}

struct gsi_node gsi_parse_yaml(struct gsi_document *document, struct gsi_cursor cursor)
{
    struct parser parser = {
        .document = document, .start = cursor, .passed = cursor, .anchors = json_object()};
    if (!yaml_parser_initialize(&parser.yaml))
        abort();
    yaml_parser_set_input_string(&parser.yaml, (const unsigned char *)cursor.at,
                                 (size_t)(cursor.end - cursor.at));

    struct gsi_children tops = {0};
    while (next_before(&parser, YAML_STREAM_END_EVENT)) {
        if (parser.event.type != YAML_DOCUMENT_START_EVENT || !next_before(&parser, YAML_NO_EVENT))
            continue;
        struct gsi_node top = parse_node(&parser);
        if (top.kind != GSI_NODE_NULL)
            gsi_children_add(document, &tops, top);
        json_object_clear(parser.anchors);
    }
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.yaml);
    json_decref(parser.anchors);
    free(parser.anchored.at);
    return gsi_children_finish(document, &tops, GSI_NODE_LIST, cursor.place);
}
