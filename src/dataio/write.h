/* One change to one item, on its way to a table. */
#ifndef GSI_DATAIO_WRITE_H
#define GSI_DATAIO_WRITE_H

#include <stdint.h>

#include "base/buf.h"

enum gsi_write_kind {
    GSI_WRITE_PUT,     /* `json` is the item */
    GSI_WRITE_DELETE,  /* `json` is the key */
    GSI_WRITE_PUT_NEW, /* `json` is the item, put only if its key is free */
    GSI_WRITE_UPDATE,  /* `json` is UpdateItem's members but TableName, without braces around them */
};

struct gsi_write {
    struct gsi_span json;
    uint32_t units;
    enum gsi_write_kind kind;
};

enum gsi_write_result {
    GSI_WRITTEN,
    GSI_WRITE_CONDITION_FAILED,
    GSI_WRITE_REJECTED, /* the table cannot take this item */
    GSI_WRITE_REFUSED,  /* no capacity for it now; to be offered again */
};

struct gsi_write_outcome {
    enum gsi_write_result result;
    bool doubtful;      /* an attempt got no answer, and may still land */
    const char *reason; /* for GSI_WRITE_REJECTED; it quotes no value */
};

#endif
