#include "compare/verifier.h"

#include "item/hash.h"

enum {
    /* A shorter comparison starts over, which keeps its proof fresh. */
    SAVE_EVERY_MS = 10000,
    SAVED_LIFE_S = 24 * 3600,
    VOUCH_MS = 10000, /* for a follower to get to an item, and for its checkpoint to show that */
};

/* What is done with the differences. A checkpoint that has passed any serves only the same purpose. */
enum { REPAIRS = 1, REREADS_ALL = 2, COUNTS_MISSING = 4, COUNTS_EXTRA = 8, LEAVES_TO_FOLLOWER = 16 };

struct gsi_verifier {
    struct gsi_verifier_spec spec;
    struct gsi_task *task;
    struct gsi_verification result;
    /* An unsure entry of the target is mostly judged through the source's as well. These count only if none
     * of those differs. */
    struct gsi_problem_list seen_from_target;
    struct gsi_compare *compare; /* NULL once complete */
    struct gsi_key_recheck *recheck;
    bool had_suspects;
    uint64_t missing_keys; /* as totals.source_keys */

    const struct gsi_entry *batch; /* NULL between batches */
    size_t batch_count;
    size_t taken;
    struct gsi_idmap by_keys; /* the number of each suspect in the batch */
    struct gsi_key_set moved; /* source items that belong under another new key than a suspect's */
    /* Source items of which the target's scan met a copy under an old key. The source's scan met them under
     * the new one, so they are counted there. */
    struct gsi_idmap left_behind;
    uint64_t batch_ms;
    struct gsi_key_set followed; /* changed since the scan, by `followed_s`; the follower has to vouch */
    double followed_s;
    uint64_t followed_ms;
    bool is_unvouched; /* it has not, so they are read a last time */
    bool unsettled;    /* differences have been passed on */
    bool settling;

    json_t *resumed_from; /* or NULL */
    json_t *position;     /* the last checkpoint of this run, or NULL */
    uint64_t save_at_ms;
    double first_units; /* that the source had given when this run's comparison began */
};

static struct gsi_problem_list *list_for(struct gsi_verifier *verifier, enum gsi_difference difference)
{
    return difference == GSI_EXTRA       ? &verifier->result.extra
           : difference == GSI_DIFFERENT ? &verifier->result.different
                                         : &verifier->result.missing;
}

static void pass_on(struct gsi_verifier *verifier, const struct gsi_key_difference *found)
{
    verifier->unsettled = true;
    if (verifier->spec.on_difference)
        verifier->spec.on_difference(verifier->spec.user, found);
}

/* Deals with a suspect without reading it again, if that can be done. */
static bool judge_unread(struct gsi_verifier *verifier, const struct gsi_entry *entry)
{
    const struct gsi_verifier_spec *spec = &verifier->spec;
    enum gsi_difference difference = entry->standing == GSI_DIFFERS ? GSI_DIFFERENT
                                     : entry->expected              ? GSI_MISSING
                                                                    : GSI_EXTRA;
    struct gsi_problem_list *list = list_for(verifier, difference);
    if (entry->standing == GSI_UNSURE)
        return false;
    if (entry->standing == GSI_ALONE && entry->expiry_s <= gsi_client_time(spec->route->source->client))
        return true;
    bool only_counted =
        difference == GSI_MISSING ? spec->count_missing : difference == GSI_EXTRA && spec->count_extra;
    if (!only_counted && (spec->rereads_all || list->count < GSI_RECHECKS_PER_KIND))
        return false;
    gsi_problem_list_add_unnamed(list, only_counted ? NULL : verifier->task->spool,
                                 gsi_item_keys_name(&entry->keys), NULL);
    verifier->missing_keys += difference == GSI_MISSING ? entry->id.low : 0;
    if (!only_counted)
        pass_on(verifier, &(struct gsi_key_difference){difference, &entry->keys});
    else if (difference == GSI_MISSING && spec->on_counted_missing)
        spec->on_counted_missing(spec->user, entry->id);
    return true;
}

static bool take(void *user, struct gsi_item_keys *keys)
{
    struct gsi_verifier *verifier = user;
    while (!verifier->spec.has_room || verifier->spec.has_room(verifier->spec.user)) {
        if (gsi_key_set_take(&verifier->moved, keys))
            return true;
        if (verifier->taken == verifier->batch_count)
            break;
        size_t number = verifier->taken++;
        *keys = verifier->batch[number].keys;
        if (gsi_idmap_find(&verifier->by_keys, gsi_item_keys_id(keys)) == number &&
            !judge_unread(verifier, &verifier->batch[number]))
            return true;
    }
    return false;
}

