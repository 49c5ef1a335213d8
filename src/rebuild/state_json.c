/* A rebuild's state as it is saved: schemas/state.schema.json. */
#include "rebuild/state.h"
#include "schema/wire.h"

static void save_term(void *terms, const struct gsi_term *term)
{
    json_array_append_new(terms, json_pack("[s,s]", gsi_term_name(term->kind), term->text));
}

void gsi_rebuild_state_derive(struct gsi_rebuild_state *state, const struct gsi_derivation *derivation,
                              bool overwrite)
{
    if (!gsi_derivation_count(derivation))
        return;
    state->derivation = json_pack("{s:[],s:b,s:s*}", "terms", "overwrite", overwrite, "loses",
                                  gsi_derivation_lost_attribute(derivation));
    gsi_derivation_visit(derivation, save_term, json_object_get(state->derivation, "terms"));
}

static bool load_term(struct gsi_derivation *derivation, enum gsi_term_kind kind, const json_t *text,
                      struct gsi_error *error)
{
    if (kind == GSI_TERM_KINDS || !json_is_string(text))
        gsi_fail(error, GSI_E_STATE, "it has a rule that this release does not know. Upgrade add-gsi");
    else if (gsi_derivation_add(derivation, kind, json_string_value(text), error))
        return true;
    return gsi_error_wrap(error, "the saved state of this rebuild");
}

bool gsi_rebuild_state_route(const struct gsi_rebuild_state *state, struct gsi_route *route,
                             struct gsi_error *error)
{
    const json_t *saved = state->derivation;
    struct gsi_derivation *derivation = route->derivation = gsi_derivation_new();
    route->replace_derived = gsi_json_flag(saved, "overwrite");
    route->allows_signed |= state->allows_signed;
    bool ok = true;
    size_t i;
    json_t *term;
    json_array_foreach (json_object_get(saved, "terms"), i, term)
        ok = ok && load_term(derivation, gsi_term_named(json_string_value(json_array_get(term, 0))),
                             json_array_get(term, 1), error);
    /* A rebuild that 0.1.0 began goes on as its copy did. */
    gsi_derivation_take_only_names(derivation);
    json_array_foreach (json_object_get(saved, "rules"), i, term)
        ok = ok && load_term(derivation, GSI_TERM_DERIVE, term, error);
    json_array_foreach (json_object_get(saved, "where"), i, term)
        ok = ok && load_term(derivation, GSI_TERM_WHERE, term, error);
    return ok;
}

/* The planned table is kept as CreateTable's input, which reads like a description. */
static struct gsi_table *load_planned_table(json_t *saved)
{
    struct gsi_error unreadable = {0};
    return gsi_table_from_description(saved, &unreadable);
}

void gsi_rebuild_state_plan_load(struct gsi_rebuild_state *state, const struct gsi_load_route *route,
                                 const struct gsi_table *planned)
{
    json_t *saved = gsi_wire_create_table(planned);
    state->load = (struct gsi_load_state){gsi_load_route_copy(route), load_planned_table(saved),
                                          .indexes_pending = route->defers_indexes};
    json_decref(saved);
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
    return (struct gsi_tied_table){
        .name = gsi_strdup(gsi_json_text(saved, "name")),
        .label = gsi_strdup(gsi_json_text(saved, json_object_get(saved, "label") ? "label" : "name")),
        .identity = text_at(saved, "identity"),
        .created_ms = gsi_json_integer(saved, "created_ms")};
}

static struct gsi_stream_state load_stream(const json_t *saved)
{
    return (struct gsi_stream_state){.intended_view = text_at(saved, "intended_view"),
                                     .intended_s = gsi_json_integer(saved, "intended_at"),
                                     .asked_s = gsi_json_integer(saved, "intended_at"),
                                     .arn = text_at(saved, "arn"),
                                     .own = gsi_json_flag(saved, "own"),
                                     .closing = gsi_json_flag(saved, "closing"),
                                     .off_since_s = gsi_json_integer(saved, "off_since"),
                                     .position = value_at(saved, "position")};
}

