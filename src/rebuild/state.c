#include "rebuild/state.h"

#include "item/rules.h"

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
};

/* The legal moves: in which stages each event may happen, and where it leads. */
static const struct {
    unsigned from;
    unsigned to;
} moves[GSI_ON_COUNT] = {
    [GSI_ON_BEGUN] = {NONE | DONE, GSI_STAGE_CREATING},
    [GSI_ON_TARGET_READY] = {CREATING, GSI_STAGE_COPYING},
    [GSI_ON_COPIED] = {COPYING, GSI_STAGE_VERIFYING},
    [GSI_ON_CAUGHT_UP] = {VERIFYING, GSI_STAGE_IN_SYNC},
    [GSI_ON_PROVED] = {VERIFYING | IN_SYNC, GSI_STAGE_CUTTING_OVER},
    [GSI_ON_TARGET_KEPT] = {VERIFYING | IN_SYNC | ABORTING, GSI_STAGE_CUTTING_OVER},
    [GSI_ON_HANDED_OVER] = {CUTTING_OVER, GSI_STAGE_DONE},
    [GSI_ON_ABORT_BEGUN] = {BEFORE_CUTOVER, GSI_STAGE_ABORTING},
    [GSI_ON_ABORTED] = {ABORTING, GSI_STAGE_NONE},
    [GSI_ON_SOURCE_GAP] = {BEFORE_CUTOVER, STAYS},
    [GSI_ON_ITEMS_SKIPPED] = {BEFORE_CUTOVER, STAYS},
    [GSI_ON_WATCH_GAP] = {BEFORE_CUTOVER, STAYS},
    [GSI_ON_FOREIGN_WRITES] = {BEFORE_CUTOVER, STAYS},
    [GSI_ON_OVERWRITE] = {BEFORE_CUTOVER, STAYS},
    [GSI_ON_TARGET_CLEARED] = {BEFORE_CUTOVER, STAYS},
    [GSI_ON_COMPARED_EQUAL] = {VERIFYING | IN_SYNC, STAYS},
    [GSI_ON_COMPARED_UNEQUAL] = {VERIFYING, STAYS},
};

bool gsi_rebuild_state_allows(const struct gsi_rebuild_state *state, enum gsi_rebuild_event event)
{
    unsigned from = moves[event].from;
    if (event == GSI_ON_ABORT_BEGUN && state->target_is_gone)
        from |= CUTTING_OVER | DONE;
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
    gsi_stream_state_free(&state->stream);
    gsi_copy_progress_free(&state->copy);
    gsi_json_replace(&state->comparison, NULL);
    gsi_json_replace(&state->foreign_writes, NULL);
    set_text(&state->command, NULL);
    set_text(&state->target_digest, NULL);
}

