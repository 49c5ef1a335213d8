/* How a rebuild fills its new table: --load and --defer-indexes. */
#ifndef GSI_SCHEMA_LOAD_ROUTE_H
#define GSI_SCHEMA_LOAD_ROUTE_H

#include "base/error.h"

enum gsi_load_kind { GSI_LOAD_DIRECT, GSI_LOAD_PROVISIONED, GSI_LOAD_S3, GSI_LOAD_COUNT };

/* Zeroed, it is the default: scan and write, into a table that has its indexes. */
struct gsi_load_route {
    enum gsi_load_kind kind;
    bool defers_indexes;
    char *bucket; /* for GSI_LOAD_S3 */
    char *prefix; /* likewise; it may be empty, and has no slash at either end */
};

static inline bool gsi_load_route_is_default(const struct gsi_load_route *load)
{
    return load->kind == GSI_LOAD_DIRECT && !load->defers_indexes;
}

/* "direct", "provisioned" or "s3". */
const char *gsi_load_name(enum gsi_load_kind kind);

/* Takes the value of --load, or fails with GSI_E_USAGE. */
bool gsi_load_route_parse(struct gsi_load_route *load, const char *text, struct gsi_error *error);

/* A new string that gsi_load_route_parse takes. */
char *gsi_load_route_spelling(const struct gsi_load_route *load);

struct gsi_load_route gsi_load_route_copy(const struct gsi_load_route *load);
/* Leaves it zeroed. */
void gsi_load_route_free(struct gsi_load_route *load);

#endif
