#include "net/url.h"

bool gsi_http_is_word(const char *text)
{
    while (*text > ' ' && *text <= '~')
        text++;
    return !*text;
}

void gsi_buf_add_escaped(struct gsi_buf *buf, const char *text, const char *kept)
{
    for (; *text; text++) {
        if (strchr(GSI_LETTERS GSI_DIGITS "-._~", *text) || strchr(kept, *text))
            gsi_buf_add(buf, text, 1);
        else
            gsi_buf_printf(buf, "%%%02X", (unsigned char)*text);
    }
}
