#include "base/u64_base64.h"

#include <endian.h>
#include <openssl/evp.h>

json_t *gsi_u64_base64_save(const uint64_t *words, size_t count)
{
    uint64_t *ordered = gsi_alloc(count, sizeof *ordered);
    for (size_t i = 0; i < count; i++)
        ordered[i] = htole64(words[i]);
    size_t size = count * sizeof *ordered;
    unsigned char *text = gsi_alloc(size / 3 + 2, 4);
    EVP_EncodeBlock(text, (const unsigned char *)ordered, (int)size);
    json_t *saved = json_string((const char *)text);
    free(text);
    free(ordered);
    return saved;
}

uint64_t *gsi_u64_base64_load(const json_t *saved, size_t *count)
{
    *count = 0;
    if (!json_is_string(saved))
        return NULL;
    size_t length = json_string_length(saved);
    uint64_t *words = gsi_alloc(length / sizeof *words + 1, sizeof *words);
    /* Padding decodes to at most two more bytes, which make no word. */
    int size =
        EVP_DecodeBlock((unsigned char *)words, (const unsigned char *)json_string_value(saved), (int)length);
    if (size < 0) {
        free(words);
        return NULL;
    }
    *count = (size_t)size / sizeof *words;
    for (size_t i = 0; i < *count; i++)
        words[i] = le64toh(words[i]);
    return words;
}
