/* A conditional change to some attributes of one item. It is kept as text until it is sent, because only then
 * is it known whether it goes as an UpdateItem or as a statement in a batch:
 *
 *   [KEY,{"name":[AS_READ],"other":[AS_READ,NEW],"nested":[AS_READ,PARTS]}]
 *
 * Values are in wire format, and null is an absent attribute. The change applies only if the item exists and
 * every attribute that it names is still as it was read.
 *
 * PARTS is [[STEP,...,VALUE],...], where a step is a member's name or an element's number. The change depends
 * on nothing else in that map or list, so a statement, which cannot be trusted to compare those, tests these.
 */
#ifndef GSI_ITEM_UPDATE_H
#define GSI_ITEM_UPDATE_H

#include "item/key.h"
#include "item/signature.h"

enum { GSI_UPDATE_MAX_ATTRIBUTES = 100 }; /* keeps UpdateItem's expressions within their 4 KB */

/* An empty value is an absent attribute. */
struct gsi_update_attribute {
    struct gsi_span name; /* as inside a JSON string */
    struct gsi_span as_read;
    bool changes;
    struct gsi_span new_value;
    struct gsi_span parts; /* only if it does not change */
};

struct gsi_update {
    struct gsi_span key;
    size_t count;
    struct gsi_update_attribute attributes[GSI_UPDATE_MAX_ATTRIBUTES + GSI_SIGNATURES];
};

/* Append the text, in this order. At least one attribute must change. */
void gsi_update_begin(struct gsi_buf *out, const struct gsi_key *key, const struct gsi_item *item);
void gsi_update_add(struct gsi_buf *out, const struct gsi_update_attribute *attribute);
void gsi_update_end(struct gsi_buf *out);

/* `update` borrows the text. */
void gsi_update_read(struct gsi_span text, struct gsi_update *update);

/* Appends UpdateItem's members but TableName, without braces around them. */
void gsi_update_add_members(const struct gsi_update *update, struct gsi_buf *out);

#endif
