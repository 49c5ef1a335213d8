/* Reading a whole file or pipe into memory, up to a limit. */
#ifndef GSI_BASE_TEXT_FILE_H
#define GSI_BASE_TEXT_FILE_H

#include "base/buf.h"
#include "base/job.h"

/* Fills the empty `text` from `path`, or from standard input if that is NULL, without any UTF-8 byte order
 * mark and with a NUL after it. Returns 0 or an errno value, which is EFBIG past `limit` bytes.
 *
 * Within a `job` it waits for a pipe until the job is abandoned. With NULL it waits for two seconds. */
int gsi_text_file_read(const char *path, size_t limit, const struct gsi_job *job, struct gsi_buf *text);

#endif
