#include "replicate/write_rules.h"

#include "replicate/replication_state.h"

enum gsi_replication_mode gsi_replication_mode(const struct gsi_replication *replication)
{
    bool is_over = gsi_task_now_ms(replication->task) >= replication->trust_ends_ms;
    return replication->spec.mode == GSI_REPLICATE_ALL && is_over ? GSI_REPLICATE_EXPLAINED
                                                                  : replication->spec.mode;
}

void gsi_replication_end_trust(struct gsi_replication *replication, uint64_t at_ms)
{
    replication->trust_ends_ms = GSI_MIN(replication->trust_ends_ms, at_ms);
}

void gsi_replication_set_mode(struct gsi_replication *replication, enum gsi_replication_mode mode)
{
    replication->spec.mode = mode;
}

static bool inserts_only(void *user)
{
    const struct gsi_replication *replication = user;
    return replication->spec.mode == GSI_REPLICATE_MISSING;
}

bool gsi_replication_trusts_images(void *replication)
{
    return gsi_replication_mode(replication) == GSI_REPLICATE_ALL &&
           !((struct gsi_replication *)replication)->watch;
}

static bool has_record_for(const struct gsi_replication *replication, const struct gsi_key_difference *found)
{
    return gsi_marks_explain(&replication->taken.marks, found) ||
           gsi_marks_explain(&replication->waiting.marks, found);
}

static bool has_arrived(const struct gsi_replication *replication, const struct gsi_item_keys *keys)
{
    return has_record_for(replication, &(struct gsi_key_difference){GSI_MISSING, keys});
}

static void on_fixed(void *user, const struct gsi_item_keys *keys, const enum gsi_difference *difference)
{
    struct gsi_replication *replication = user;
    gsi_doubts_forget_kept(&replication->doubts, gsi_mark_of_version(keys, NULL));
    if (!replication->stream || !difference)
        return;
    if (*difference == GSI_EXTRA)
        gsi_ahead_forget(replication->spec.ahead, gsi_item_keys_id(keys));
    if (*difference == GSI_MISSING && !has_arrived(replication, keys))
        gsi_ahead_add(replication->spec.ahead, gsi_item_keys_id(keys), replication->client);
}

static void on_put(void *user, const struct gsi_item_keys *keys)
{
    struct gsi_replication *replication = user;
    if (!replication->reader.mapping.same_key)
        gsi_doubts_add_successor(&replication->doubts, keys);
}

/* A collision is only named. What the target holds there is judged under its own keys. */
static bool may_undo_a_write(const struct gsi_replication *replication,
                             const struct gsi_key_difference *found)
{
    const struct gsi_replication_spec *spec = &replication->spec;
    if (found->held)
        return found->difference != GSI_COLLISION;
    return spec->mode != GSI_REPLICATE_MISSING && !found->has_no_place && !found->has_expired &&
           spec->target_is_complete && spec->target_is_complete(spec->user);
}

/* Applies the mode to a difference. One that may not be corrected goes on trial, or is listed as withheld. */
static bool may_write(void *user, const struct gsi_key_difference *found)
{
    struct gsi_replication *replication = user;
    enum gsi_replication_mode mode = gsi_replication_mode(replication);
    if (mode == GSI_REPLICATE_ALL || (mode != GSI_REPLICATE_NOTHING && !may_undo_a_write(replication, found)))
        return true;
    const char *reason = found->wanted ? "changed in the source" : "deleted from the source";
    if (mode == GSI_REPLICATE_EXPLAINED) {
        if (has_record_for(replication, found) || gsi_doubts_explain(&replication->doubts, found))
            return true;
        if (gsi_trial_add(&replication->trial, found, has_arrived(replication, found->keys),
                          replication->position)) {
            replication->overflowed |= replication->trial.waiting.dropped != 0;
            return false;
        }
        reason = "no change to the source explains it";
    }
    gsi_problem_list_add(&replication->withheld, replication->task->spool, gsi_item_keys_name(found->keys),
                         reason);
    return false;
}

static void on_kept(void *user, struct gsi_digest mark)
{
    struct gsi_replication *replication = user;
    gsi_doubts_keep(&replication->doubts, mark);
}

static void on_doubt(void *user, const struct gsi_item_keys *keys, struct gsi_digest mark, bool may_displace)
{
    struct gsi_replication *replication = user;
    gsi_doubts_add(&replication->doubts, keys, mark,
                   gsi_task_now_ms(replication->task) +
                       gsi_client_service(replication->spec.route->target->client)->late_write_ms);
    if (may_displace) /* correcting that leaves the place empty */
        gsi_doubts_allow(&replication->doubts, gsi_mark_of_version(keys, NULL));
    gsi_task_wake(replication->task);
}

void gsi_replication_doubt(struct gsi_replication *replication, struct gsi_span source_item)
{
    struct gsi_mapping *mapping = &replication->reader.mapping;
    struct gsi_item item;
    if (!gsi_skim_text(mapping->skimmer, source_item, &item))
        return;
    const struct gsi_item *written = gsi_mapping_apply(mapping, &item);
    struct gsi_item_keys keys = gsi_mapping_keys(mapping, written);
    on_doubt(replication, &keys, gsi_mark_of_version(&keys, written),
             gsi_reconciler_shares_places(replication->reconciler));
}

struct gsi_reconciler *gsi_replication_new_reconciler(struct gsi_replication *replication)
{
    const struct gsi_replication_spec *spec = &replication->spec;
    return gsi_reconciler_new(&(struct gsi_reconciler_spec){spec->route, spec->unwritten, inserts_only,
                                                            gsi_replication_trusts_images, on_put, may_write,
                                                            on_fixed, on_doubt, on_kept, replication});
}
