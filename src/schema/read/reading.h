/* One reading of a schema file, as the readers of its formats see it.
 *
 * A format's reader first offers the tables that it finds. One is then chosen, and only that one is read, so
 * that what is wrong or unknown elsewhere in the file does not matter. Failures go to the document. */
#ifndef GSI_SCHEMA_READ_READING_H
#define GSI_SCHEMA_READ_READING_H

#include "schema/file_options.h"
#include "schema/rules.h"
#include "schema/syntax/node.h"
#include "schema/wanted.h"

struct gsi_reading;

struct gsi_candidate {
    const char *id;       /* what --resource calls it, or NULL */
    struct gsi_node name; /* text, unknown or null */
    bool disabled;        /* by a condition: it is chosen only if nothing else is there */
    const char *doubt;    /* why it is not known whether a deploy makes it, or NULL */
    bool takes_name;      /* --param ID=NAME gives its name */
    bool unseen;          /* a part that may hold tables, but cannot be looked into. `name` says why */
    bool unlikely;  /* such a part, where nothing suggests a table: it gets a warning, and is no rival */
    bool elsewhere; /* in a neighbour of the file that was asked for: chosen only by its name or id */
    struct gsi_node body;
    const void *context;
    void (*read)(struct gsi_reading *reading, const struct gsi_candidate *candidate);
};

/* The types of a table's attributes: a list of maps, and the names of their two members. */
struct gsi_definitions {
    const struct gsi_node *list;
    const char *name;
    const char *type;
};

struct gsi_reading {
    struct gsi_document *document;
    const struct gsi_file_options *options;
    json_t *parameters; /* an object of the names that the file declares or asks for */
    struct gsi_candidate *candidates;
    size_t candidate_count;

    /* For the chosen table. */
    struct gsi_definitions definitions;
    bool strict; /* every member must be known */
    bool capacity_unknown;
    json_t *defaulted; /* if set, an object that gathers the template parameters whose defaults are used */
    struct gsi_table *table;
    struct gsi_wanted *wanted; /* takes the route, drops, derives and notes */
};

/* Each offers the tables in `top` and returns true, or returns false if `top` is not in its format. */
bool gsi_offer_cloudformation(struct gsi_reading *reading, const struct gsi_node *top);
bool gsi_offer_serverless(struct gsi_reading *reading, const struct gsi_node *top);
bool gsi_offer_terraform(struct gsi_reading *reading, const struct gsi_node *top);
bool gsi_offer_workbench(struct gsi_reading *reading, const struct gsi_node *top);
bool gsi_offer_api(struct gsi_reading *reading, const struct gsi_node *top);

void gsi_reading_offer(struct gsi_reading *reading, struct gsi_candidate candidate);

/* Offers a part that cannot be looked into. `why` is an unknown value that is named by its id. */
void gsi_reading_offer_unseen(struct gsi_reading *reading, struct gsi_node why, bool unlikely);

/* Has the tables offered that the path in the options leads to. False if there are none, or on failure. */
bool gsi_reading_find(struct gsi_reading *reading);

/* Marks the candidates that are `elsewhere`, once all have been offered. */
void gsi_reading_set_aside(struct gsi_reading *reading);

/* The candidate that the options mean, or NULL. */
const struct gsi_candidate *gsi_reading_choose(struct gsi_reading *reading);

/* The value that --param gives this name, or a null node. Either way the name counts as one of the file's. */
struct gsi_node gsi_reading_parameter(struct gsi_reading *reading, struct gsi_place place, const char *name);

/* The same, but without --param the value is unknown because "NAME `why`". */
struct gsi_node gsi_reading_require(struct gsi_reading *reading, struct gsi_place place, const char *name,
                                    const char *why);

/* Tells the user of something in the file that has no effect. */
void gsi_reading_note(struct gsi_reading *reading, struct gsi_place place, const char *format, ...)
    GSI_PRINTF(3, 4);

/* The text of a file that is not parsed, but only searched for a word. NULL if it cannot be read. */
const char *gsi_reading_glance(struct gsi_reading *reading, const char *path);

/* Fails the document at `place` if `fault` is set. */
void gsi_reading_fail_at(struct gsi_reading *reading, struct gsi_place place, const struct gsi_error *fault);

/* The parts of a table, under whatever names a format has for them. Each takes NULL for an absent node. */

void gsi_read_billing(struct gsi_reading *reading, const struct gsi_node *mode);

/* Zero if the value is absent, or unknown: the index then gets the table's capacity. */
int64_t gsi_read_capacity(struct gsi_reading *reading, const struct gsi_node *units);

bool gsi_read_boolean(struct gsi_reading *reading, const struct gsi_node *value);

/* Whether `role` is HASH, not RANGE. */
bool gsi_read_role(struct gsi_reading *reading, const struct gsi_node *role);

/* Adds to the key of `index`, or of the table for NULL. Without `type`, looks in the definitions. */
void gsi_read_key_part(struct gsi_reading *reading, struct gsi_index *index, const struct gsi_node *attribute,
                       const struct gsi_node *type, bool hash);

/* Starts an index of the table, after the table's own key. NULL on failure. */
struct gsi_index *gsi_read_index(struct gsi_reading *reading, const struct gsi_node *name, bool local);
void gsi_read_projection(struct gsi_reading *reading, struct gsi_index *index, const struct gsi_node *type,
                         const struct gsi_node *attributes);
void gsi_read_index_end(struct gsi_reading *reading, struct gsi_index *index, struct gsi_place place);

/* Fails if a key attribute has no definition while some definition is in no key: one of them is misspelt. */
void gsi_read_table_end(struct gsi_reading *reading);

/* For a table that is to be printed: one without capacity can be deployed only on demand. */
void gsi_read_settle_billing(struct gsi_reading *reading, struct gsi_place place);

/* The same parts under CreateTable's names, which several formats share. */
void gsi_read_api_projection(struct gsi_reading *reading, struct gsi_index *index,
                             const struct gsi_node *owner);
void gsi_read_api_throughput(struct gsi_reading *reading, const struct gsi_node *owner,
                             struct gsi_throughput *throughput);
void gsi_read_api_table(struct gsi_reading *reading, const struct gsi_node *table);

#endif
