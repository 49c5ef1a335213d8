/* SplitMix64. The library has a sequence of its own, so that its use of it moves no choice of the world's. */
#include "core/dice.h"

#include "base/random.h"

static const uint64_t GOLDEN_RATIO = 0x9e3779b97f4a7c15;
static uint64_t world, library;

uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

void dice_seed(uint64_t seed)
{
    world = mix(seed + GOLDEN_RATIO);
    library = mix(world);
}

uint64_t gsi_random(void)
{
    return mix(library += GOLDEN_RATIO);
}

uint64_t roll_bits(void)
{
    return mix(world += GOLDEN_RATIO);
}

int64_t roll(int64_t low, int64_t high)
{
    return high <= low ? low : low + (int64_t)(roll_bits() % (uint64_t)(high - low + 1));
}

int64_t roll_scale(int64_t low, int64_t high)
{
    int doublings = 0;
    while (low << (doublings + 1) < high)
        doublings++;
    int64_t from = low << roll(0, doublings);
    return roll(from, GSI_MIN(2 * from, high));
}

size_t roll_weighted(const int *weights, size_t count)
{
    int64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += weights[i];
    size_t chosen = 0;
    for (int64_t left = roll(1, total); chosen + 1 < count && left > weights[chosen]; chosen++)
        left -= weights[chosen];
    return chosen;
}

bool chance(int percent)
{
    return roll(0, 99) < percent;
}
