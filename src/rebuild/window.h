/* A cutover's window: from one moment on, the source is closed to writes and the target open.
 *
 * A change of policy takes up to a lead to be enforced, so both statements are set a lead ahead, and carry
 * the moment. They also carry a lapse, after which things stand as before, so a cutover that dies lets the
 * application back in. The commit makes both permanent, and has to be in force before the lapse. */
#ifndef GSI_REBUILD_WINDOW_H
#define GSI_REBUILD_WINDOW_H

#include "rebuild/context.h"

/* Whether this run holds a window, committed or not. */
static inline bool gsi_window_is_held(const struct gsi_run *run)
{
    return gsi_fences_of(run)->window_stage != GSI_WINDOW_NONE;
}

static inline bool gsi_window_is_not_held(const struct gsi_run *run)
{
    return !gsi_window_is_held(run);
}

static inline bool gsi_window_is_committed(const struct gsi_run *run)
{
    return gsi_fences_of(run)->window_stage == GSI_WINDOW_COMMITTED;
}

/* Whether the application may still be writing when the fence falls. */
static inline bool gsi_window_interrupts(const struct gsi_request *request)
{
    return request->switch_command || request->at.epoch_s || request->at.delay_ms;
}

/* The longest pause that is planned for. */
double gsi_window_max_pause_s(const struct gsi_request *request, const struct gsi_rebuild_state *state);
/* How long it would be before the fence fell, if it were set now. */
double gsi_window_notice_s(const struct gsi_rebuild_state *state);

/* The moment of --at by the service's clock, or 0. */
int64_t gsi_window_requested_s(const struct gsi_run *run);

/* Sets both statements, unless a window is held. Undoing that takes a lead. */
extern const struct gsi_phase gsi_window_set_flow[];

/* Waits until the fence has fallen, and probes are denied. */
extern const struct gsi_phase gsi_window_await_flow[];

/* Opens the target and closes the source for good, unless that is done. */
extern const struct gsi_phase gsi_window_commit_flow[];

/* The same, after a proof. It saves that first, so that a run which finds the commit need not prove again. */
extern const struct gsi_phase gsi_window_proved_flow[];

static inline bool gsi_window_is_proved(const struct gsi_run *run)
{
    return gsi_window_is_committed(run) && gsi_state_of(run)->fences.window.proved;
}

/* A step, after the commit: gives the target any of the source's statements that it still lacks. */
bool gsi_window_carry_policy(struct gsi_run *run);

/* For take_over.c. */
void gsi_window_enter(struct gsi_run *run, enum gsi_window_stage stage);
/* A change that is sent by then is in force before the lapse, even if it gets no answer and lands late. */
double gsi_window_last_change_s(const struct gsi_run *run);
/* A step: puts both fences back as they were. A target that has no fence at all gets one only if
 * `closes_open_target`. */
bool gsi_window_withdraw(struct gsi_run *run, bool closes_open_target);

/* A gap or a foreign write needs a repair, which is never done while the source is closed. */
static inline bool gsi_window_can_be_proved(const struct gsi_rebuild_state *state)
{
    return (state->has_every_change || !state->live) && state->target_evidence != GSI_TARGET_FOREIGN;
}

/* Hooks: see engine/run.h. The first extends the lapse where it may, and gives up where it must. */
void gsi_window_tend(struct gsi_run *run);
bool gsi_window_undo(struct gsi_run *run, enum gsi_code outcome);
void gsi_window_conclude(struct gsi_run *run);

#endif