static bool is_version(const struct gsi_digest *digest, bool existed, uint64_t digest_low)
{
    return digest ? existed && digest->low == digest_low : !existed;
}

/* Whether the target has reached what the scan saw in the source. */
static bool has_caught_up(const struct gsi_entry *entry, const struct gsi_key_difference *found)
{
    return (entry->expected || entry->standing != GSI_UNSURE) &&
           is_version(found->held, entry->expected, entry->digest.low);
}

/* An item that the target has lost shows nothing, since it may have expired there. */
static bool has_changed(const struct gsi_entry *entry, const struct gsi_key_difference *found, bool was_held)
{
    bool is_sure = entry->standing != GSI_UNSURE;
    return ((is_sure || entry->expected) &&
            !is_version(found->wanted ? &found->wanted->digest : NULL, entry->expected, entry->digest.low)) ||
           ((is_sure || !entry->expected) && found->held &&
            !is_version(found->held, was_held, entry->expected ? entry->twin_digest : entry->digest.low));
}

static bool leave_to_follower(struct gsi_verifier *verifier, const struct gsi_entry *entry,
                              const struct gsi_key_difference *found)
{
    const struct gsi_verifier_spec *spec = &verifier->spec;
    bool was_held = !entry->expected || entry->standing != GSI_ALONE;
    if (!spec->follower_lag_ms || spec->mode != GSI_COMPARE_CONTENT || (!was_held && found->held_has_expired))
        return false;
    if (has_caught_up(entry, found))
        return true;
    if (!spec->followed_until_s || verifier->is_unvouched || !has_changed(entry, found, was_held))
        return false;
    gsi_key_set_add(&verifier->followed, found->keys);
    verifier->followed_s = gsi_client_time(spec->route->source->client);
    verifier->followed_ms = gsi_task_now_ms(verifier->task);
    return true;
}

static void on_difference(void *user, const struct gsi_key_difference *found)
{
    struct gsi_verifier *verifier = user;
    const struct gsi_verifier_spec *spec = &verifier->spec;
    size_t number = gsi_idmap_find(&verifier->by_keys, gsi_item_keys_id(found->keys));
    const struct gsi_entry *entry = number == GSI_NO_ID ? NULL : &verifier->batch[number];
    struct gsi_problem_list *list = list_for(verifier, found->difference);
    if (entry && !entry->expected && found->difference == GSI_EXTRA)
        gsi_idmap_add(&verifier->left_behind, found->keys->source.id, 0);
    if (entry && leave_to_follower(verifier, entry, found))
        return;
    if (entry && entry->standing == GSI_UNSURE && !entry->expected && found->difference == GSI_DIFFERENT)
        list = &verifier->seen_from_target;
    if (entry || gsi_idmap_find(&verifier->left_behind, found->keys->source.id) == GSI_NO_ID)
        gsi_problem_list_add(list, verifier->task->spool, gsi_item_keys_name(found->keys), found->objection);
    verifier->missing_keys += found->difference == GSI_MISSING ? found->keys->target.id.low : 0;
    if (found->difference != GSI_MISSING || !spec->count_missing)
        pass_on(verifier, found);
    else if (spec->on_counted_missing)
        spec->on_counted_missing(spec->user, found->keys->target.id);
}

static void on_moved(void *user, const struct gsi_item_keys *keys)
{
    struct gsi_verifier *verifier = user;
    if (gsi_idmap_find(&verifier->by_keys, gsi_item_keys_id(keys)) == GSI_NO_ID)
        gsi_key_set_add(&verifier->moved, keys);
}

static void on_signed(void *user, const struct gsi_item_keys *keys)
{
    struct gsi_verifier *verifier = user;
    gsi_problem_list_add(&verifier->result.signed_items, verifier->task->spool, gsi_item_keys_name(keys),
                         GSI_SIGNED_OBJECTION);
}

static void end_batch(struct gsi_verifier *verifier)
{
    verifier->batch = NULL;
    verifier->batch_count = verifier->taken = 0;
    gsi_idmap_free(&verifier->by_keys);
    gsi_idmap_free(&verifier->left_behind);
    gsi_key_set_free(&verifier->moved);
    gsi_key_set_free(&verifier->followed);
    verifier->is_unvouched = false;
}

static void stop_rechecking(struct gsi_verifier *verifier)
{
    gsi_key_recheck_free(verifier->recheck);
    verifier->recheck = NULL;
    end_batch(verifier);
}

