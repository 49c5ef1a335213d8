/* A table as DynamoDB describes it, or as it is meant to be. */
#ifndef GSI_SCHEMA_TABLE_H
#define GSI_SCHEMA_TABLE_H

#include "base/error.h"
#include "base/json.h"
#include "item/key.h"

/* Units a second; 0 where there is none. */
struct gsi_units {
    int64_t read;
    int64_t write;
};

struct gsi_throughput {
    struct gsi_units provisioned;
    struct gsi_units cap; /* OnDemandThroughput */
    struct gsi_units warm;
};

enum gsi_projection { GSI_PROJECT_ALL, GSI_PROJECT_KEYS_ONLY, GSI_PROJECT_INCLUDE };

struct gsi_index {
    char name[GSI_NAME_BYTES];
    bool local;
    struct gsi_key_schema key;
    enum gsi_projection projection;
    json_t *included; /* an array of attribute names, for GSI_PROJECT_INCLUDE */
    struct gsi_throughput throughput;
    struct gsi_units file_table_units; /* the table's capacity in the file that gave this index its own */

    char status[32]; /* empty unless described */
    bool backfilling;
};

struct gsi_index_list {
    struct gsi_index *at;
    size_t count;
};

enum { GSI_LABEL_BYTES = GSI_NAME_BYTES + 128 };

struct gsi_table {
    char name[GSI_NAME_BYTES];
    struct gsi_key_schema key;
    struct gsi_index_list indexes; /* global and local */
    bool on_demand;
    bool in_other_account; /* than the caller's, so that `name` alone means another table */
    struct gsi_throughput throughput;
    int64_t item_count; /* up to six hours old, like size_bytes: for estimates only */
    int64_t size_bytes;
    json_t *description;         /* DescribeTable's Table, for all the rest; NULL for a table from a file */
    char label[GSI_LABEL_BYTES]; /* for messages: the name, and its place if the run works in two */
};

/* Takes a new reference to `description`. NULL with `error` set if it does not describe a table. A key
 * attribute that it does not define, as moto's may not after an UpdateTable, has GSI_TYPE_NONE. */
struct gsi_table *gsi_table_from_description(json_t *description, struct gsi_error *error);
struct gsi_table *gsi_table_copy(const struct gsi_table *table);
void gsi_table_free(struct gsi_table *table);

/* A label is such as "orders (eu-west-1)", or the name alone if `place` is empty. */
void gsi_label_make(char label[GSI_LABEL_BYTES], const char *name, const char *place);
void gsi_table_set_place(struct gsi_table *table, const char *place);

/* Empty unless the table was described. */
const char *gsi_table_arn(const struct gsi_table *table);

/* What a request has to call the table: its name, or its ARN if it is in another account. */
const char *gsi_table_address(const struct gsi_table *table);

/* The table itself or one of its GSIs: each has capacity of its own. Zeroed, it is before the first. */
struct gsi_table_part {
    const char *index; /* NULL for the table */
    struct gsi_throughput *throughput;
    size_t next;
};

bool gsi_table_next_part(const struct gsi_table *table, struct gsi_table_part *part);

/* The type in a description's AttributeDefinitions, or GSI_TYPE_NONE. */
enum gsi_type gsi_description_type(const json_t *description, const char *attribute);

/* Whether an array of strings, which may be NULL, holds this one. */
bool gsi_names_have(const json_t *names, const char *name);

/* NULL if there is none. */
struct gsi_index *gsi_index_find(const struct gsi_index_list *list, const char *name);
/* Appends a copy and returns it. */
struct gsi_index *gsi_index_add(struct gsi_index_list *list, const struct gsi_index *index);
void gsi_index_list_free(struct gsi_index_list *list);

bool gsi_key_schema_has(const struct gsi_key_schema *key, const char *attribute);
/* GSI_TYPE_NONE if the attribute is not in the key, or its type is open. */
enum gsi_type gsi_key_schema_type(const struct gsi_key_schema *key, const char *attribute);

/* The same attributes in the same roles and order. A type or a name that either leaves open matches any. */
bool gsi_key_schema_match(const struct gsi_key_schema *a, const struct gsi_key_schema *b);

/* The type that a part of `key`, or of any key in `indexes`, gives the attribute; else GSI_TYPE_NONE. */
enum gsi_type gsi_attribute_type(const struct gsi_key_schema *key, const struct gsi_index_list *indexes,
                                 const char *attribute);

/* Append "customer:S,created:N" and "GSI customer:S,created:N, projecting all", spelt as in flags. */
void gsi_key_schema_text(const struct gsi_key_schema *key, struct gsi_buf *out);
void gsi_index_text(const struct gsi_index *index, struct gsi_buf *out);

/* The same kind and projection, and keys that match. Capacity and the order of included attributes do not
 * count. */
bool gsi_index_equal(const struct gsi_index *a, const struct gsi_index *b);

/* The same key, and indexes that are equal. If not, appends the first difference to any `why`. */
bool gsi_table_same_shape(const struct gsi_table *a, const struct gsi_table *b, struct gsi_buf *why);

/* Appends what tells this table from any other, and from a later one of the same name. */
void gsi_table_identity(const struct gsi_table *table, struct gsi_buf *out);
bool gsi_table_is_same(const struct gsi_table *a, const struct gsi_table *b);

/* The ARN and the view type of the stream that is on now, or NULL. */
const char *gsi_table_stream_arn(const struct gsi_table *table);
const char *gsi_table_stream_view(const struct gsi_table *table);

/* `view` may be NULL. */
static inline bool gsi_view_has_old_images(const char *view)
{
    return view && strstr(view, "OLD_IMAGE");
}

static inline bool gsi_view_has_new_images(const char *view)
{
    return view && strstr(view, "NEW_");
}

#endif
