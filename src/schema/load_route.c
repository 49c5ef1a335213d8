#include "schema/load_route.h"

#include <strings.h>

#include "base/buf.h"

#define S3_SCHEME "s3://"

/* An object's key has at most 1,024 bytes, and an export adds about 90 to the prefix. */
enum { MIN_BUCKET = 3, MAX_BUCKET = 255, MAX_PREFIX = 900 };

const char *gsi_load_name(enum gsi_load_kind kind)
{
    static const char *const names[GSI_LOAD_COUNT] = {"direct", "provisioned", "s3"};
    return names[kind];
}

static bool parse_location(struct gsi_load_route *load, const char *text, struct gsi_error *error)
{
    size_t bucket = strcspn(text, "/");
    if (bucket < MIN_BUCKET || bucket > MAX_BUCKET || strspn(text, GSI_LETTERS GSI_DIGITS ".-_") < bucket)
        return gsi_fail(error, GSI_E_USAGE,
                        "expected a bucket's name after s3://, as in s3://exports/orders");
    const char *prefix = text + bucket + strspn(text + bucket, "/");
    size_t length = strlen(prefix);
    while (length && prefix[length - 1] == '/')
        length--;
    if (length > MAX_PREFIX)
        return gsi_fail(error, GSI_E_USAGE, "the prefix is longer than %d bytes", MAX_PREFIX);
    /* They would be wildcards and variables in the policy of plan --iam-policy. */
    if (strpbrk(prefix, "*?$"))
        return gsi_fail(error, GSI_E_USAGE, "the prefix may not hold *, ? or $");
    load->kind = GSI_LOAD_S3;
    load->bucket = gsi_format("%.*s", (int)bucket, text);
    load->prefix = gsi_format("%.*s", (int)length, prefix);
    return true;
}

bool gsi_load_route_parse(struct gsi_load_route *load, const char *text, struct gsi_error *error)
{
    if (strncasecmp(text, S3_SCHEME, strlen(S3_SCHEME)) == 0)
        return parse_location(load, text + strlen(S3_SCHEME), error);
    for (enum gsi_load_kind kind = GSI_LOAD_DIRECT; kind < GSI_LOAD_S3; kind++) {
        if (strcasecmp(text, gsi_load_name(kind)) == 0) {
            load->kind = kind;
            return true;
        }
    }
    return gsi_fail(error, GSI_E_USAGE, "expected direct, provisioned or s3://BUCKET/PREFIX");
}

char *gsi_load_route_spelling(const struct gsi_load_route *load)
{
    if (load->kind != GSI_LOAD_S3)
        return gsi_strdup(gsi_load_name(load->kind));
    return gsi_format(S3_SCHEME "%s%s%s", load->bucket, *load->prefix ? "/" : "", load->prefix);
}

struct gsi_load_route gsi_load_route_copy(const struct gsi_load_route *load)
{
    return (struct gsi_load_route){load->kind, load->defers_indexes, gsi_strdup(load->bucket),
                                   gsi_strdup(load->prefix)};
}

void gsi_load_route_free(struct gsi_load_route *load)
{
    free(load->bucket);
    free(load->prefix);
    *load = (struct gsi_load_route){0};
}
