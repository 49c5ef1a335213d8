#include "rehearse/slots.h"

#include "engine/report.h"
#include "rebuild/lookup.h"

enum { SLOTS = 8 };

static bool open_record(struct gsi_run *run)
{
    char *id = gsi_format("rehearsal#%s#%u", gsi_run_table_name(run), gsi_rehearsal_of(run)->slots.at);
    bool opened = gsi_run_use_record(run, GSI_DEFAULT_STATE, id);
    free(id);
    return opened;
}

static bool read_record(struct gsi_run *run)
{
    return open_record(run) && gsi_record_read(run->record, false);
}

static bool is_in_use(const struct gsi_run *run)
{
    return json_object_size(gsi_run_document(run)) > 0;
}

static bool try_lease(struct gsi_run *run)
{
    bool *held = &gsi_rehearsal_of(run)->slots.held;
    *held = open_record(run) && gsi_record_acquire(run->record, GSI_CONTEST_REFUSE);
    if (run->task.error.code != GSI_E_BUSY)
        return *held;
    run->task.error = (struct gsi_error){0};
    return true;
}

static bool has_leftovers(const struct gsi_run *run)
{
    return gsi_rehearsal_of(run)->slots.held && is_in_use(run);
}

static bool remove_leftovers(struct gsi_run *run)
{
    struct gsi_scratch **scratch = &gsi_rehearsal_of(run)->scratch;
    if (gsi_run_phase_begins(run))
        *scratch = gsi_scratch_new(run);
    if (!*scratch) {
        gsi_report_finding(
            run, "warning", "rehearsal_left", NULL,
            "an earlier rehearsal left tables in another account or Region, or at another endpoint, with "
            "%s in their names. To remove them, rehearse again with the options that it had",
            gsi_json_text(gsi_run_document(run), "rehearsal.token"));
        return true;
    }
    if (!gsi_scratch_remove(*scratch, true))
        return false;
    struct gsi_buf left = {0};
    gsi_scratch_list_left(*scratch, &left);
    if (left.size)
        gsi_report_finding(run, "warning", "rehearsal_left", NULL, "an earlier rehearsal left %s",
                           gsi_buf_text(&left));
    if (gsi_scratch_removed(*scratch))
        gsi_task_note(&run->task, GSI_INFO, "removed what an earlier rehearsal had left");
    gsi_buf_free(&left);
    gsi_scratch_free(*scratch);
    *scratch = NULL;
    return true;
}

static bool sweep_next(struct gsi_run *run)
{
    struct gsi_slots *slots = &gsi_rehearsal_of(run)->slots;
    if (gsi_run_phase_begins(run))
        slots->taken |= (unsigned)is_in_use(run) << slots->at;
    if (!gsi_run_leave_record(run))
        return false;
    slots->held = false;
    slots->at = (slots->at + 1) % SLOTS;
    return !slots->at || gsi_run_repeat_flow(run);
}

static const struct gsi_phase sweep_flow[] = {
    {NULL, read_record},
    {NULL, try_lease, is_in_use},
    {NULL, remove_leftovers, has_leftovers},
    {NULL, sweep_next},
    {0},
};

static bool seemed_free(const struct gsi_run *run)
{
    const struct gsi_slots *slots = &gsi_rehearsal_of(run)->slots;
    return !(slots->taken >> slots->at & 1);
}

static bool claim_or_go_on(struct gsi_run *run)
{
    struct gsi_slots *slots = &gsi_rehearsal_of(run)->slots;
    if (slots->held && !is_in_use(run))
        return true;
    slots->held = false;
    if (!gsi_run_leave_record(run))
        return false;
    return ++slots->at < SLOTS ? gsi_run_repeat_flow(run)
                               : gsi_fail(&run->task.error, GSI_E_BUSY,
                                          "%d rehearsals of %s are running, or have left tables that cannot "
                                          "be removed from here. Wait "
                                          "for one to end, or give another --state",
                                          SLOTS, run->source.label);
}

static const struct gsi_phase claim_flow[] = {{NULL, try_lease, seemed_free}, {NULL, claim_or_go_on}, {0}};

const struct gsi_phase gsi_slots_claim_flow[] = {
    {.flow = sweep_flow},
    {.flow = claim_flow},
    {0},
};
