/* The text in which documents are saved: {"format", "version", "checksum", "records": {ID: DOCUMENT}}.
 *
 * The checksum covers the records' values rather than their spelling, so an editor or a formatter does no
 * harm. These functions may run on any thread. */
#ifndef GSI_STATE_ENVELOPE_H
#define GSI_STATE_ENVELOPE_H

#include "base/error.h"
#include "base/json.h"

/* Limits of an envelope. A stream takes a value and about 150 bytes for each open shard. */
enum { GSI_STATE_MAX_MB = 32, GSI_STATE_MAX_BYTES = GSI_STATE_MAX_MB << 20, GSI_STATE_MAX_VALUES = 400000 };

/* Whether it is within those. Parsing takes memory by the value, so this comes first. */
bool gsi_envelope_fits(struct gsi_span text);

/* Replaces the content of `text`, which is left empty if JSON cannot hold the records. */
void gsi_envelope_seal(struct gsi_buf *text, json_t *records);

/* A new reference to the records, or NULL with GSI_E_STATE. `what` names the place in the message. */
json_t *gsi_envelope_open(struct gsi_span text, const char *what, struct gsi_error *error);

/* Fails with GSI_E_STATE, saying what to do about damaged state. */
bool gsi_envelope_fail_damaged(struct gsi_error *error, const char *what, const char *why);

#endif
