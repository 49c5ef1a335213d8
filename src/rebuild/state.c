#include "rebuild/state.h"

#include <math.h>

enum {
    NONE = 1 << GSI_STAGE_NONE,
    CREATING = 1 << GSI_STAGE_CREATING,
    COPYING = 1 << GSI_STAGE_COPYING,
    VERIFYING = 1 << GSI_STAGE_VERIFYING,
    IN_SYNC = 1 << GSI_STAGE_IN_SYNC,
    CUTTING_OVER = 1 << GSI_STAGE_CUTTING_OVER,
    DONE = 1 << GSI_STAGE_DONE,
    ABORTING = 1 << GSI_STAGE_ABORTING,
    BEFORE_CUTOVER = CREATING | COPYING | VERIFYING | IN_SYNC | ABORTING,
    STAYS = GSI_STAGE_COUNT,
    GOES_BACK, /* to stage_before() */
};

/* The legal moves: in which stages each event may happen, and where it leads. */
static const struct {
    unsigned from;
    unsigned to;
} moves[GSI_ON_COUNT] = {
    [GSI_ON_BEGUN] = {NONE, GSI_STAGE_CREATING},
    [GSI_ON_REVERT_BEGUN] = {NONE, GSI_STAGE_VERIFYING},
    [GSI_ON_TARGET_READY] = {CREATING, GSI_STAGE_COPYING},
    [GSI_ON_COPIED] = {COPYING, GSI_STAGE_VERIFYING},
    [GSI_ON_IMPORTED] = {CREATING, GSI_STAGE_VERIFYING},
    [GSI_ON_CAUGHT_UP] = {VERIFYING, GSI_STAGE_IN_SYNC},
    [GSI_ON_PROVED] = {VERIFYING | IN_SYNC, GSI_STAGE_CUTTING_OVER},
    [GSI_ON_TARGET_KEPT] = {VERIFYING | IN_SYNC, GSI_STAGE_CUTTING_OVER},
    [GSI_ON_PROOF_LAPSED] = {CUTTING_OVER, GOES_BACK},
    [GSI_ON_HANDED_OVER] = {CUTTING_OVER, GSI_STAGE_DONE},
    [GSI_ON_ABORT_BEGUN] = {BEFORE_CUTOVER, GSI_STAGE_ABORTING},
    [GSI_ON_ABORT_WITHDRAWN] = {ABORTING, GOES_BACK},
    [GSI_ON_ABORTED] = {ABORTING, GSI_STAGE_ABORTED},
    [GSI_ON_SOURCE_GAP] = {BEFORE_CUTOVER, STAYS},
    [GSI_ON_ITEMS_SKIPPED] = {BEFORE_CUTOVER, STAYS},
    [GSI_ON_TARGET_GAP] = {BEFORE_CUTOVER, STAYS},
    [GSI_ON_FOREIGN_WRITES] = {BEFORE_CUTOVER, STAYS},
    [GSI_ON_OVERWRITE] = {BEFORE_CUTOVER, STAYS},
    [GSI_ON_TARGET_CLEARED] = {BEFORE_CUTOVER, STAYS},
    [GSI_ON_COMPARED_EQUAL] = {VERIFYING | IN_SYNC, STAYS},
    [GSI_ON_COMPARED_UNEQUAL] = {VERIFYING, STAYS},
    [GSI_ON_INDEXED] = {VERIFYING, STAYS},
    [GSI_ON_IMPORT_CHECKED] = {VERIFYING, STAYS},
    [GSI_ON_PROOF_WAIVED] = {IN_SYNC | CUTTING_OVER, STAYS},
    [GSI_ON_WINDOW_SET] = {VERIFYING | IN_SYNC, STAYS},
    [GSI_ON_WINDOW_WITHDRAWN] = {BEFORE_CUTOVER, STAYS},
};

