/* Looks at sixteen bytes at once. The compiler turns the comparisons into SSE2, NEON or plain words. */
#ifndef GSI_ITEM_BLOCK_H
#define GSI_ITEM_BLOCK_H

#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define GSI_INLINE static inline __attribute__((always_inline))
#define GSI_LIKELY(condition) __builtin_expect(!!(condition), 1)

enum { GSI_BLOCK_BYTES = 16 };

typedef unsigned char gsi_block __attribute__((vector_size(GSI_BLOCK_BYTES)));

GSI_INLINE gsi_block gsi_block_load(const char *at)
{
    gsi_block block;
    memcpy(&block, at, sizeof block);
    return block;
}

/* The place of the first byte for which a comparison held, or GSI_BLOCK_BYTES. */
GSI_INLINE size_t gsi_block_first(gsi_block hits)
{
#ifdef __SSE2__
    return (size_t)__builtin_ctz((unsigned)_mm_movemask_epi8((__m128i)hits) | 1U << GSI_BLOCK_BYTES);
#else
    uint64_t halves[2];
    memcpy(halves, &hits, sizeof halves);
    if (!(halves[0] | halves[1]))
        return GSI_BLOCK_BYTES;
    uint64_t half = halves[0] ? halves[0] : halves[1];
    int bit = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? __builtin_ctzll(half) : __builtin_clzll(half);
    return (halves[0] ? 0 : sizeof half) + (size_t)bit / 8;
#endif
}

/* A bit for each byte for which a comparison held, the first byte's lowest. */
GSI_INLINE uint64_t gsi_block_bits(gsi_block hits)
{
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)hits);
#else
    hits &= (gsi_block){1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint64_t halves[2];
    memcpy(halves, &hits, sizeof halves);
    const uint64_t sum_of_bytes = UINT64_C(0x0101010101010101);
    return halves[0] * sum_of_bytes >> 56 | halves[1] * sum_of_bytes >> 56 << 8;
#endif
}

#endif