static void take_effect(struct gsi_rebuild_state *state, enum gsi_rebuild_event event, json_t *detail)
{
    switch (event) {
    case GSI_ON_BEGUN:
        gsi_rebuild_state_free(state);
        state->has_every_change = true;
        state->target_evidence = GSI_TARGET_OURS;
        break;
    case GSI_ON_COPIED:
        gsi_json_replace(&state->copy.position, NULL);
        break;
    case GSI_ON_TARGET_KEPT:
        state->compared = false;
        gsi_json_replace(&state->verification, NULL);
        break;
    case GSI_ON_HANDED_OVER:
        forget_progress(state);
        break;
    case GSI_ON_ABORTED:
        gsi_rebuild_state_free(state);
        break;
    case GSI_ON_SOURCE_GAP:
        state->has_every_change = false;
        gsi_json_replace(&state->comparison, NULL);
        break;
    case GSI_ON_ITEMS_SKIPPED:
        state->skipped_items = true;
        gsi_json_replace(&state->comparison, NULL);
        break;
    case GSI_ON_WATCH_GAP:
        if (state->target_evidence == GSI_TARGET_OURS)
            state->target_evidence = GSI_TARGET_UNKNOWN;
        if (state->live)
            gsi_json_replace(&state->comparison, NULL);
        break;
    case GSI_ON_FOREIGN_WRITES:
        state->target_evidence = GSI_TARGET_FOREIGN;
        gsi_json_replace(&state->foreign_writes, json_incref(detail));
        break;
    case GSI_ON_OVERWRITE:
        state->target_evidence = GSI_TARGET_UNKNOWN;
        state->has_every_change = false;
        gsi_json_replace(&state->foreign_writes, NULL);
        gsi_json_replace(&state->comparison, NULL);
        gsi_json_replace(&state->watch.position, NULL);
        break;
    case GSI_ON_TARGET_CLEARED:
        state->target_evidence = GSI_TARGET_OURS;
        break;
    case GSI_ON_COMPARED_EQUAL:
        state->compared = state->has_every_change = true;
        state->skipped_items = false;
        gsi_json_replace(&state->verification, json_incref(detail));
        gsi_json_replace(&state->comparison, NULL);
        break;
    case GSI_ON_COMPARED_UNEQUAL:
        state->differed = true;
        set_text(&state->target_digest, json_string_value(detail));
        gsi_json_replace(&state->comparison, NULL);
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
        state->stage = (enum gsi_stage)moves[event].to;
    json_decref(detail);
    return legal;
}

const char *gsi_stage_name(enum gsi_stage stage)
{
    static const char *const names[GSI_STAGE_COUNT] = {"none",    "creating",     "copying", "verifying",
                                                       "in_sync", "cutting_over", "done",    "aborting"};
    return names[stage];
}

void gsi_table_tie(struct gsi_tied_table *tied, const struct gsi_table *table)
{
    struct gsi_buf identity = {0};
    gsi_table_identity(table, &identity);
    set_text(&tied->name, table->name);
    set_text(&tied->identity, gsi_buf_text(&identity));
    gsi_buf_free(&identity);
}

bool gsi_table_is_tied(const struct gsi_tied_table *tied, const struct gsi_table *table)
{
    if (!table || !tied->identity)
        return false;
    struct gsi_buf identity = {0};
    gsi_table_identity(table, &identity);
    bool same = gsi_span_is(gsi_buf_span(&identity), tied->identity);
    gsi_buf_free(&identity);
    return same;
}

void gsi_stream_state_free(struct gsi_stream_state *stream)
{
    free(stream->intended_view);
    free(stream->arn);
    json_decref(stream->position);
    *stream = (struct gsi_stream_state){0};
}

void gsi_rebuild_state_free(struct gsi_rebuild_state *state)
{
    forget_progress(state);
    gsi_stream_state_free(&state->watch);
    free(state->fingerprint);
    free(state->source.name);
    free(state->source.identity);
    free(state->target.name);
    free(state->target.identity);
    json_decref(state->derivation);
    json_decref(state->verification);
    json_decref(state->capacity_before);
    *state = (struct gsi_rebuild_state){0};
}

void gsi_rebuild_state_derive(struct gsi_rebuild_state *state, const struct gsi_derivation *derivation,
                              bool overwrite)
{
    if (!gsi_derivation_count(derivation))
        return;
    json_t *saved = state->derivation =
        json_pack("{s:[],s:[],s:b}", "rules", "where", "overwrite", overwrite);
    for (size_t i = 0; i < derivation->rule_count; i++)
        json_array_append_new(json_object_get(saved, "rules"), json_string(derivation->rules[i].text));
    for (size_t i = 0; i < derivation->condition_count; i++)
        json_array_append_new(json_object_get(saved, "where"), json_string(derivation->conditions[i].text));
}

static bool load_texts(struct gsi_derivation *derivation, const json_t *texts, struct gsi_error *error,
                       bool (*add)(struct gsi_derivation *, const char *, struct gsi_error *))
{
    for (size_t i = 0; i < json_array_size(texts); i++) {
        const char *text = json_string_value(json_array_get(texts, i));
        if (!add(derivation, text ? text : "", error))
            return gsi_error_wrap(error, "the saved state of this rebuild");
    }
    return true;
}

bool gsi_rebuild_state_route(const struct gsi_rebuild_state *state, struct gsi_route *route,
                             struct gsi_error *error)
{
    const json_t *saved = state->derivation;
    route->derivation = gsi_derivation_new();
    route->replace_derived = gsi_json_flag(saved, "overwrite");
    return load_texts(route->derivation, json_object_get(saved, "rules"), error, gsi_derivation_add_rule) &&
           load_texts(route->derivation, json_object_get(saved, "where"), error,
                      gsi_derivation_add_condition);
}

static char *text_at(const json_t *document, const char *path)
{
    return gsi_strdup(json_string_value(gsi_json_at(document, path)));
}

static json_t *value_at(const json_t *document, const char *path)
{
    return json_incref(gsi_json_at(document, path));
}

static struct gsi_tied_table load_table(const json_t *saved)
{
    return (struct gsi_tied_table){gsi_strdup(gsi_json_text(saved, "name")), text_at(saved, "identity")};
}

static struct gsi_stream_state load_stream(const json_t *saved)
{
    return (struct gsi_stream_state){text_at(saved, "intended_view"), text_at(saved, "arn"),
                                     gsi_json_flag(saved, "own"), value_at(saved, "position")};
}

void gsi_rebuild_state_load(struct gsi_rebuild_state *state, const json_t *document)
{
    enum gsi_stage stage = GSI_STAGE_COUNT - 1;
    while (stage && !gsi_json_is(document, "stage", gsi_stage_name(stage)))
        stage--;
    gsi_rebuild_state_free(state);
    if (stage == GSI_STAGE_NONE)
        return;
    *state = (struct gsi_rebuild_state){
        .stage = stage,
        .fingerprint = gsi_strdup(gsi_json_text(document, "fingerprint")),
        .command = text_at(document, "command"),
        .live = gsi_json_flag(document, "live"),
        .promised_offline = gsi_json_flag(document, "promised_offline"),
        .new_key = gsi_json_flag(document, "new_key"),
        .derivation = value_at(document, "derive"),
        .source = load_table(json_object_get(document, "source")),
        .target = load_table(json_object_get(document, "target")),
        .created_target = gsi_json_flag(document, "target.created"),
        .has_every_change = !gsi_json_flag(document, "gap"),
        .target_evidence = json_object_get(document, "foreign") ? GSI_TARGET_FOREIGN
                           : gsi_json_flag(document, "unsure")  ? GSI_TARGET_UNKNOWN
                                                                : GSI_TARGET_OURS,
        .foreign_writes = value_at(document, "foreign"),
        .compared = !gsi_json_flag(document, "unproved"),
        .verification = value_at(document, "verification"),
        .differed = gsi_json_flag(document, "differed"),
        .target_digest = text_at(document, "target_digest"),
        .stream = load_stream(json_object_get(document, "stream")),
        .watch = load_stream(json_object_get(document, "watch")),
        .comparison = value_at(document, "compare"),
        .capacity_before = value_at(document, "capacity_before"),
    };
    gsi_copy_progress_load(&state->copy, document);
}

static json_t *save_stream(const struct gsi_stream_state *stream)
{
    if (!stream->intended_view && !stream->arn)
        return NULL;
    return json_pack("{s:s*,s:s*,s:b,s:O*}", "intended_view", stream->intended_view, "arn", stream->arn,
                     "own", stream->own, "position", stream->position);
}

void gsi_rebuild_state_save(const struct gsi_rebuild_state *state, json_t *document)
{
    if (state->stage == GSI_STAGE_NONE)
        return;
    json_t *members[] = {
        json_pack("{s:s,s:s*,s:s*,s:b,s:b,s:b,s:O*}", "stage", gsi_stage_name(state->stage), "fingerprint",
                  state->fingerprint, "command", state->command, "live", state->live, "promised_offline",
                  state->promised_offline, "new_key", state->new_key, "derive", state->derivation),
        json_pack("{s:{s:s*,s:s*},s:{s:s*,s:s*,s:b}}", "source", "name", state->source.name, "identity",
                  state->source.identity, "target", "name", state->target.name, "identity",
                  state->target.identity, "created", state->created_target),
        json_pack("{s:b,s:b,s:O*,s:b,s:O*,s:b,s:s*}", "gap", !state->has_every_change || state->skipped_items,
                  "unsure", state->target_evidence == GSI_TARGET_UNKNOWN, "foreign", state->foreign_writes,
                  "unproved", !state->compared, "verification", state->verification, "differed",
                  state->differed, "target_digest", state->target_digest),
        json_pack("{s:o*,s:o*,s:O*,s:O*}", "stream", save_stream(&state->stream), "watch",
                  save_stream(&state->watch), "compare", state->comparison, "capacity_before",
                  state->capacity_before),
    };
    for (size_t i = 0; i < GSI_COUNT(members); i++) {
        if (!members[i]) /* text that is not UTF-8: saving the rest would lose evidence */
            abort();
        json_object_update_new(document, members[i]);
    }
    gsi_copy_progress_save(&state->copy, document);
}
