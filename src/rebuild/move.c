#include "rebuild/move.h"

#include "engine/places.h"

json_t *gsi_move_new(const struct gsi_run *run)
{
    json_t *move = gsi_places_describe_target(run);
    if (move)
        json_object_set_new(move, "options", gsi_json_take_text(gsi_request_target_options(run->request)));
    return move;
}

bool gsi_move_may_lead_there(const struct gsi_rebuild_state *state, const struct gsi_run *run,
                             const struct gsi_table_handle *side)
{
    return gsi_run_has_two_places(run) && gsi_json_is(state->move, "region", gsi_client_region(side->client));
}

static bool has_same_options(const struct gsi_rebuild_state *state, const struct gsi_run *run,
                             const struct gsi_table_handle *side)
{
    return gsi_move_may_lead_there(state, run, side) &&
           gsi_json_is(state->move, "endpoint", gsi_client_endpoint(side->client)) &&
           gsi_text_equal(json_string_value(json_object_get(state->move, "profile")),
                          gsi_places_profile(run, side));
}

enum gsi_direction gsi_move_direction(const struct gsi_rebuild_state *state, const struct gsi_run *run,
                                      const struct gsi_table_handle *side)
{
    if (gsi_rebuild_is_absent(state))
        return GSI_DIRECTED;
    bool agrees = state->move ? has_same_options(state, run, side) : !gsi_run_has_two_places(run);
    return agrees ? GSI_DIRECTED : GSI_MISDIRECTED;
}

bool gsi_move_require_directed(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    struct gsi_error *error = &run->task.error;
    if (!state || state->direction == GSI_DIRECTED)
        return true;
    const char *source = state->source.label, *target = state->target.label;
    if (!state->move)
        return gsi_fail(error, GSI_E_REFUSED,
                        "the rebuild of %s as %s is not a move: both tables are in one place. Leave out the "
                        "--target-... options",
                        source, target);
    if (state->direction == GSI_UNCONFIRMED) {
        struct gsi_span arn = gsi_tied_arn(&state->target);
        return gsi_fail(error, GSI_E_REFUSED,
                        "%s, the target of the move of %s, is not found with%s. Check that these still lead "
                        "to %.*s. If that table has been deleted, close the move with abort --overwrite",
                        target, source, gsi_json_text(state->move, "options"), (int)arn.size, arn.data);
    }
    return gsi_fail(
        error, GSI_E_REFUSED,
        "%s %s moved to %s, and this command's options do not lead there. Give%s, for Region %s at %s",
        source, state->stage == GSI_STAGE_DONE ? "has been" : "is being", target,
        gsi_json_text(state->move, "options"), gsi_json_text(state->move, "region"),
        gsi_json_text(state->move, "endpoint"));
}
