#include "net/url.h"

bool gsi_http_is_word(const char *text)
{
    while (*text > ' ' && *text <= '~')
        text++;
    return !*text;
}

void gsi_buf_add_escaped(struct gsi_buf *buf, const char *text, const char *kept)
{
    static const char unreserved[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~";
    for (; *text; text++) {
        if (strchr(unreserved, *text) || strchr(kept, *text))
            gsi_buf_add(buf, text, 1);
        else
            gsi_buf_printf(buf, "%%%02X", (unsigned char)*text);
    }
}
