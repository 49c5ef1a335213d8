/* What the template languages share: working out every value in a tree, and "${...}" in text. */
#ifndef GSI_SCHEMA_SYNTAX_EVALUATE_H
#define GSI_SCHEMA_SYNTAX_EVALUATE_H

#include "schema/syntax/node.h"

struct gsi_evaluator {
    struct gsi_document *document;
    void *context;

    /* Works out one node, calling gsi_evaluate_children if it is an ordinary list or map. */
    struct gsi_node (*node)(const struct gsi_evaluator *evaluator, const struct gsi_node *node);
    /* Works out what stands between "${" and "}". */
    struct gsi_node (*variable)(const struct gsi_evaluator *evaluator, struct gsi_place place,
                                const char *text);
};

/* Calls `node` within the document's limits. The result keeps the name of `node`, which may be NULL. */
struct gsi_node gsi_evaluate(const struct gsi_evaluator *evaluator, const struct gsi_node *node);

/* Leaves out children that evaluate to null. Any other kind of node is returned as it is. */
struct gsi_node gsi_evaluate_children(const struct gsi_evaluator *evaluator, const struct gsi_node *node);

/* Fills in the variables. Text that is one variable and no more takes its value, of whatever kind. */
struct gsi_node gsi_evaluate_text(const struct gsi_evaluator *evaluator, struct gsi_place place,
                                  const char *text);

/* A `node` function for languages in which only text holds variables. */
struct gsi_node gsi_evaluate_variables(const struct gsi_evaluator *evaluator, const struct gsi_node *node);

/* The text "${NAME}", for a variable that is to stay as it is. */
struct gsi_node gsi_evaluate_literal(struct gsi_document *document, struct gsi_place place, const char *name);

/* Text that is put together from values. It starts zeroed. */
struct gsi_splice {
    struct gsi_buf text;
    struct gsi_node unknown; /* the first value that was not text */
};

void gsi_splice_add(struct gsi_document *document, struct gsi_splice *splice, struct gsi_node value);
/* Frees `splice`. */
struct gsi_node gsi_splice_finish(struct gsi_document *document, struct gsi_splice *splice,
                                  struct gsi_place place);

/* As gsi_node_member, for maps that may be huge: the search counts against the document's limits. */
const struct gsi_node *gsi_evaluate_lookup(struct gsi_document *document, const struct gsi_node *map,
                                           const char *name);

#endif
