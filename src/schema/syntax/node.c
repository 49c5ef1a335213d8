#include "schema/syntax/node.h"

#include <strings.h>

#include "base/nearest.h"

enum {
    MAX_DEPTH = 128,
    MAX_VALUES = 2000000,
    MAX_EFFORT = 64000000, /* about a unit for each byte made and each name compared */
    CHUNK_BYTES = 64 * 1024,
    MISSPELLING_DISTANCE = 2,
};

struct gsi_chunk {
    struct gsi_chunk *next;
    size_t free;
    _Alignas(struct gsi_node) char bytes[];
};

void gsi_document_free(struct gsi_document *document)
{
    while (document->chunks) {
        struct gsi_chunk *chunk = document->chunks;
        document->chunks = chunk->next;
        free(chunk);
    }
}

bool gsi_document_fail(struct gsi_document *document, struct gsi_place place, const char *format, ...)
{
    char message[sizeof document->error->message] = "";
    GSI_APPEND_ARGUMENTS(message, format);
    if (!place.line)
        return gsi_fail(document->error, GSI_E_FILE, "%s: %s", place.file, message);
    return gsi_fail(document->error, GSI_E_FILE, "%s, line %u, column %u: %s", place.file, place.line,
                    place.column, message);
}

bool gsi_document_count(struct gsi_document *document, struct gsi_place place, size_t values)
{
    document->values += values;
    if (document->values > MAX_VALUES)
        gsi_document_fail(document, place, "the file is past the limit of %d values, with aliases expanded",
                          MAX_VALUES);
    return gsi_document_ok(document);
}

bool gsi_document_spend(struct gsi_document *document, struct gsi_place place, size_t effort)
{
    document->effort += effort;
    if (document->effort > MAX_EFFORT)
        gsi_document_fail(document, place, "the file's references expand past the limit of %d MB",
                          MAX_EFFORT / 1000000);
    return gsi_document_ok(document);
}

bool gsi_document_enter(struct gsi_document *document, struct gsi_place place)
{
    if (document->depth == MAX_DEPTH)
        gsi_document_fail(document, place,
                          "values are nested past the limit of %d levels, or one refers to itself",
                          MAX_DEPTH);
    document->depth += gsi_document_ok(document);
    return gsi_document_ok(document);
}

void gsi_document_leave(struct gsi_document *document)
{
    document->depth--;
}

void *gsi_document_alloc(struct gsi_document *document, size_t size)
{
    size += -size % _Alignof(struct gsi_node);
    if (!document->chunks || document->chunks->free < size) {
        size_t room = GSI_MAX(size, CHUNK_BYTES);
        struct gsi_chunk *chunk = gsi_alloc(1, sizeof *chunk + room);
        chunk->next = document->chunks;
        chunk->free = room;
        document->chunks = chunk;
    }
    document->chunks->free -= size;
    return document->chunks->bytes + document->chunks->free;
}

const char *gsi_document_keep(struct gsi_document *document, struct gsi_span text)
{
    char *copy = gsi_document_alloc(document, text.size + 1);
    return text.size ? memcpy(copy, text.data, text.size) : copy;
}

const char *gsi_document_take(struct gsi_document *document, char *text)
{
    const char *copy = gsi_document_keep(document, gsi_span_of(text));
    free(text);
    return copy;
}

struct gsi_node gsi_node_of_text(struct gsi_document *document, struct gsi_place place, struct gsi_span text)
{
    if (text.size && memchr(text.data, 0, text.size))
        return gsi_node_unknown(document, place, "this text holds a NUL character");
    return (struct gsi_node){
        .kind = GSI_NODE_TEXT, .place = place, .text = gsi_document_keep(document, text)};
}

struct gsi_node gsi_node_unknown(struct gsi_document *document, struct gsi_place place, const char *format,
                                 ...)
{
    char why[GSI_KB] = "";
    GSI_APPEND_ARGUMENTS(why, format);
    return (struct gsi_node){
        .kind = GSI_NODE_UNKNOWN, .place = place, .text = gsi_document_keep(document, gsi_span_of(why))};
}