static struct gsi_policy_revision load_revision(const json_t *saved)
{
    return (struct gsi_policy_revision){text_at(saved, "revision"), gsi_json_integer(saved, "seen_at"),
                                        gsi_json_integer(saved, "enforced_at")};
}

static struct gsi_fence_state load_fences(const json_t *saved)
{
    return (struct gsi_fence_state){
        .token = text_at(saved, "token"),
        .carried = value_at(saved, "carried"),
        .lead_ms = (uint64_t)gsi_json_integer(saved, "lead_ms"),
        .source = load_revision(json_object_get(saved, "source")),
        .target = load_revision(json_object_get(saved, "target")),
        .window = {gsi_json_integer(saved, "falls_at"), gsi_json_integer(saved, "enforced_at"),
                   gsi_json_integer(saved, "lapses_at"), gsi_json_integer(saved, "target_skew"),
                   gsi_json_flag(saved, "proved")}};
}

static struct gsi_transfer_state load_transfer(const json_t *saved)
{
    return (struct gsi_transfer_state){text_at(saved, "token"), text_at(saved, "arn")};
}

static struct gsi_load_state load_loading(const json_t *saved)
{
    struct gsi_table *planned = load_planned_table(json_object_get(saved, "table"));
    if (!planned)
        return (struct gsi_load_state){0};
    struct gsi_load_state load = {.route.defers_indexes = gsi_json_flag(saved, "defer_indexes"),
                                  .planned = planned,
                                  .write_units = gsi_json_integer(saved, "write_units"),
                                  .indexes_pending = gsi_json_flag(saved, "indexes_pending"),
                                  .import_unchecked = gsi_json_flag(saved, "import_unchecked"),
                                  .count = value_at(saved, "count"),
                                  .followed_since_s = gsi_json_integer(saved, "followed_since"),
                                  .export = load_transfer(json_object_get(saved, "export")),
                                  .import = load_transfer(json_object_get(saved, "import")),
                                  .exported_items = gsi_json_integer(saved, "exported_items"),
                                  .left_in_bucket = value_at(saved, "left_in_bucket")};
    gsi_load_route_parse(&load.route, gsi_json_text(saved, "route"), &(struct gsi_error){0});
    return load;
}