static void forget_findings(struct gsi_verifier *verifier)
{
    stop_rechecking(verifier);
    verifier->had_suspects = false;
    verifier->missing_keys = 0;
    gsi_json_replace(&verifier->resumed_from, NULL);
    gsi_problem_list_free(&verifier->result.missing);
    gsi_problem_list_free(&verifier->result.extra);
    gsi_problem_list_free(&verifier->result.different);
    gsi_problem_list_free(&verifier->result.signed_items);
    gsi_problem_list_free(&verifier->seen_from_target);
}

static void on_restart(void *user)
{
    struct gsi_verifier *verifier = user;
    forget_findings(verifier);
    if (verifier->spec.unwritten)
        gsi_unwritten_free(verifier->spec.unwritten);
    gsi_json_replace(&verifier->position, NULL);
    if (verifier->spec.saved)
        gsi_json_replace(verifier->spec.saved, NULL);
    if (verifier->spec.on_restart)
        verifier->spec.on_restart(verifier->spec.user);
}

static int purpose_of(const struct gsi_verifier_spec *spec)
{
    return (spec->unwritten ? REPAIRS : 0) | (spec->rereads_all ? REREADS_ALL : 0) |
           (spec->count_missing ? COUNTS_MISSING : 0) | (spec->count_extra ? COUNTS_EXTRA : 0) |
           (spec->follower_lag_ms ? LEAVES_TO_FOLLOWER : 0);
}

bool gsi_verifier_only_reported(const json_t *saved)
{
    return json_object_get(saved, "purpose") && !gsi_json_integer(saved, "purpose");
}

bool gsi_verifier_was_repairing(const json_t *saved)
{
    return (gsi_json_integer(saved, "purpose") & REPAIRS) != 0;
}

static bool save_findings(void *user, json_t *saved)
{
    const struct gsi_verifier *verifier = user;
    const struct gsi_verification *result = &verifier->result;
    json_object_set_new(saved, "purpose", json_integer(purpose_of(&verifier->spec)));
    if (result->signed_items.count)
        json_object_set_new(saved, "signed", gsi_problem_list_save(&result->signed_items));
    if (verifier->had_suspects)
        json_object_set_new(saved, "found",
                            json_pack("{s:o,s:o,s:o,s:o}", "missing", gsi_problem_list_save(&result->missing),
                                      "extra", gsi_problem_list_save(&result->extra), "different",
                                      gsi_problem_list_save(&result->different), "seen_from_target",
                                      gsi_problem_list_save(&verifier->seen_from_target)));
    return !verifier->spec.holds_differences || !verifier->spec.holds_differences(verifier->spec.user);
}

static void add_findings(struct gsi_verifier *verifier, const json_t *saved)
{
    verifier->had_suspects |= json_object_get(saved, "found") != NULL;
    gsi_problem_list_merge(&verifier->result.missing, gsi_json_at(saved, "found.missing"));
    gsi_problem_list_merge(&verifier->result.extra, gsi_json_at(saved, "found.extra"));
    gsi_problem_list_merge(&verifier->result.different, gsi_json_at(saved, "found.different"));
    gsi_problem_list_merge(&verifier->result.signed_items, json_object_get(saved, "signed"));
    gsi_problem_list_merge(&verifier->seen_from_target, gsi_json_at(saved, "found.seen_from_target"));
}

static struct gsi_compare_spec compare_spec_of(struct gsi_verifier *verifier)
{
    const struct gsi_verifier_spec *spec = &verifier->spec;
    return (struct gsi_compare_spec){.route = spec->route,
                                     .mode = spec->mode,
                                     .tries_target_only = spec->tries_target_only,
                                     .pauses_are_covered = spec->pauses_are_covered,
                                     .on_restart = on_restart,
                                     .on_signed = on_signed,
                                     .share = spec->share,
                                     .adds_shares = spec->adds_shares,
                                     .saves = spec->saved != NULL,
                                     .writes = spec->unwritten != NULL,
                                     .save_findings = save_findings,
                                     .user = verifier};
}

static bool accepts(struct gsi_verifier *verifier, const json_t *saved)
{
    struct gsi_compare_spec spec = compare_spec_of(verifier);
    /* An audit decides whether items may be destroyed, so it looks at all that others have passed. */
    bool has_purpose =
        json_object_get(saved, "found") || json_object_get(saved, "unwritten") || verifier->spec.rereads_all;
    return gsi_compare_accepts(&spec, saved) &&
           (!has_purpose || gsi_json_integer(saved, "purpose") == purpose_of(&verifier->spec));
}