struct gsi_node gsi_node_wrap(struct gsi_document *document, const char *name, struct gsi_node value)
{
    struct gsi_node *member = gsi_document_alloc(document, sizeof *member);
    *member = value;
    member->name = name;
    return (struct gsi_node){.kind = GSI_NODE_MAP, .place = value.place, .children = member, .count = 1};
}

static bool same_value(struct gsi_document *document, const struct gsi_node *a, const struct gsi_node *b)
{
    if (!b || a->kind != b->kind || a->count != b->count || (a->text && strcmp(a->text, b->text) != 0))
        return false;
    for (size_t i = 0; i < a->count; i++) {
        const char *name = a->children[i].name;
        bool moved = a->kind == GSI_NODE_MAP && strcmp(name, b->children[i].name) != 0;
        if (!gsi_document_spend(document, b->place, moved ? b->count : 1) ||
            !same_value(document, &a->children[i], moved ? gsi_node_member(b, name) : &b->children[i]))
            return false;
    }
    return true;
}

static struct gsi_node conflict_of(struct gsi_document *document, struct gsi_node earlier,
                                   struct gsi_node later)
{
    struct gsi_conflict *conflict = gsi_document_alloc(document, sizeof *conflict);
    *conflict = (struct gsi_conflict){document, earlier, later};
    bool apart = earlier.place.file != later.place.file;
    struct gsi_node node = gsi_node_unknown(
        document, later.place,
        "duplicate member \"%.300s\", with another value at line %u%s%.300s; keep one of the two", later.name,
        earlier.place.line, apart ? " of " : "", apart ? earlier.place.file : "");
    node.conflict = conflict;
    gsi_document_spend(document, later.place, sizeof *conflict + strlen(node.text));
    return gsi_node_named(later.name, node);
}

struct gsi_node *gsi_children_find(const struct gsi_children *children, const char *name)
{
    const json_t *position = name && children->at ? json_object_get(children->names, name) : NULL;
    return position ? &children->at[json_integer_value(position)] : NULL;
}

void gsi_children_set(struct gsi_document *document, struct gsi_children *children, struct gsi_node child)
{
    struct gsi_node *taken = gsi_children_find(children, child.name);
    if (taken)
        *taken = child;
    else
        gsi_children_add(document, children, child);
}

void gsi_children_add(struct gsi_document *document, struct gsi_children *children, struct gsi_node child)
{
    struct gsi_node *taken = gsi_children_find(children, child.name);
    if (taken) {
        if (!same_value(document, taken, &child))
            *taken = conflict_of(document, *taken, child);
        return;
    }
    if (child.name) {
        if (!children->names)
            children->names = json_object();
        json_object_set_new_nocheck(children->names, child.name, json_integer((json_int_t)children->count));
    }
    if (children->count == children->capacity) {
        children->capacity = children->capacity * 2 + 4;
        children->at = gsi_realloc(children->at, children->capacity, sizeof child);
    }
    children->at[children->count++] = child;
}

void gsi_children_free(struct gsi_children *children)
{
    free(children->at);
    json_decref(children->names);
    *children = (struct gsi_children){0};
}

struct gsi_node gsi_children_finish(struct gsi_document *document, struct gsi_children *children,
                                    enum gsi_node_kind kind, struct gsi_place place)
{
    struct gsi_node node = {.kind = kind, .place = place, .count = children->count};
    size_t size = children->count * sizeof node;
    if (size)
        node.children = memcpy(gsi_document_alloc(document, size), children->at, size);
    gsi_children_free(children);
    return node;
}

static const struct gsi_node *find(const struct gsi_node *map, const char *name, size_t length,
                                   int (*compare)(const char *, const char *, size_t))
{
    for (size_t i = 0; gsi_node_has_kind(map, GSI_NODE_MAP) && i < map->count; i++)
        if (compare(map->children[i].name, name, length) == 0 && !map->children[i].name[length])
            return &map->children[i];
    return NULL;
}

const struct gsi_node *gsi_node_member(const struct gsi_node *map, const char *name)
{
    return find(map, name, strlen(name), strncmp);
}

