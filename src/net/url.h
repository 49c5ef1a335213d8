/* Text that goes into a URL or a header. */
#ifndef GSI_NET_URL_H
#define GSI_NET_URL_H

#include "base/buf.h"

/* Whether `text` is all visible ASCII, and so cannot break out of a header or a URL. */
bool gsi_http_is_word(const char *text);

/* Appends `text`, with everything but unreserved characters and those in `kept` percent-encoded. */
void gsi_buf_add_escaped(struct gsi_buf *buf, const char *text, const char *kept);

#endif
