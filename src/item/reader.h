/* A cursor over JSON text that builds nothing: it finds the items in a reply.
 * After a syntax error `failed` stays set and every function returns false or nothing. */
#ifndef GSI_ITEM_READER_H
#define GSI_ITEM_READER_H

#include "base/buf.h"

/* The deepest nesting in a value that is skipped. Each level of an item takes two. */
enum { GSI_READER_MAX_DEPTH = 256 };

struct gsi_reader {
    const char *at;
    const char *end;
    bool failed;
    bool first; /* no comma is due before the next member or element */
};

struct gsi_reader gsi_reader_of(struct gsi_span text);

/* for (gsi_reader_object(r); gsi_reader_member(r, &name);) { read or skip exactly one value } */
void gsi_reader_object(struct gsi_reader *reader);
/* `name` is still escaped. */
bool gsi_reader_member(struct gsi_reader *reader, struct gsi_span *name);

/* for (gsi_reader_array(r); gsi_reader_element(r);) { read or skip exactly one value } */
void gsi_reader_array(struct gsi_reader *reader);
bool gsi_reader_element(struct gsi_reader *reader);

/* Passes a null and returns true, or stays where it is. */
bool gsi_reader_null(struct gsi_reader *reader);
/* The text between the quotes, still escaped. */
struct gsi_span gsi_reader_string(struct gsi_reader *reader);
double gsi_reader_number(struct gsi_reader *reader);
/* Passes any value and returns its text. */
struct gsi_span gsi_reader_skip(struct gsi_reader *reader);

/* For text that is JSON but not what was expected. Returns false. */
bool gsi_reader_fail(struct gsi_reader *reader);

/* Whether the text was one well-formed value, read to its end. */
bool gsi_reader_finish(struct gsi_reader *reader);

#endif