const struct gsi_node *gsi_node_get(const struct gsi_node *node, const char *path)
{
    while (node && *path && node->kind != GSI_NODE_UNKNOWN) {
        size_t length = strcspn(path, ".");
        const struct gsi_node *exact = find(node, path, length, strncmp);
        node = exact ? exact : find(node, path, length, strncasecmp);
        path += length + (path[length] == '.');
    }
    if (node && node->conflict)
        gsi_document_fail(node->conflict->document, node->place, "%s", node->text);
    return gsi_node_has_kind(node, GSI_NODE_NULL) ? NULL : node;
}

bool gsi_node_is(const struct gsi_node *node, const char *path, const char *text)
{
    node = gsi_node_get(node, path);
    return gsi_node_has_kind(node, GSI_NODE_TEXT) && strcasecmp(node->text, text) == 0;
}

bool gsi_node_expect(struct gsi_document *document, const struct gsi_node *node, enum gsi_node_kind kind)
{
    static const char *const kinds[] = {
        [GSI_NODE_NULL] = "empty",
        [GSI_NODE_TEXT] = "a single value",
        [GSI_NODE_LIST] = "a list",
        [GSI_NODE_MAP] = "an object",
    };
    if (!node || node->kind == kind)
        return node && gsi_document_ok(document);
    if (node->kind == GSI_NODE_UNKNOWN)
        return gsi_document_fail(document, node->place, "%s", node->text);
    return gsi_document_fail(document, node->place, "%s must be %s, but is %s",
                             node->name ? node->name : "this entry", kinds[kind], kinds[node->kind]);
}

const char *gsi_node_text(struct gsi_document *document, const struct gsi_node *node)
{
    return gsi_node_expect(document, node, GSI_NODE_TEXT) ? node->text : NULL;
}

const struct gsi_node *gsi_node_need(struct gsi_document *document, const struct gsi_node *map,
                                     const char *name)
{
    if (!gsi_node_expect(document, map, GSI_NODE_MAP))
        return NULL;
    const struct gsi_node *member = gsi_node_get(map, name);
    if (!member)
        gsi_document_fail(document, map->place, "%s has no %s", map->name ? map->name : "this entry", name);
    return member;
}

struct gsi_node gsi_node_list(struct gsi_document *document, const struct gsi_node *node)
{
    if (gsi_node_has_kind(node, GSI_NODE_MAP))
        return (struct gsi_node){.kind = GSI_NODE_LIST, .place = node->place, .children = node, .count = 1};
    if (gsi_node_expect(document, node, GSI_NODE_LIST) &&
        gsi_document_spend(document, node->place, node->count))
        return *node;
    return (struct gsi_node){.kind = GSI_NODE_LIST};
}

static void check_member(struct gsi_document *document, const struct gsi_node *map,
                         const struct gsi_node *member, const char *const *known, bool strict)
{
    struct gsi_nearest nearest = {.typed = member->name};
    for (const char *const *name = known; *name; name++)
        gsi_nearest_offer(&nearest, *name);
    if (nearest.name && nearest.distance == 0) {
        const struct gsi_node *first = find(map, member->name, strlen(member->name), strncasecmp);
        if (first != member && !same_value(document, first, member))
            gsi_document_fail(document, member->place, "%s", conflict_of(document, *first, *member).text);
    } else if (nearest.name && (strict || nearest.distance <= MISSPELLING_DISTANCE)) {
        gsi_document_fail(document, member->place, "unknown member \"%s\"; did you mean %s?", member->name,
                          nearest.name);
    } else if (strict) {
        struct gsi_buf names = {0};
        for (const char *const *name = known; *name; name++)
            gsi_buf_printf(&names, "%s%s", name == known ? "" : ", ", *name);
        gsi_document_fail(document, member->place, "unknown member \"%.300s\"; the members here are %s",
                          member->name, gsi_buf_text(&names));
        gsi_buf_free(&names);
    }
}

bool gsi_node_check(struct gsi_document *document, const struct gsi_node *map, const char *const *known,
                    bool strict)
{
    if (!gsi_node_expect(document, map, GSI_NODE_MAP))
        return false;
    for (size_t i = 0; i < map->count && gsi_document_spend(document, map->place, GSI_KB); i++)
        check_member(document, map, &map->children[i], known, strict);
    return gsi_document_ok(document);
}
