/* What the data plane's replies have in common. */
#ifndef GSI_DATAIO_REPLY_H
#define GSI_DATAIO_REPLY_H

#include "aws/client.h"
#include "item/reader.h"

/* Reads the value of ConsumedCapacity, an object or an array of them, and returns the units. */
double gsi_reply_units(struct gsi_reader *reader);

/* Whether the reply was read to its end without a fault. If not, fails the task. */
bool gsi_reply_finish(struct gsi_reader *reader, struct gsi_task *task, enum gsi_op op);

#endif
