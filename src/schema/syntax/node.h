/* A user's file as a tree that remembers where each value stood, whatever its syntax.
 *
 * Every scalar is text, so 5 and "5" are alike, and YAML's N and no stay what they look like. A value that
 * cannot be worked out is a node too, and becomes an error only when somebody reads it.
 *
 * The document keeps the first error. A reader may carry on after one, and gets empty values. */
#ifndef GSI_SCHEMA_SYNTAX_NODE_H
#define GSI_SCHEMA_SYNTAX_NODE_H

#include "base/job.h"
#include "base/json.h"

enum gsi_node_kind { GSI_NODE_NULL, GSI_NODE_TEXT, GSI_NODE_LIST, GSI_NODE_MAP, GSI_NODE_UNKNOWN };

/* Lines and columns count from 1. */
struct gsi_place {
    const char *file;
    unsigned line;
    unsigned column;
};

/* A plain value. What it points to belongs to the document. */
struct gsi_node {
    enum gsi_node_kind kind;
    bool unquoted;          /* YAML text that " #" would end */
    bool cut_short;         /* " #" did end it, before a word with a brace: hardly meant as a comment */
    bool typed;             /* a number or a boolean of JSON or Terraform, as opposed to a string */
    bool expression;        /* the text is the source of a Terraform expression */
    struct gsi_place place; /* for a member of a map, that of its name */
    const char *name;       /* of a member; otherwise NULL */
    const char *text;       /* for GSI_NODE_UNKNOWN: why, and how the user can supply the value */
    const struct gsi_node *children;
    size_t count;
    const struct gsi_conflict *conflict; /* for a value that is unknown because of one; otherwise NULL */
};

/* A member that was given twice, with different values. `earlier` may be a conflict itself. */
struct gsi_conflict {
    struct gsi_document *document;
    struct gsi_node earlier;
    struct gsi_node later;
};

/* Set `error` and leave the rest zeroed. It holds a file and any that the file includes. */
struct gsi_document {
    struct gsi_error *error;
    const struct gsi_job *job; /* the job that is reading, or NULL */
    struct gsi_chunk *chunks;
    size_t bytes;
    size_t values;
    size_t effort;
    unsigned depth;
};

void gsi_document_free(struct gsi_document *document);

static inline bool gsi_document_ok(const struct gsi_document *document)
{
    return document->error->code == GSI_OK;
}

/* Fails with GSI_E_FILE, and returns false. */
bool gsi_document_fail(struct gsi_document *document, struct gsi_place place, const char *format, ...)
    GSI_PRINTF(3, 4);

/* The limits. Each returns false once the document has failed; call leave only if enter succeeded. */
bool gsi_document_count(struct gsi_document *document, struct gsi_place place, size_t values);
bool gsi_document_spend(struct gsi_document *document, struct gsi_place place, size_t effort);
bool gsi_document_enter(struct gsi_document *document, struct gsi_place place);
void gsi_document_leave(struct gsi_document *document);

/* Building. */

/* Zeroed memory, and a copy with a NUL after it. Both last as long as the document. */
void *gsi_document_alloc(struct gsi_document *document, size_t size);
const char *gsi_document_keep(struct gsi_document *document, struct gsi_span text);
/* Such a copy of `text`, which it frees. */
const char *gsi_document_take(struct gsi_document *document, char *text);

struct gsi_node gsi_node_of_text(struct gsi_document *document, struct gsi_place place, struct gsi_span text);
struct gsi_node gsi_node_unknown(struct gsi_document *document, struct gsi_place place, const char *format,
                                 ...) GSI_PRINTF(3, 4);
static inline struct gsi_node gsi_node_named(const char *name, struct gsi_node value)
{
    value.name = name;
    return value;
}

/* A map of one member. */
struct gsi_node gsi_node_wrap(struct gsi_document *document, const char *name, struct gsi_node value);

/* The children of a list or a map, while they are being collected. It starts zeroed. */
struct gsi_children {
    struct gsi_node *at;
    size_t count;
    size_t capacity;
    json_t *names;
};

/* If the child's name is taken by another value, that member becomes a conflict. */
void gsi_children_add(struct gsi_document *document, struct gsi_children *children, struct gsi_node child);
/* The same, but the child replaces a member of its name. */
void gsi_children_set(struct gsi_document *document, struct gsi_children *children, struct gsi_node child);
/* The member of this name so far, or NULL. Adding a child may move it. */
struct gsi_node *gsi_children_find(const struct gsi_children *children, const char *name);
void gsi_children_free(struct gsi_children *children);
/* Frees `children`. */
struct gsi_node gsi_children_finish(struct gsi_document *document, struct gsi_children *children,
                                    enum gsi_node_kind kind, struct gsi_place place);

/* Reading. Each takes NULL for a node that is absent. */

/* The member with exactly this name, or NULL. */
const struct gsi_node *gsi_node_member(const struct gsi_node *map, const char *name);

/* Follows names joined by dots, in any letter case. NULL if the value is absent or null. An unknown value on
 * the way stands for all that is in it. A conflict fails its document here: it has been read. */
const struct gsi_node *gsi_node_get(const struct gsi_node *node, const char *path);

static inline bool gsi_node_has_kind(const struct gsi_node *node, enum gsi_node_kind kind)
{
    return node && node->kind == kind;
}

/* Whether the value at `path` is this text, in any letter case. */
bool gsi_node_is(const struct gsi_node *node, const char *path, const char *text);

/* Whether the node is of this kind. Fails the document if it is there and is not. */
bool gsi_node_expect(struct gsi_document *document, const struct gsi_node *node, enum gsi_node_kind kind);

/* The text, or NULL. Fails the document if the node is there and is not text. */
const char *gsi_node_text(struct gsi_document *document, const struct gsi_node *node);

/* As gsi_node_get, but fails the document if the member is absent. */
const struct gsi_node *gsi_node_need(struct gsi_document *document, const struct gsi_node *map,
                                     const char *name);

/* The node as a list: a map stands for a list of one, and absence for an empty one. Anything else fails. */
struct gsi_node gsi_node_list(struct gsi_document *document, const struct gsi_node *node);

/* Checks a map's members against `known`, which ends in NULL. Unless `strict`, an unknown member passes if it
 * does not look like a misspelling. False, without failing, if the map is absent. */
bool gsi_node_check(struct gsi_document *document, const struct gsi_node *map, const char *const *known,
                    bool strict);

#endif
