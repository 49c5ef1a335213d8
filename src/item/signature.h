/* Tells the items that the DynamoDB Encryption Client or the Database Encryption SDK has signed. Another
 * attribute, key or table name can make such an item fail to verify. */
#ifndef GSI_ITEM_SIGNATURE_H
#define GSI_ITEM_SIGNATURE_H

#include "item/item.h"

/* The first attributes hold the signature itself, one for each library. The others describe it. */
enum { GSI_SIGNATURES = 2, GSI_SIGNATURE_ATTRIBUTES = 4 };

static const char *const gsi_signature_attributes[GSI_SIGNATURE_ATTRIBUTES] = {
    "*amzn-ddb-map-sig*", "aws_dbe_foot", "*amzn-ddb-map-desc*", "aws_dbe_head"};

struct gsi_signature {
    size_t slots[GSI_SIGNATURE_ATTRIBUTES];
};

static inline struct gsi_signature gsi_signature_watch(struct gsi_skimmer *skimmer)
{
    struct gsi_signature signature;
    for (size_t i = 0; i < GSI_SIGNATURE_ATTRIBUTES; i++)
        signature.slots[i] = gsi_skimmer_watch(skimmer, gsi_signature_attributes[i]);
    return signature;
}

static inline bool gsi_item_is_signed(const struct gsi_signature *signature, const struct gsi_item *item)
{
    bool is_signed = false;
    for (size_t i = 0; i < GSI_SIGNATURE_ATTRIBUTES; i++)
        is_signed |= item->values[signature->slots[i]].type != GSI_TYPE_NONE;
    return is_signed;
}

#endif
