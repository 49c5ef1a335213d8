/* Shorthands over Jansson. A path is member names joined by dots; any missing step gives the empty value. */
#ifndef GSI_BASE_JSON_H
#define GSI_BASE_JSON_H

#include <jansson.h>
#include <stdint.h>

#include "base/buf.h"

/* Borrowed, or NULL. */
json_t *gsi_json_at(const json_t *root, const char *path);
/* Borrowed; "" where there is no string. */
const char *gsi_json_text(const json_t *root, const char *path);
/* 0 where there is no number. */
double gsi_json_number(const json_t *root, const char *path);
int64_t gsi_json_integer(const json_t *root, const char *path);
bool gsi_json_flag(const json_t *root, const char *path);
bool gsi_json_is(const json_t *root, const char *path, const char *text);

/* The member of that name, made an empty object or array if it is missing. Borrowed. */
json_t *gsi_json_object_in(json_t *object, const char *name);
json_t *gsi_json_array_in(json_t *object, const char *name);

/* Releases `*slot`, and puts `value` there, taking the reference. Either may be NULL. */
static inline void gsi_json_replace(json_t **slot, json_t *value)
{
    json_decref(*slot);
    *slot = value;
}

/* A new string, in which bytes that are not UTF-8 have become '?'. Never NULL. The first frees `text`. */
json_t *gsi_json_take_text(char *text);
#define gsi_json_format(...) gsi_json_take_text(gsi_format(__VA_ARGS__))

/* A new string such as "2027-01-02T08:00:00Z". */
json_t *gsi_json_time(int64_t epoch_s);

/* The same time, for a message. */
struct gsi_time_text {
    char text[32];
};

struct gsi_time_text gsi_time_text(int64_t epoch_s);

/* A new value, or NULL if the text is not JSON. Strings may hold NUL. */
json_t *gsi_json_parse(struct gsi_span text);

/* Appends compact JSON. */
void gsi_buf_add_json(struct gsi_buf *buf, const json_t *value);

/* Appends UTF-8 text as a JSON string, quotes included. */
void gsi_buf_add_quoted(struct gsi_buf *buf, struct gsi_span text);

#endif