static bool has_expired(const json_t *saved, double now_s)
{
    return now_s - GSI_MAX(gsi_json_number(saved, "began_at"), gsi_json_number(saved, "saved_at")) >
           SAVED_LIFE_S;
}

struct gsi_verifier *gsi_verifier_new(const struct gsi_verifier_spec *spec)
{
    struct gsi_verifier *verifier = gsi_alloc(1, sizeof *verifier);
    const struct gsi_paced_table *source = spec->route->source;
    *verifier = (struct gsi_verifier){.spec = *spec,
                                      .task = source->task,
                                      .result.mode = spec->mode,
                                      .save_at_ms = gsi_task_now_ms(source->task) + SAVE_EVERY_MS,
                                      .first_units = source->reads.used};
    json_t *saved = spec->saved && !spec->adds_shares ? *spec->saved : NULL;
    if (accepts(verifier, saved) && !has_expired(saved, gsi_client_time(source->client))) {
        verifier->resumed_from = json_incref(saved);
        add_findings(verifier, saved);
        if (spec->unwritten) {
            gsi_problem_list_merge(&spec->unwritten->rejected, gsi_json_at(saved, "unwritten.rejected"));
            gsi_problem_list_merge(&spec->unwritten->collisions, gsi_json_at(saved, "unwritten.collisions"));
        }
    }
    struct gsi_compare_spec compare_spec = compare_spec_of(verifier);
    compare_spec.resume = verifier->resumed_from;
    verifier->compare = gsi_compare_new(&compare_spec);
    verifier->position = json_incref(verifier->resumed_from);
    return verifier;
}

bool gsi_verifier_add_share(struct gsi_verifier *verifier, const json_t *saved)
{
    if (!accepts(verifier, saved))
        return false;
    gsi_compare_add_share(verifier->compare, saved);
    add_findings(verifier, saved);
    return true;
}

void gsi_verifier_free(struct gsi_verifier *verifier)
{
    if (!verifier)
        return;
    forget_findings(verifier);
    gsi_compare_free(verifier->compare);
    json_decref(verifier->position);
    free(verifier);
}

/* Where both tables' entries of one item are in the batch, the source's stands for them. */
static void begin_batch(struct gsi_verifier *verifier)
{
    verifier->had_suspects = true;
    verifier->batch_ms = gsi_task_now_ms(verifier->task);
    for (int expected = 1; expected >= 0; expected--)
        for (size_t i = 0; i < verifier->batch_count; i++)
            if (verifier->batch[i].expected == expected)
                gsi_idmap_add(&verifier->by_keys, gsi_item_keys_id(&verifier->batch[i].keys), i);
    if (!verifier->recheck)
        verifier->recheck = gsi_key_recheck_new(
            &(struct gsi_key_recheck_spec){.route = verifier->spec.route,
                                           .keys_only = verifier->result.mode == GSI_COMPARE_KEYS,
                                           .mind_expiry = true,
                                           .take = take,
                                           .on_difference = on_difference,
                                           .on_moved = on_moved,
                                           .user = verifier});
}

static bool settle(struct gsi_verifier *verifier)
{
    verifier->settling = verifier->unsettled =
        verifier->spec.settle && !verifier->spec.settle(verifier->spec.user);
    return !verifier->settling;
}

/* An item that has changed is in good hands only if the follower has come past that, and has met no other
 * writer. */
static bool await_follower(struct gsi_verifier *verifier)
{
    const struct gsi_verifier_spec *spec = &verifier->spec;
    if (gsi_key_set_all_taken(&verifier->followed) ||
        spec->followed_until_s(spec->user) >= verifier->followed_s)
        return true;
    if (gsi_task_reached(verifier->task, verifier->followed_ms + VOUCH_MS)) {
        for (struct gsi_item_keys keys; gsi_key_set_take(&verifier->followed, &keys);)
            gsi_key_set_add(&verifier->moved, &keys);
        verifier->is_unvouched = true;
        gsi_task_wake(verifier->task);
    }
    return false;
}

