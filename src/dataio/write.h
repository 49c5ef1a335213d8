/* One change to one item, on its way to a table. */
#ifndef GSI_DATAIO_WRITE_H
#define GSI_DATAIO_WRITE_H

#include <stdint.h>

#include "base/buf.h"

enum gsi_write_kind {
    GSI_WRITE_PUT,       /* `json` is the item */
    GSI_WRITE_DELETE,    /* `json` is the key */
    GSI_WRITE_PUT_NEW,   /* `json` is the item, put only if its key is free */
    GSI_WRITE_UPDATE,    /* `json` is the text of an update (item/update.h) */
    GSI_WRITE_PUT_IF,    /* `json` is PutItem's members but TableName, without braces around them */
    GSI_WRITE_DELETE_IF, /* the same for DeleteItem */
};

struct gsi_write {
    struct gsi_span json;
    uint32_t units;
    enum gsi_write_kind kind;
    const uint32_t *layout; /* the item's (item/item.h), which spares an insert a second skim; or NULL */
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
    bool is_explained;  /* for GSI_WRITE_REFUSED: the service said whether a partition or the table is full */
};

/* The owner embeds this, and keeps it and its text in place until it is settled. */
struct gsi_write_job {
    struct gsi_write write;
    struct gsi_write_job *next; /* for whoever holds the job */
    bool doubtful;              /* the writer's own */
};

/* First in, first out. It starts zeroed. */
struct gsi_write_queue {
    struct gsi_write_job *first;
    struct gsi_write_job *last;
};

static inline void gsi_write_queue_push(struct gsi_write_queue *queue, struct gsi_write_job *job)
{
    job->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
}

static inline struct gsi_write_job *gsi_write_queue_pop(struct gsi_write_queue *queue)
{
    struct gsi_write_job *job = queue->first;
    if (job)
        queue->first = job->next;
    return job;
}

#endif
