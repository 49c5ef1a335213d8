#include "state/envelope.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

enum { VERSION = 2, CHECKSUM_SIZE = 17 };

static const char format_name[] = "add-gsi-state";

static uint64_t mix(uint64_t seed, uint64_t value)
{
    XXH64_canonical_t bytes; /* the same on every machine */
    XXH64_canonicalFromHash(&bytes, value);
    return XXH3_64bits_withSeed(&bytes, sizeof bytes, seed);
}

/* Formatters respell 2.0 as 2, so a whole number has one digest however it was parsed. */
static uint64_t digest_real(double real)
{
    if (real >= -0x1p63 && real < 0x1p63 && real == (double)(int64_t)real)
        return mix(JSON_INTEGER, (uint64_t)(int64_t)real);
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return mix(JSON_REAL, bits);
}

static uint64_t digest(json_t *value)
{
    uint64_t sum = 0;
    const char *name;
    size_t index;
    json_t *member;
    switch (json_typeof(value)) {
    case JSON_OBJECT:
        json_object_foreach (value, name, member)
            sum += XXH3_64bits_withSeed(name, strlen(name), digest(member));
        break;
    case JSON_ARRAY:
        json_array_foreach (value, index, member)
            sum = mix(sum, digest(member));
        break;
    case JSON_STRING:
        sum = XXH3_64bits(json_string_value(value), json_string_length(value));
        break;
    case JSON_INTEGER:
        sum = (uint64_t)json_integer_value(value);
        break;
    case JSON_REAL:
        return digest_real(json_real_value(value));
    default:
        break;
    }
    return mix(json_typeof(value), sum);
}

static const char *checksum(json_t *records, char text[CHECKSUM_SIZE])
{
    (void)snprintf(text, CHECKSUM_SIZE, "%016" PRIx64, digest(records));
    return text;
}

void gsi_envelope_seal(struct gsi_buf *text, json_t *records)
{
    char sum[CHECKSUM_SIZE];
    /* Not gsi_buf_add_json, which rounds reals for display. */
    char *body = json_dumps(records, JSON_COMPACT);
    text->size = 0;
    if (body)
        gsi_buf_printf(text, "{\"format\":\"%s\",\"version\":%d,\"checksum\":\"%s\",\"records\":%s}\n",
                       format_name, VERSION, checksum(records, sum), body);
    free(body);
}

/* Strings may have these characters too, so the count errs on the high side. */
bool gsi_envelope_fits(struct gsi_span text)
{
    size_t values = 0;
    for (size_t i = 0; i < text.size; i++)
        values += text.data[i] == ',' || text.data[i] == '[' || text.data[i] == '{';
    return text.size <= GSI_STATE_MAX_BYTES && values <= GSI_STATE_MAX_VALUES;
}

bool gsi_envelope_fail_damaged(struct gsi_error *error, const char *what, const char *why)
{
    return gsi_fail(error, GSI_E_STATE,
                    "%s is damaged, or is not add-gsi's: %s. It was left as it is. Restore it from a backup, "
                    "remove it to start over, or name another place with --state",
                    what, why);
}

static bool check(json_t *envelope, const char *what, struct gsi_error *error)
{
    if (!envelope)
        return gsi_envelope_fail_damaged(error, what, "it is not complete JSON");
    if (!gsi_json_is(envelope, "format", format_name))
        return gsi_envelope_fail_damaged(error, what, "it lacks the mark of saved state");
    int64_t version = gsi_json_integer(envelope, "version");
    if (version > VERSION)
        return gsi_fail(error, GSI_E_STATE,
                        "%s was saved by a newer add-gsi (state version %" PRId64 "; this one reads %d). "
                        "It was left as it is. Upgrade add-gsi and run the same command",
                        what, version, VERSION);
    json_t *records = json_object_get(envelope, "records");
    if (version < 1 || !json_is_object(records))
        return gsi_envelope_fail_damaged(error, what, "its version or its records are missing");
    char sum[CHECKSUM_SIZE];
    return gsi_json_is(envelope, "checksum", checksum(records, sum)) ||
           gsi_envelope_fail_damaged(error, what, "its checksum does not match");
}

json_t *gsi_envelope_open(struct gsi_span text, const char *what, struct gsi_error *error)
{
    if (!gsi_envelope_fits(text)) {
        gsi_envelope_fail_damaged(error, what, "it has more values than saved state can");
        return NULL;
    }
    json_t *envelope = gsi_json_parse(text);
    json_t *records = check(envelope, what, error) ? json_incref(json_object_get(envelope, "records")) : NULL;
    json_decref(envelope);
    return records;
}
