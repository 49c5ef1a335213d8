/* Terraform's plain expressions: literals, strings, lists, objects, references, conditions and a few
 * functions. Any other is unknown, and spoils only the values that depend on it. */
#ifndef GSI_SCHEMA_SYNTAX_HCL_EXPRESSION_H
#define GSI_SCHEMA_SYNTAX_HCL_EXPRESSION_H

#include "schema/syntax/node.h"

#define GSI_HCL_UNKNOWN "only Terraform can work out "
#define GSI_HCL_ADVICE "pass the output of `terraform show -json`"

struct gsi_hcl_scope {
    struct gsi_document *document;
    void *context;

    /* Gives the value of ROOT.NAME, or returns false. Without it only constants are worked out, a string of
     * JSON is no template, and no message quotes the source: variables' values may be secret. */
    bool (*reference)(const struct gsi_hcl_scope *scope, struct gsi_place place, const char *root,
                      const char *name, struct gsi_node *value);
    bool types; /* a call such as list(string) gives {"list": [ARGUMENTS]}, and a bare name itself */
};

/* Works out a node of either syntax, and all that is in it. Null members stay. `node` may be NULL. */
struct gsi_node gsi_hcl_evaluate(const struct gsi_hcl_scope *scope, const struct gsi_node *node);

/* Whether the value is unknown because it is an expression that begins with `start`. */
bool gsi_hcl_is_expression(const struct gsi_node *value, const char *start);

/* Whether this is a whole number as Terraform would print it. No other is known. */
bool gsi_hcl_is_plain_number(const char *text);

/* The result of a function for a list of arguments. False if it is not one that is known, or cannot take
 * them. */
bool gsi_hcl_call(struct gsi_document *document, const char *name, const struct gsi_node *arguments,
                  struct gsi_node *result);

#endif
