/* Finding the AWS provider's DynamoDB resources in Terraform's files. */
#ifndef GSI_SCHEMA_READ_TERRAFORM_H
#define GSI_SCHEMA_READ_TERRAFORM_H

#include "schema/read/reading.h"

#define GSI_TERRAFORM_TABLE "aws_dynamodb_table"
#define GSI_TERRAFORM_INDEX "aws_dynamodb_global_secondary_index"
#define GSI_TERRAFORM_POLICY "aws_dynamodb_resource_policy"

/* How the reason starts, where a plan leaves a value for the provider to fill in. */
#define GSI_TERRAFORM_LATER "Terraform knows "

/* Each resource is a map of its arguments, worked out as far as they can be, and named by its address. */
struct gsi_terraform_resources {
    struct gsi_children tables;
    struct gsi_children indexes;
    struct gsi_children policies;
    struct gsi_children unseen;   /* an unknown value for each module that seems to hold a table */
    struct gsi_children unlikely; /* the same for other modules, and for files that cannot be read */
};

/* Where resources of this type go, or NULL. */
struct gsi_children *gsi_terraform_list_for(struct gsi_terraform_resources *found, const char *type);

/* Whether a file of this name is part of a module, and whether a folder has such a file. */
bool gsi_terraform_is_source_name(const char *path);
bool gsi_terraform_is_module(const char *folder);

/* Appends to an array of addresses, which is made on first use. */
static inline void gsi_terraform_list_address(json_t **addresses, const char *address)
{
    if (!*addresses)
        *addresses = json_array();
    json_array_append_new(*addresses, gsi_json_format("%s", address));
}

/* Each returns false if `top` is not in its format. */

/* A plan or a state from `terraform show -json`, or a state file. */
bool gsi_terraform_find_in_state(struct gsi_reading *reading, const struct gsi_node *top,
                                 struct gsi_terraform_resources *found);

/* A .tf or .tf.json file, with the rest of its module. A null `top` stands for a folder. */
bool gsi_terraform_find_in_source(struct gsi_reading *reading, const struct gsi_node *top,
                                  struct gsi_terraform_resources *found);

#endif
