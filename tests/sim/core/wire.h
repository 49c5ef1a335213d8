/* Reads JSON where it lies. Building a tree for each request would take most of a seed's time.
 * A path is member names joined by dots; a missing step gives the empty value. */
#ifndef SIM_CORE_WIRE_H
#define SIM_CORE_WIRE_H

#include <stdint.h>

#include "core/arena.h"
#include "item/reader.h"

struct gsi_span wire_at(struct gsi_span json, const char *path);

/* A string without its quotes, still escaped; "" for anything else. */
const char *wire_string(struct gsi_span value);
const char *wire_text(struct gsi_span json, const char *path);

int64_t wire_integer(struct gsi_span json, const char *path);
bool wire_flag(struct gsi_span json, const char *path);

/* For a string whose content is code or JSON. */
const char *wire_unescaped(struct gsi_span json, const char *path);

/* for (struct walk walk = walk_of(object_or_array); walk_next(&walk);) */
struct walk {
    struct gsi_reader reader;
    bool in_object;
    struct gsi_span name, value;
};

struct walk walk_of(struct gsi_span json);
bool walk_next(struct walk *walk);

/* Adds a comma, unless `out` ends where an object or array has just begun. */
void wire_comma(struct gsi_buf *out);

/* The same text with each ' as ", which makes JSON in C readable. */
const char *requote(const char *text);

#endif
