/* Reading a whole file or pipe into memory, up to a limit, and finding files to read. */
#ifndef GSI_BASE_TEXT_FILE_H
#define GSI_BASE_TEXT_FILE_H

#include "base/buf.h"
#include "base/job.h"

/* Fills the empty `text` from `path`, or from standard input if that is NULL, without any UTF-8 byte order
 * mark and with a NUL after it. Returns 0 or an errno value, which is EFBIG past `limit` bytes.
 *
 * Within a `job` it waits for a pipe until the job is abandoned. With NULL it waits for two seconds. */
int gsi_text_file_read(const char *path, size_t limit, const struct gsi_job *job, struct gsi_buf *text);

enum gsi_path_kind { GSI_PATH_ABSENT, GSI_PATH_FILE, GSI_PATH_FOLDER, GSI_PATH_OTHER };

/* Follows links. A path that cannot be examined counts as GSI_PATH_OTHER. */
enum gsi_path_kind gsi_path_kind(const char *path);

/* Appends the names in a folder to `names`, in byte order and each with a NUL after it. Those that start with
 * a dot are left out. Returns 0 or an errno value. */
int gsi_folder_list(const char *path, struct gsi_buf *names);

#endif