/* How far the rebuild had come before its cutover or its abort. */
static enum gsi_stage stage_before(const struct gsi_rebuild_state *state)
{
    if (state->stage == GSI_STAGE_CUTTING_OVER)
        return state->live ? GSI_STAGE_IN_SYNC : GSI_STAGE_VERIFYING;
    if (!state->target.identity || state->aborted_set_up)
        return GSI_STAGE_CREATING;
    bool copies = !state->reverts && state->load.route.kind != GSI_LOAD_S3;
    return copies && (!state->copy.rejected || state->copy.position) ? GSI_STAGE_COPYING
                                                                     : GSI_STAGE_VERIFYING;
}

bool gsi_rebuild_state_allows(const struct gsi_rebuild_state *state, enum gsi_rebuild_event event)
{
    unsigned from = moves[event].from;
    if (event == GSI_ON_ABORT_BEGUN && state->target_is_gone)
        from |= CUTTING_OVER | DONE;
    if (event == GSI_ON_PROOF_LAPSED && state->kept_target)
        return false;
    if (event == GSI_ON_TARGET_KEPT && (state->outdated || state->load.import_unchecked))
        return false;
    if ((event == GSI_ON_CAUGHT_UP || event == GSI_ON_PROVED) && state->load.indexes_pending)
        return false;
    if (event == GSI_ON_PROVED) /* only an offline rebuild has no stage in sync */
        from &= state->live ? IN_SYNC : VERIFYING;
    return (from >> state->stage & 1) != 0;
}

static void set_text(char **text, const char *value)
{
    free(*text);
    *text = gsi_strdup(value);
}

static void forget_progress(struct gsi_rebuild_state *state)
{
    if (state->stream.own)
        set_text(&state->ended_stream, state->stream.arn);
    gsi_stream_state_free(&state->stream);
    gsi_copy_progress_free(&state->copy);
    gsi_json_replace(&state->load.count, NULL);
    gsi_json_replace(&state->comparison, NULL);
    gsi_json_replace(&state->foreign_writes, NULL);
    set_text(&state->command, NULL);
    gsi_json_replace(&state->doubts, NULL);
    gsi_ahead_free(&state->ahead);
    gsi_stream_state_free(&state->watch);
    set_text(&state->closed_view, NULL);
    set_text(&state->target_ttl, NULL);
}

static void doubt_source(struct gsi_rebuild_state *state)
{
    state->has_every_change = false;
    gsi_json_replace(&state->comparison, NULL);
}

/* Someone may have deleted items too, so the stream no longer accounts for what the target lacks. */
static void doubt_target(struct gsi_rebuild_state *state)
{
    doubt_source(state);
    if (state->target_evidence == GSI_TARGET_OURS)
        state->target_evidence = GSI_TARGET_UNKNOWN;
    gsi_json_replace(&state->watch.position, NULL);
}

static void forget_proof(struct gsi_rebuild_state *state)
{
    state->compared = false;
    gsi_json_replace(&state->verification, NULL);
}

