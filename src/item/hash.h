/* What digests are made of. They are kept in saved state: any change here needs a new state version.
 *
 * Bytes are hashed with XXH3, seeded by what they are. Parts without an order are added up, which unlike
 * exclusive or keeps repeats. A sum is always mixed before it joins another, so no value can move between
 * members or levels unnoticed. This guards against accidents, not against someone who crafts items. */
#ifndef GSI_ITEM_HASH_H
#define GSI_ITEM_HASH_H

#define XXH_INLINE_ALL /* which also gives us its primes and its portable 128-bit product */
#include <xxhash.h>

#include "item/block.h"
#include "item/item.h"

/* Far apart, because XXH3 combines a seed with short input by simple arithmetic. */
#define GSI_SEED_STRING UINT64_C(0)
#define GSI_SEED_NUMBER UINT64_C(0x243F6A8885A308D3)
#define GSI_SEED_BINARY UINT64_C(0x13198A2E03707344)
#define GSI_SEED_NAME UINT64_C(0xA4093822299F31D0)

GSI_INLINE struct gsi_digest gsi_hash(struct gsi_span bytes, uint64_t seed)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.data, bytes.size, seed);
    return (struct gsi_digest){hash.low64, hash.high64};
}

GSI_INLINE struct gsi_digest gsi_hash_add(struct gsi_digest a, struct gsi_digest b)
{
    return (struct gsi_digest){a.low + b.low, a.high + b.high};
}

/* A Feistel network: it loses nothing, and every bit of the result depends on every bit of `digest`. */
GSI_INLINE struct gsi_digest gsi_hash_mix(struct gsi_digest digest)
{
    digest.high += XXH3_mul128_fold64(digest.low ^ UINT64_C(0x082EFA98EC4E6C89), XXH_PRIME64_1);
    digest.low += XXH3_mul128_fold64(digest.high ^ UINT64_C(0x452821E638D01377), XXH_PRIME64_2);
    digest.high += XXH3_mul128_fold64(digest.low ^ UINT64_C(0xBE5466CF34E90C6C), XXH_PRIME64_3);
    digest.low += XXH3_mul128_fold64(digest.high ^ UINT64_C(0xC0AC29B7C97C50DD), XXH_PRIME64_5);
    return digest;
}

/* Makes one digest of a name and its value, or of a sequence and its next part. */
GSI_INLINE struct gsi_digest gsi_hash_join(struct gsi_digest a, struct gsi_digest b)
{
    return gsi_hash_mix(gsi_hash_add(a, b));
}

/* Makes a value of this type from the digest of its content. */
GSI_INLINE struct gsi_digest gsi_hash_seal(struct gsi_digest content, enum gsi_type type)
{
    uint64_t tag = (uint64_t)type + 1;
    return gsi_hash_join(content, (struct gsi_digest){tag * XXH_PRIME64_4, tag * XXH_PRIME64_1});
}

#endif
