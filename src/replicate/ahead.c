#include "replicate/ahead.h"

#include "base/base64.h"

enum {
    MOST_KEYS = 1024,
    SLACK_S = 1 + GSI_CLOCK_PRECISION_S, /* between a record's time, which is cut to the second, and ours */
};

static uint64_t *keys_of(const struct gsi_ahead *ahead)
{
    return (uint64_t *)(void *)ahead->put.data;
}

static size_t count_of(const struct gsi_ahead *ahead)
{
    return ahead->put.size / sizeof(uint64_t);
}

/* count_of() if the key is not there. */
static size_t find(const struct gsi_ahead *ahead, struct gsi_digest key_id)
{
    size_t at = 0;
    while (at < count_of(ahead) && keys_of(ahead)[at] != key_id.low)
        at++;
    return at;
}

static void drop(struct gsi_ahead *ahead, size_t at, size_t count)
{
    memmove(keys_of(ahead) + at, keys_of(ahead) + at + count,
            (count_of(ahead) - at - count) * sizeof(uint64_t));
    ahead->put.size -= count * sizeof(uint64_t);
}

static bool is_before(const struct gsi_change *change, int64_t at_s)
{
    return change->written_s + SLACK_S <= (double)at_s;
}

/* A record of what was put by now may be stamped a slack later, and is covered a slack after that. */
void gsi_ahead_add_unlisted(struct gsi_ahead *ahead, const struct gsi_client *source)
{
    if (gsi_client_service(source)->stamps_records_truly)
        ahead->unlisted_s = (int64_t)gsi_client_time(source) + SLACK_S + SLACK_S;
}

/* The oldest keys make room, since their records are the likeliest to have been applied. */
void gsi_ahead_add(struct gsi_ahead *ahead, struct gsi_digest key_id, const struct gsi_client *source)
{
    gsi_ahead_forget(ahead, key_id);
    if (count_of(ahead) >= MOST_KEYS) {
        drop(ahead, 0, MOST_KEYS / 8);
        gsi_ahead_add_unlisted(ahead, source);
    }
    gsi_buf_add(&ahead->put, &key_id.low, sizeof key_id.low);
}

void gsi_ahead_forget_all(struct gsi_ahead *ahead)
{
    gsi_buf_free(&ahead->put);
}

void gsi_ahead_forget(struct gsi_ahead *ahead, struct gsi_digest key_id)
{
    size_t at = find(ahead, key_id);
    if (at < count_of(ahead))
        drop(ahead, at, 1);
}

void gsi_ahead_note_repaired(struct gsi_ahead *ahead)
{
    ahead->complete_s = GSI_MAX(ahead->complete_s, ahead->repair_s);
}

double gsi_ahead_awaited_s(const struct gsi_ahead *ahead)
{
    return ahead->unlisted_s > ahead->complete_s ? (double)(ahead->unlisted_s + GSI_CLOCK_PRECISION_S) : 0;
}

void gsi_ahead_note_applied(struct gsi_ahead *ahead, double through_s)
{
    int64_t covered_s = GSI_MIN(ahead->unlisted_s, (int64_t)through_s - GSI_CLOCK_PRECISION_S);
    ahead->complete_s = GSI_MAX(ahead->complete_s, covered_s);
}

bool gsi_ahead_covers(const struct gsi_ahead *ahead, const struct gsi_change *change,
                      struct gsi_digest key_id)
{
    return is_before(change, ahead->complete_s) || find(ahead, key_id) < count_of(ahead);
}

bool gsi_ahead_may_undo(const struct gsi_ahead *ahead, const struct gsi_change *change)
{
    return is_before(change, GSI_MAX(ahead->repair_s, ahead->complete_s));
}

json_t *gsi_ahead_save(const struct gsi_ahead *ahead)
{
    if (!ahead->repair_s && !ahead->unlisted_s && !ahead->put.size)
        return NULL;
    return json_pack("{s:I,s:I,s:I,s:o}", "repair_at", (json_int_t)ahead->repair_s, "complete_at",
                     (json_int_t)ahead->complete_s, "unlisted_at", (json_int_t)ahead->unlisted_s, "put",
                     gsi_u64_base64_save(keys_of(ahead), count_of(ahead)));
}

struct gsi_ahead gsi_ahead_load(const json_t *saved)
{
    struct gsi_ahead ahead = {gsi_json_integer(saved, "repair_at"), gsi_json_integer(saved, "complete_at"),
                              gsi_json_integer(saved, "unlisted_at")};
    size_t count = 0;
    uint64_t *keys = gsi_u64_base64_load(json_object_get(saved, "put"), &count);
    if (keys)
        gsi_buf_add(&ahead.put, keys, GSI_MIN(count, MOST_KEYS) * sizeof *keys);
    free(keys);
    return ahead;
}

void gsi_ahead_free(struct gsi_ahead *ahead)
{
    gsi_buf_free(&ahead->put);
    *ahead = (struct gsi_ahead){0};
}
