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
    const char *other_inputs; /* a sign that variables get other values in a deploy, as a clause; or NULL */
};

/* Fills the zeroed `module` from the path in the options: a folder, or a file whose content is `top`, with
 * its neighbours if its name is one that Terraform reads. */
void gsi_terraform_module_load(struct gsi_reading *reading, const struct gsi_node *top,
                               struct gsi_terraform_module *module);
void gsi_terraform_module_free(struct gsi_terraform_module *module);

/* The value of var.NAME, by Terraform's precedence with --param for -var. */
struct gsi_node gsi_terraform_variable(struct gsi_reading *reading, const struct gsi_terraform_module *module,
                                       struct gsi_place place, const char *name);

/* Whether a module block's `source` is terraform-aws-modules/dynamodb-table. */
bool gsi_terraform_is_table_module(const struct gsi_node *source);

/* The arguments of the table resource that this module makes of its `inputs`, which have been worked out. */
struct gsi_node gsi_terraform_table_of_call(struct gsi_document *document, const struct gsi_node *inputs);

#endif