/* Version 1 has no "ours". It counted a target as ours once a watch ran, but only a comparison shows that. */
static enum gsi_target_evidence load_evidence(const json_t *document)
{
    if (json_object_get(document, "foreign"))
        return GSI_TARGET_FOREIGN;
    bool ours = json_object_get(document, "ours")
                    ? gsi_json_flag(document, "ours")
                    : gsi_json_at(document, "watch.position") && !gsi_json_flag(document, "unsure") &&
                          gsi_json_is(document, "verification.mode", "content");
    return ours ? GSI_TARGET_OURS : GSI_TARGET_UNKNOWN;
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
        .begun_s = gsi_json_integer(document, "begun_at"),
        .live = gsi_json_flag(document, "live"),
        .promised_offline = gsi_json_flag(document, "promised_offline"),
        .new_key = gsi_json_flag(document, "new_key"),
        .allows_index_in_use = gsi_json_flag(document, "allow_index_in_use"),
        .allows_signed = gsi_json_flag(document, "allow_signed"),
        .reverts = gsi_json_flag(document, "reverts"),
        .derivation = value_at(document, "derive"),
        .added_indexes = value_at(document, "added_indexes"),
        .dropped_indexes = value_at(document, "dropped_indexes"),
        .move = value_at(document, "move"),
        .source = load_table(json_object_get(document, "source")),
        .target = load_table(json_object_get(document, "target")),
        .created_target = gsi_json_flag(document, "target.created"),
        .creating_s = gsi_json_integer(document, "target.creating_at"),
        .has_every_change = !gsi_json_flag(document, "gap") && !gsi_json_flag(document, "unsure") &&
                            !gsi_json_flag(document, "doubts"),
        .ahead = gsi_ahead_load(json_object_get(document, "ahead")),
        .outdated = gsi_json_flag(document, "outdated"),
        .target_evidence = load_evidence(document),
        .foreign_writes = value_at(document, "foreign"),
        .compared = !gsi_json_flag(document, "unproved"),
        .verification = value_at(document, "verification"),
        .differed = gsi_json_flag(document, "differed"),
        .aborted_set_up = gsi_json_flag(document, "aborted_set_up"),
        .was_busy = gsi_json_flag(document, "was_busy"),
        .proof_timed_out = gsi_json_flag(document, "proof_timed_out"),
        .switch_pending = gsi_json_flag(document, "switch_pending"),
        .kept_target = gsi_json_flag(document, "kept"),
        .late_writes = gsi_late_writes_load(document),
        .doubts = value_at(document, "doubts"),
        .stream = load_stream(json_object_get(document, "stream")),
        .watch = load_stream(json_object_get(document, "watch")),
        .target_ttl = text_at(document, "target.expires_by"),
        .target_expired_s = gsi_json_integer(document, "target.expired_at"),
        .closed_view = text_at(document, "closed_view"),
        .ended_stream = text_at(document, "ended_stream"),
        .fences = load_fences(json_object_get(document, "fences")),
        .load = load_loading(json_object_get(document, "load")),
        .comparison = value_at(document, "compare"),
        .capacity_before = value_at(document, "capacity_before"),
    };
    gsi_copy_progress_load(&state->copy, document);
    /* The comparison of a release that saved no allow_signed did not look for signed items. */
    if (stage == GSI_STAGE_IN_SYNC && !json_object_get(document, "allow_signed"))
        state->compared = false;
}

static json_t *save_stream(const struct gsi_stream_state *stream)
{
    if (!stream->intended_view && !stream->arn)
        return NULL;
    return json_pack("{s:s*,s:I,s:s*,s:b,s:b,s:I,s:O*}", "intended_view", stream->intended_view,
                     "intended_at", (json_int_t)stream->intended_s, "arn", stream->arn, "own", stream->own,
                     "closing", stream->closing, "off_since", (json_int_t)stream->off_since_s, "position",
                     stream->position);
}

static json_t *save_revision(const struct gsi_policy_revision *revision)
{
    return json_pack("{s:s*,s:I,s:I}", "revision", revision->id, "seen_at", (json_int_t)revision->seen_s,
                     "enforced_at", (json_int_t)revision->enforced_s);
}

static json_t *save_fences(const struct gsi_fence_state *fences)
{
    if (!fences->token)
        return NULL;
    return json_pack("{s:s,s:O*,s:I,s:o,s:o,s:I,s:I,s:I,s:b}", "token", fences->token, "carried",
                     fences->carried, "lead_ms", (json_int_t)fences->lead_ms, "source",
                     save_revision(&fences->source), "target", save_revision(&fences->target), "falls_at",
                     (json_int_t)fences->window.falls_s, "enforced_at", (json_int_t)fences->window.enforced_s,
                     "lapses_at", (json_int_t)fences->window.lapses_s, "proved", fences->window.proved);
}

static json_t *save_transfer(const struct gsi_transfer_state *transfer)
{
    return transfer->token ? json_pack("{s:s,s:s*}", "token", transfer->token, "arn", transfer->arn) : NULL;
}

static json_t *save_loading(const struct gsi_load_state *load)
{
    if (!load->planned)
        return NULL;
    return json_pack("{s:o,s:b,s:O,s:I,s:b,s:b,s:I,s:o*,s:o*,s:I,s:O*,s:O*}", "route",
                     gsi_json_take_text(gsi_load_route_spelling(&load->route)), "defer_indexes",
                     load->route.defers_indexes, "table", load->planned->description, "write_units",
                     (json_int_t)load->write_units, "indexes_pending", load->indexes_pending,
                     "import_unchecked", load->import_unchecked, "followed_since",
                     (json_int_t)load->followed_since_s, "export", save_transfer(&load->export), "import",
                     save_transfer(&load->import), "exported_items", (json_int_t)load->exported_items,
                     "left_in_bucket", load->left_in_bucket, "count", load->count);
}

