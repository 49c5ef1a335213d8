#include "rebuild/aborted.h"

#include "engine/report.h"
#include "rebuild/hooks.h"
#include "rebuild/reopen.h"

struct repetition {
    struct gsi_rebuild rebuild;
    struct gsi_rebuild_lookup in_default_state;
};

bool gsi_abort_report(struct gsi_run *run, const char *subject, const char *fate)
{
    gsi_report_state(run, "aborted", "The rebuild of %s is undone. %s%s", run->source.label, subject, fate);
    gsi_report_set(run, "next", NULL);
    gsi_report_set(run, "deadline", NULL);
    return true;
}

bool gsi_abort_fail_absent(struct gsi_run *run)
{
    return gsi_reopen_fail_absent(run) ||
           gsi_error_advise(&run->task.error, "To cancel the build of an index, add --index NAME");
}

static bool look_up(struct gsi_run *run)
{
    return gsi_rebuild_look_up(&gsi_rebuild_of(run)->lookup, run);
}

static bool look_in_default_state(struct gsi_run *run)
{
    struct gsi_rebuild_lookup *lookup = &((struct repetition *)run->data)->in_default_state;
    lookup->in_default_state = true;
    return gsi_rebuild_look_up(lookup, run) && (!lookup->as_source || gsi_abort_fail_absent(run));
}

static bool find_source(struct gsi_run *run)
{
    return gsi_control_find(run->source.control, &run->source.table);
}

/* A later rebuild shows by a new table of the target's name, or by a stream that has come on since. */
static bool judge(struct gsi_run *run)
{
    const struct gsi_rebuild_lookup *lookup = &gsi_rebuild_of(run)->lookup;
    const struct gsi_rebuild_state *state = &lookup->own;
    const char *stream = run->source.table ? gsi_table_stream_arn(run->source.table) : NULL;
    bool has_new_stream =
        stream && !gsi_text_equal(stream, state->stream.arn) && !gsi_text_equal(stream, state->ended_stream);
    if (state->stage != GSI_STAGE_ABORTED || has_new_stream || (lookup->target && state->target_is_gone))
        return gsi_abort_fail_absent(run);
    return gsi_abort_report(
        run, "An earlier run",
        " did that, and this one has changed nothing. To abort a rebuild that has another "
        "--state, give that.");
}

static void release(struct gsi_run *run)
{
    gsi_rebuild_lookup_free(&((struct repetition *)run->data)->in_default_state);
    gsi_rebuild_release(run);
}

static const struct gsi_phase flow[] = {
    {"prepare", look_up},
    {"prepare", look_in_default_state, gsi_has_other_state},
    {"prepare", find_source},
    {"prepare", judge},
    {0},
};

const struct gsi_machine gsi_repeated_abort_machine = {
    .flow = flow,
    .data_size = sizeof(struct repetition),
    .release = release,
};
