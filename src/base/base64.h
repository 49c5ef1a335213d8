/* Base64 of bytes, and for saved state of 64-bit integers, which read the same on every machine. */
#ifndef GSI_BASE_BASE64_H
#define GSI_BASE_BASE64_H

#include "base/json.h"

/* A new string. */
json_t *gsi_base64_save(const void *bytes, size_t size);

/* Each gives new memory, or NULL for what is not base64. */
void *gsi_base64_decode(struct gsi_span text, size_t *size);
void *gsi_base64_load(const json_t *saved, size_t *size);

/* A new string. */
json_t *gsi_u64_base64_save(const uint64_t *words, size_t count);

/* A new array and its count; NULL if `saved` is not such a string. */
uint64_t *gsi_u64_base64_load(const json_t *saved, size_t *count);

#endif