static json_t *save_table(const struct gsi_tied_table *table)
{
    return json_pack("{s:s*,s:s*,s:s*,s:I}", "name", table->name, "label",
                     gsi_text_equal(table->label, table->name) ? NULL : table->label, "identity",
                     table->identity, "created_ms", (json_int_t)table->created_ms);
}

static json_t *save_target(const struct gsi_rebuild_state *state)
{
    json_t *saved = save_table(&state->target);
    json_object_update_new(saved,
                           json_pack("{s:b,s:I,s:s*,s:I}", "created", state->created_target, "creating_at",
                                     (json_int_t)state->creating_s, "expires_by", state->target_ttl,
                                     "expired_at", (json_int_t)state->target_expired_s));
    return saved;
}

void gsi_rebuild_state_save(const struct gsi_rebuild_state *state, json_t *document)
{
    if (state->stage == GSI_STAGE_NONE)
        return;
    json_t *members[] = {
        json_pack("{s:s,s:s*,s:s*,s:b,s:b,s:b,s:O*}", "stage", gsi_stage_name(state->stage), "fingerprint",
                  state->fingerprint, "command", state->command, "live", state->live, "promised_offline",
                  state->promised_offline, "new_key", state->new_key, "derive", state->derivation),
        json_pack("{s:I,s:o,s:o}", "begun_at", (json_int_t)state->begun_s, "source",
                  save_table(&state->source), "target", save_target(state)),
        json_pack("{s:b,s:b,s:O*,s:b,s:O*,s:b,s:b}", "gap", gsi_rebuild_needs_repair(state), "ours",
                  gsi_rebuild_target_is_ours(state), "foreign", state->foreign_writes, "unproved",
                  !state->compared, "verification", state->verification, "differed", state->differed, "kept",
                  state->kept_target),
        json_pack("{s:O*,s:o*,s:b,s:b,s:b,s:b,s:b}", "doubts", state->doubts, "ahead",
                  gsi_ahead_save(&state->ahead), "outdated", state->outdated, "was_busy", state->was_busy,
                  "proof_timed_out", state->proof_timed_out, "switch_pending", state->switch_pending,
                  "aborted_set_up", state->aborted_set_up),
        json_pack("{s:o*,s:o*,s:O*,s:O*}", "stream", save_stream(&state->stream), "watch",
                  save_stream(&state->watch), "compare", state->comparison, "capacity_before",
                  state->capacity_before),
        json_pack("{s:b,s:b,s:s*,s:s*,s:o*,s:o*}", "reverts", state->reverts, "allow_signed",
                  state->allows_signed, "closed_view", state->closed_view, "ended_stream",
                  state->ended_stream, "fences", save_fences(&state->fences), "load",
                  save_loading(&state->load)),
    };
    for (size_t i = 0; i < GSI_COUNT(members); i++) {
        if (!members[i]) /* text that is not UTF-8: saving the rest would lose evidence */
            abort();
        json_object_update_new(document, members[i]);
    }
    gsi_late_writes_save(state->late_writes, document);
    json_object_set_new(document, "allow_index_in_use", json_boolean(state->allows_index_in_use));
    json_object_set(document, "added_indexes", state->added_indexes);
    json_object_set(document, "dropped_indexes", state->dropped_indexes);
    json_object_set(document, "move", state->move);
    if (state->fences.window.target_skew_s)
        json_object_set_new(json_object_get(document, "fences"), "target_skew",
                            json_integer(state->fences.window.target_skew_s));
    gsi_copy_progress_save(&state->copy, document);
}
