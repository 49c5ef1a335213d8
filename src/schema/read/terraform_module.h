/* A Terraform module: what the files of one folder declare. */
#ifndef GSI_SCHEMA_READ_TERRAFORM_MODULE_H
#define GSI_SCHEMA_READ_TERRAFORM_MODULE_H

#include "schema/read/terraform.h"
#include "schema/syntax/hcl_expression.h"

enum gsi_terraform_kind {
    GSI_TERRAFORM_VARIABLES,
    GSI_TERRAFORM_LOCALS,
    GSI_TERRAFORM_CALLS, /* of other modules */
    GSI_TERRAFORM_TABLES,
    GSI_TERRAFORM_INDEXES,
    GSI_TERRAFORM_POLICIES,
    GSI_TERRAFORM_KINDS
};

/* Nothing in it has been worked out. */
struct gsi_terraform_module {
    struct gsi_children declared[GSI_TERRAFORM_KINDS]; /* by label, with overrides applied */
    struct gsi_children inputs;                        /* the values that count from .tfvars files */
    struct gsi_children unreadable;                    /* an unknown value for each such file */
    /* Signs that variables get other values in a deploy. Each is named by a clause that says so, and has the
     * text of its file, or none if any variable may be meant. */
    struct gsi_children other_inputs;
};

/* Fills the zeroed `module` from the path in the options: a folder, or a file whose content is `top`, with
 * its neighbours if its name is one that Terraform reads. */
void gsi_terraform_module_load(struct gsi_reading *reading, const struct gsi_node *top,
                               struct gsi_terraform_module *module);
/* The same for the module in `folder`, as another module calls it: without variable files. */
void gsi_terraform_module_load_called(struct gsi_document *document, const char *folder,
                                      struct gsi_terraform_module *module);
void gsi_terraform_module_free(struct gsi_terraform_module *module);

/* The clause for a sign that a deploy gives this variable another value, or NULL. */
const char *gsi_terraform_other_input(struct gsi_document *document,
                                      const struct gsi_terraform_module *module, struct gsi_place place,
                                      const char *variable);

/* Whether a module block seems to make a table or an index. `looked_at` is an object
 * that keeps what was found in each folder. */
bool gsi_terraform_call_makes_table(const struct gsi_job *job, const struct gsi_node *call,
                                    json_t *looked_at);

/* The value of var.NAME, by Terraform's precedence with --param for -var. */
struct gsi_node gsi_terraform_variable(struct gsi_reading *reading, const struct gsi_terraform_module *module,
                                       struct gsi_place place, const char *name);

/* Whether a module block's `source` is terraform-aws-modules/dynamodb-table. */
bool gsi_terraform_is_table_module(const struct gsi_node *source);

/* The arguments of the table resource that this module makes of its `inputs`, which have been worked out. */
struct gsi_node gsi_terraform_table_of_call(struct gsi_document *document, const struct gsi_node *inputs);

#endif