static void take_effect(struct gsi_rebuild_state *state, enum gsi_rebuild_event event, json_t *detail)
{
    switch (event) {
    case GSI_ON_BEGUN:
        state->has_every_change = true;
        break;
    case GSI_ON_REVERT_BEGUN:
        state->outdated = true;
        break;
    case GSI_ON_COPIED: /* an abort that was refused during the copy may have left a watch and a comparison */
        gsi_json_replace(&state->copy.position, NULL);
        gsi_json_replace(&state->watch.position, NULL);
        gsi_json_replace(&state->comparison, NULL);
        break;
    case GSI_ON_IMPORTED:
        state->load.import_unchecked = true;
        doubt_target(state);
        break;
    case GSI_ON_IMPORT_CHECKED:
        state->load.import_unchecked = false;
        break;
    case GSI_ON_INDEXED:
        state->load.indexes_pending = false;
        break;
    case GSI_ON_TARGET_KEPT:
        state->kept_target = true;
        forget_proof(state);
        break;
    case GSI_ON_PROOF_WAIVED:
        forget_proof(state);
        break;
    case GSI_ON_PROOF_LAPSED:
        forget_proof(state);
        doubt_target(state);
        state->differed = !state->live;
        break;
    case GSI_ON_HANDED_OVER:
        forget_progress(state);
        break;
    case GSI_ON_ABORT_BEGUN:
        if (state->stage != GSI_STAGE_ABORTING)
            state->aborted_set_up = state->stage == GSI_STAGE_CREATING;
        break;
    case GSI_ON_ABORTED:
        forget_progress(state);
        if (!state->reverts) /* the next revert needs the revision of the target's fence */
            gsi_fence_state_free(&state->fences);
        break;
    case GSI_ON_WINDOW_SET:
        if (state->target_evidence == GSI_TARGET_OURS)
            state->target_evidence = GSI_TARGET_UNKNOWN;
        gsi_json_replace(&state->comparison, NULL);
        break;
    case GSI_ON_WINDOW_WITHDRAWN:
        state->fences.window = (struct gsi_window){0};
        state->switch_pending = false;
        state->stream.closing &= !state->closed_view;
        set_text(&state->closed_view, NULL);
        doubt_target(state);
        break;
    case GSI_ON_SOURCE_GAP:
        doubt_source(state);
        gsi_ahead_forget_all(&state->ahead);
        break;
    case GSI_ON_ITEMS_SKIPPED:
        state->skipped_items = true;
        gsi_json_replace(&state->comparison, NULL);
        break;
    case GSI_ON_TARGET_GAP:
        doubt_target(state);
        break;
    case GSI_ON_FOREIGN_WRITES:
        state->target_evidence = GSI_TARGET_FOREIGN;
        gsi_json_replace(&state->foreign_writes, json_incref(detail));
        break;
    case GSI_ON_OVERWRITE:
        doubt_target(state);
        state->target_evidence = GSI_TARGET_UNKNOWN;
        gsi_json_replace(&state->foreign_writes, NULL);
        break;
    case GSI_ON_TARGET_CLEARED:
        if ((state->live || state->fences.token) && state->target_evidence == GSI_TARGET_UNKNOWN)
            state->target_evidence = GSI_TARGET_OURS;
        gsi_json_replace(&state->comparison, NULL);
        break;
    case GSI_ON_COMPARED_EQUAL:
        state->compared = state->has_every_change = true;
        state->skipped_items = state->outdated = state->load.import_unchecked = false;
        gsi_json_replace(&state->verification, json_incref(detail));
        gsi_json_replace(&state->comparison, NULL);
        break;
    case GSI_ON_COMPARED_UNEQUAL:
        state->differed = true;
        doubt_source(state);
        break;
    default:
        break;
    }
}

bool gsi_rebuild_state_apply(struct gsi_rebuild_state *state, enum gsi_rebuild_event event, json_t *detail)
{
    bool legal = gsi_rebuild_state_allows(state, event);
    if (legal)
        take_effect(state, event, detail);
    if (legal && moves[event].to != STAYS)
        state->stage = moves[event].to == GOES_BACK ? stage_before(state) : (enum gsi_stage)moves[event].to;
    json_decref(detail);
    return legal;
}

const char *gsi_stage_name(enum gsi_stage stage)
{
    static const char *const names[GSI_STAGE_COUNT] = {
        "none", "creating", "copying", "verifying", "in_sync", "cutting_over", "done", "aborting", "aborted"};
    return names[stage];
}

void gsi_rebuild_state_reset(struct gsi_rebuild_state *state)
{
    char *ended_stream = gsi_strdup(state->ended_stream);
    gsi_rebuild_state_free(state);
    state->ended_stream = ended_stream;
}

void gsi_rebuild_state_disown_late_target(struct gsi_rebuild_state *state, const struct gsi_table *target)
{
    if (target && !state->target.identity && state->creating_s &&
        gsi_json_integer(target->description, "CreationDateTime") > state->creating_s + GSI_INTENT_LIFE_S)
        state->created_target = false;
}

void gsi_rebuild_state_note_expiry(struct gsi_rebuild_state *state, int64_t at_s)
{
    if (state->stage > GSI_STAGE_CREATING) /* until then the target is empty */
        gsi_rebuild_state_apply(state, GSI_ON_SOURCE_GAP, NULL);
    state->target_expired_s = GSI_MAX(state->target_expired_s, at_s);
}