static void judge_batch(struct gsi_verifier *verifier)
{
    const struct gsi_verifier_spec *spec = &verifier->spec;
    struct gsi_sieve *sieve = gsi_compare_sieve(verifier->compare);
    if (!verifier->batch) {
        /* A restart may have interrupted a settle. That one must end first, since it would not cover this
         * batch. */
        if (verifier->settling && !settle(verifier))
            return;
        verifier->batch = gsi_sieve_batch(sieve, &verifier->batch_count);
        if (!verifier->batch)
            return;
        begin_batch(verifier);
    }
    bool has_verdict = gsi_verification_differences(&verifier->result) >= GSI_RECHECKS_PER_KIND;
    if (!has_verdict && !gsi_task_reached(verifier->task, verifier->batch_ms + spec->follower_lag_ms))
        return;
    if (!gsi_key_recheck_step(verifier->recheck) || verifier->taken < verifier->batch_count ||
        !gsi_key_set_all_taken(&verifier->moved) || !await_follower(verifier))
        return;
    if (verifier->unsettled && !settle(verifier))
        return;
    end_batch(verifier);
    gsi_sieve_settle(sieve);
}

static void finish(struct gsi_verifier *verifier)
{
    struct gsi_verification *result = &verifier->result;
    if (verifier->spec.share.count) {
        gsi_verifier_checkpoint(verifier, true);
    } else if (result->mode == GSI_COMPARE_COUNT) {
        uint64_t common = GSI_MIN(result->totals.source_items, result->totals.target_items);
        result->missing.count = result->totals.source_items - common;
        result->extra.count = result->totals.target_items - common;
    }
    if (!result->different.count)
        GSI_SWAP(result->different, verifier->seen_from_target);
    stop_rechecking(verifier);
    gsi_compare_free(verifier->compare);
    verifier->compare = NULL;
}

bool gsi_verifier_step(struct gsi_verifier *verifier)
{
    if (!verifier->compare)
        return true;
    /* The search of the uneven buckets would find some of those differences a second time. */
    if (verifier->spec.adds_shares && gsi_verification_differences(&verifier->result) &&
        gsi_sieve_has_leftovers(gsi_compare_sieve(verifier->compare)))
        gsi_compare_restart(verifier->compare, "only some shares could tell their differences");
    verifier->spec.adds_shares = false;

    /* The suspects go first, or the scans would leave them no capacity. */
    judge_batch(verifier);
    bool complete = gsi_compare_step(verifier->compare);
    verifier->result.totals = gsi_compare_totals(verifier->compare);
    if (complete)
        finish(verifier);
    return complete;
}

const struct gsi_verification *gsi_verifier_result(const struct gsi_verifier *verifier)
{
    return &verifier->result;
}

bool gsi_verifier_was_resumed(const struct gsi_verifier *verifier)
{
    return verifier->resumed_from != NULL;
}

bool gsi_verifier_shared_keys(const struct gsi_verifier *verifier, uint64_t *sum)
{
    if (!verifier || verifier->resumed_from || verifier->result.mode == GSI_COMPARE_COUNT)
        return false;
    *sum = verifier->result.totals.source_keys - verifier->missing_keys;
    return true;
}

/* Only a whole comparison would find these items again. */
static json_t *with_unwritten(const json_t *position, const struct gsi_unwritten *items)
{
    json_t *saved = json_copy((json_t *)position);
    if (saved && items && gsi_unwritten_count(items))
        json_object_update_new(saved, json_pack("{s:i,s:{s:o,s:o}}", "purpose", REPAIRS, "unwritten",
                                                "rejected", gsi_problem_list_save(&items->rejected),
                                                "collisions", gsi_problem_list_save(&items->collisions)));
    return saved;
}

bool gsi_verifier_checkpoint(struct gsi_verifier *verifier, bool at_once)
{
    const struct gsi_verifier_spec *spec = &verifier->spec;
    uint64_t now_ms = gsi_task_now_ms(verifier->task);
    if (!spec->saved || !verifier->compare || spec->adds_shares)
        return true;
    if (now_ms >= verifier->save_at_ms || at_once) {
        verifier->save_at_ms = now_ms + SAVE_EVERY_MS;
        gsi_json_replace(&verifier->position, gsi_sieve_checkpoint(gsi_compare_sieve(verifier->compare)));
    }
    if (verifier->position)
        gsi_json_replace(spec->saved, with_unwritten(verifier->position, spec->unwritten));
    return !at_once || spec->route->source->reads.used == verifier->first_units ||
           !gsi_sieve_checkpoints_equal(verifier->position, verifier->resumed_from);
}

void gsi_verifier_progress(const struct gsi_verifier *verifier, struct gsi_progress *progress)
{
    if (verifier && verifier->compare) {
        progress->items = verifier->result.totals.items_read;
        progress->total_items = verifier->result.totals.table_items;
        progress->pass = gsi_sieve_pass(gsi_compare_sieve(verifier->compare));
    }
}
