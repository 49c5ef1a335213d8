/* 64-bit words in saved state, as one base64 string that reads the same on every machine. */
#ifndef GSI_BASE_U64_BASE64_H
#define GSI_BASE_U64_BASE64_H

#include "base/json.h"

/* A new string. */
json_t *gsi_u64_base64_save(const uint64_t *words, size_t count);

/* A new array and its count; NULL if `saved` is not such a string. */
uint64_t *gsi_u64_base64_load(const json_t *saved, size_t *count);

#endif
