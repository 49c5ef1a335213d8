/* Each suspect is read from the table. Nearly always the application has changed it since the scan, which
 * clears it. Otherwise the index is queried for it, and if the two still disagree it waits for the next
 * round. Rounds go on while the index is catching up. */
#include "compare/index_suspects.h"

#include "compare/index_query.h"
#include "dataio/lookup.h"

enum {
    GROUP_SUSPECTS = 32,
    FIRST_DELAY_MS = 250,
    LONGEST_DELAY_MS = 4000,
    /* The last round comes once no suspect has been cleared for STALLED_MS, or at MAX_ROUNDS. */
    STALLED_MS = 7500,
    MAX_ROUNDS = 24,
    PATIENCES_PER_TIME_LIMIT = 4,
};

struct suspect {
    const struct gsi_entry *entry; /* NULL once judged in this round */
    bool asked;
    struct gsi_index_query query;
};

struct gsi_index_suspects {
    const struct gsi_counted_indexes *indexes;
    struct gsi_task *task;
    uint64_t time_limit_ms;

    /* Those before `kept` wait for the next round, and those from `taken` on are still to come in this one.
     */
    const struct gsi_entry **open;
    size_t kept, taken, count;
    unsigned rounds; /* that have ended */
    uint64_t began_ms;
    uint64_t round_begins_ms;
    uint64_t cleared_ms;
    bool last_round;

    struct suspect group[GROUP_SUSPECTS];
    size_t group_size;
    struct gsi_lookup lookup;
};

struct gsi_index_suspects *gsi_index_suspects_new(const struct gsi_counted_indexes *indexes,
                                                  const struct gsi_entry *batch, size_t count,
                                                  uint64_t time_limit_ms)
{
    struct gsi_index_suspects *suspects = gsi_alloc(1, sizeof *suspects);
    suspects->indexes = indexes;
    suspects->task = indexes->paced->task;
    suspects->time_limit_ms = time_limit_ms;
    suspects->lookup = gsi_lookup_of(indexes->paced, indexes->skimmer, &indexes->table_key);
    suspects->began_ms = suspects->cleared_ms = gsi_task_now_ms(suspects->task);
    suspects->open = gsi_alloc(count, sizeof(const struct gsi_entry *));
    for (size_t i = 0; i < count; i++) {
        struct gsi_index_totals *totals = &indexes->totals[batch[i].position];
        struct gsi_problem_list *list = batch[i].expected ? &totals->missing : &totals->extra;
        /* Once the verdict is settled, more rounds would only cost. */
        suspects->last_round |= list->count >= GSI_RECHECKS_PER_KIND;
        if (list->count >= GSI_RECHECKS_PER_KIND && batch[i].standing == GSI_ALONE)
            gsi_problem_list_add_unnamed(list, suspects->task->spool, batch[i].keys.source.json, NULL);
        else if (!totals->unreadable)
            suspects->open[suspects->count++] = &batch[i];
    }
    return suspects;
}

void gsi_index_suspects_free(struct gsi_index_suspects *suspects)
{
    if (!suspects)
        return;
    for (size_t i = 0; i < GROUP_SUSPECTS; i++)
        gsi_index_query_free(&suspects->group[i].query);
    gsi_lookup_free(&suspects->lookup);
    free(suspects->open);
    free(suspects);
}

static void conclude(struct gsi_index_suspects *suspects, struct suspect *suspect, bool cleared)
{
    const struct gsi_entry *entry = suspect->entry;
    struct gsi_index_totals *totals = &suspects->indexes->totals[entry->position];
    suspect->entry = NULL;
    if (cleared)
        suspects->cleared_ms = gsi_task_now_ms(suspects->task);
    else if (suspects->last_round)
        gsi_problem_list_add(entry->expected ? &totals->missing : &totals->extra, suspects->task->spool,
                             entry->keys.source.json, NULL);
    else
        suspects->open[suspects->kept++] = entry;
}

/* Whether the item has joined or left the index since the scan, or now has another key in it. */
static bool has_changed(const struct gsi_index_suspects *suspects, const struct gsi_entry *entry)
{
    const struct gsi_key *key = &suspects->indexes->keys[entry->position];
    struct gsi_item item;
    if (!gsi_lookup_item(&suspects->lookup, &entry->keys.source, &item) ||
        gsi_key_check(key, &item, NULL) != GSI_KEY_VALID)
        return entry->expected;
    return !entry->expected || !gsi_digest_equal(gsi_key_id(key, &item), entry->keys.target.id);
}

static void step_suspect(struct gsi_index_suspects *suspects, struct suspect *suspect)
{
    const struct gsi_counted_indexes *indexes = suspects->indexes;
    const struct gsi_entry *entry = suspect->entry;
    if (!suspect->asked && has_changed(suspects, entry)) {
        conclude(suspects, suspect, true);
        return;
    }
    if (!suspect->asked)
        gsi_index_query_begin(&suspect->query,
                              &(struct gsi_index_question){
                                  indexes->paced, indexes->list->at[entry->position].name, indexes->skimmer,
                                  &indexes->table_key, &indexes->keys[entry->position], &entry->keys});
    suspect->asked = true;
    if (gsi_index_query_step(&suspect->query))
        conclude(suspects, suspect, suspect->query.indexed == entry->expected);
}

static void fill_group(struct gsi_index_suspects *suspects)
{
    double most = GSI_CLAMP(gsi_pacer_portion(&suspects->indexes->paced->reads), 1, GROUP_SUSPECTS);
    while (suspects->group_size < (size_t)most && suspects->taken < suspects->count) {
        struct suspect *suspect = &suspects->group[suspects->group_size++];
        suspect->entry = suspects->open[suspects->taken++];
        suspect->asked = false;
        gsi_lookup_add(&suspects->lookup, &suspect->entry->keys.source);
    }
}

static bool step_group(struct gsi_index_suspects *suspects)
{
    bool judged = gsi_lookup_step(&suspects->lookup, 0);
    for (size_t i = 0, count = judged ? suspects->group_size : 0; i < count; i++) {
        if (suspects->group[i].entry)
            step_suspect(suspects, &suspects->group[i]);
        judged = judged && !suspects->group[i].entry;
    }
    return judged;
}

/* A time limit shortens the patience, or a short run would never reach its verdict. */
static void end_round(struct gsi_index_suspects *suspects)
{
    uint64_t delay_ms = GSI_MIN((uint64_t)FIRST_DELAY_MS << suspects->rounds, LONGEST_DELAY_MS);
    uint64_t begins_ms = suspects->round_begins_ms = gsi_task_now_ms(suspects->task) + delay_ms;
    uint64_t patience_ms = suspects->time_limit_ms / PATIENCES_PER_TIME_LIMIT;
    suspects->last_round = ++suspects->rounds == MAX_ROUNDS - 1 ||
                           begins_ms - suspects->cleared_ms > STALLED_MS ||
                           (patience_ms && begins_ms - suspects->began_ms > patience_ms);
    suspects->count = suspects->kept;
    suspects->kept = suspects->taken = 0;
}

bool gsi_index_suspects_step(struct gsi_index_suspects *suspects)
{
    gsi_paced_table_tend(suspects->indexes->paced);
    while (step_group(suspects)) {
        suspects->group_size = 0;
        gsi_lookup_clear(&suspects->lookup);
        if (suspects->taken == suspects->count && !suspects->kept)
            return true;
        if (suspects->taken == suspects->count)
            end_round(suspects);
        if (!gsi_task_reached(suspects->task, suspects->round_begins_ms))
            return false;
        fill_group(suspects);
    }
    return false;
}
