#include "base/base64.h"

#include <endian.h>
#include <openssl/evp.h>

json_t *gsi_base64_save(const void *bytes, size_t size)
{
    unsigned char *text = gsi_alloc(size / 3 + 2, 4);
    EVP_EncodeBlock(text, bytes, (int)size);
    return gsi_json_take_text((char *)text);
}

void *gsi_base64_decode(struct gsi_span text, size_t *size)
{
    unsigned char *bytes = gsi_alloc(text.size, 1);
    int decoded = text.data ? EVP_DecodeBlock(bytes, (const unsigned char *)text.data, (int)text.size) : -1;
    *size = (size_t)GSI_MAX(decoded, 0);
    if (decoded < 0) {
        free(bytes);
        return NULL;
    }
    if (decoded > 0) /* OpenSSL counts each character of padding as a byte */
        *size -= (size_t)(text.data[text.size - 1] == '=') + (text.data[text.size - 2] == '=');
    return bytes;
}

void *gsi_base64_load(const json_t *saved, size_t *size)
{
    return gsi_base64_decode((struct gsi_span){json_string_value(saved), json_string_length(saved)}, size);
}

json_t *gsi_u64_base64_save(const uint64_t *words, size_t count)
{
    uint64_t *ordered = gsi_alloc(count, sizeof *ordered);
    for (size_t i = 0; i < count; i++)
        ordered[i] = htole64(words[i]);
    json_t *saved = gsi_base64_save(ordered, count * sizeof *ordered);
    free(ordered);
    return saved;
}

uint64_t *gsi_u64_base64_load(const json_t *saved, size_t *count)
{
    uint64_t *words = gsi_base64_load(saved, count);
    *count /= sizeof *words;
    for (size_t i = 0; words && i < *count; i++)
        words[i] = le64toh(words[i]);
    return words;
}