void gsi_rebuild_state_heed_ttl(struct gsi_rebuild_state *state, const char *of_source, const char *of_target,
                                int64_t now_s)
{
    bool may_have_lost = (state->target_ttl && !gsi_text_equal(state->target_ttl, of_source)) ||
                         (of_target && !gsi_text_equal(of_target, of_source));
    if (may_have_lost)
        gsi_rebuild_state_note_expiry(state, now_s);
    if (of_target != state->target_ttl && (may_have_lost || of_target))
        set_text(&state->target_ttl, of_target);
}

static int64_t created_ms(const struct gsi_table *table)
{
    return llround(gsi_json_number(table->description, "CreationDateTime") * 1000);
}

void gsi_table_tie(struct gsi_tied_table *tied, const struct gsi_table *table)
{
    struct gsi_buf identity = {0};
    gsi_table_identity(table, &identity);
    set_text(&tied->name, table->name);
    set_text(&tied->label, table->label);
    set_text(&tied->identity, gsi_buf_text(&identity));
    tied->created_ms = gsi_json_is(table->description, "TableStatus", "ACTIVE") ? created_ms(table) : 0;
    gsi_buf_free(&identity);
}

static void free_tied_table(struct gsi_tied_table *tied)
{
    free(tied->name);
    free(tied->label);
    free(tied->identity);
}

bool gsi_table_is_tied(const struct gsi_tied_table *tied, const struct gsi_table *table)
{
    if (!table || !tied->identity || (tied->created_ms && tied->created_ms != created_ms(table)))
        return false;
    struct gsi_buf identity = {0};
    gsi_table_identity(table, &identity);
    bool same = gsi_span_is(gsi_buf_span(&identity), tied->identity);
    gsi_buf_free(&identity);
    return same;
}

/* An identity is the table's ARN, a # and its id. */
struct gsi_span gsi_tied_arn(const struct gsi_tied_table *tied)
{
    return (struct gsi_span){tied->identity, strcspn(tied->identity, "#")};
}

bool gsi_table_is_namesake(const struct gsi_tied_table *tied, const struct gsi_table *table)
{
    const char *arn = table ? gsi_table_arn(table) : "";
    return *arn && tied->identity && !gsi_span_is(gsi_tied_arn(tied), arn);
}

bool gsi_stream_is_current(const struct gsi_stream_state *stream, const struct gsi_table *table)
{
    const char *arn = table ? gsi_table_stream_arn(table) : NULL;
    return arn && stream->arn && strcmp(stream->arn, arn) == 0;
}

void gsi_stream_state_free(struct gsi_stream_state *stream)
{
    free(stream->intended_view);
    free(stream->arn);
    json_decref(stream->position);
    *stream = (struct gsi_stream_state){0};
}

void gsi_fence_state_free(struct gsi_fence_state *fences)
{
    free(fences->token);
    json_decref(fences->carried);
    free(fences->source.id);
    free(fences->target.id);
    *fences = (struct gsi_fence_state){0};
}

static void free_load(struct gsi_load_state *load)
{
    gsi_load_route_free(&load->route);
    gsi_table_free(load->planned);
    gsi_transfer_state_free(&load->export);
    gsi_transfer_state_free(&load->import);
    json_decref(load->count);
    json_decref(load->left_in_bucket);
}

void gsi_rebuild_state_free(struct gsi_rebuild_state *state)
{
    forget_progress(state);
    gsi_fence_state_free(&state->fences);
    free_load(&state->load);
    free(state->ended_stream);
    free(state->fingerprint);
    free_tied_table(&state->source);
    free_tied_table(&state->target);
    json_decref(state->derivation);
    json_decref(state->added_indexes);
    json_decref(state->dropped_indexes);
    json_decref(state->move);
    json_decref(state->verification);
    json_decref(state->capacity_before);
    *state = (struct gsi_rebuild_state){0};
}
