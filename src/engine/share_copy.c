#include "engine/share_copy.h"

#include "engine/item_report.h"
#include "engine/late_writes.h"
#include "engine/report.h"
#include "engine/worker_share.h"

struct share_copy {
    struct gsi_copy_progress progress;
    struct gsi_copier *copier;
    bool entered;
};

static bool enter(struct gsi_run *run)
{
    struct share_copy *share = run->data;
    if (gsi_run_phase_begins(run))
        gsi_report_state(run, "copying", "The copy of %s to %s is not finished.", run->source.table->label,
                         run->target.table->label);
    if (!gsi_shares_enter(run))
        return false;
    gsi_copy_progress_load(&share->progress, gsi_run_document(run));
    gsi_late_writes_expect(run, gsi_late_writes_load(gsi_run_document(run)));
    /* A finished share's rejected items may have been corrected since. The job's last run looks again. */
    if (!gsi_shares_finished(run))
        gsi_problem_list_load(&run->unwritten.rejected, share->progress.rejected);
    share->entered = true;
    return true;
}

static bool is_unfinished(const struct gsi_run *run)
{
    return !gsi_shares_finished(run);
}

static bool copy(struct gsi_run *run)
{
    struct share_copy *share = run->data;
    if (!share->copier)
        share->copier = gsi_copier_new(&(struct gsi_copier_spec){.route = &run->route,
                                                                 .share = run->request->share,
                                                                 .progress = &share->progress,
                                                                 .rejected = &run->unwritten.rejected});
    return gsi_copier_step(share->copier);
}

static void progress(struct gsi_run *run, struct gsi_progress *progress)
{
    gsi_copier_progress(((struct share_copy *)run->data)->copier, progress);
}

static void checkpoint(struct gsi_run *run)
{
    struct share_copy *share = run->data;
    if (!share->entered)
        return;
    gsi_copier_checkpoint(share->copier);
    gsi_copy_progress_save(&share->progress, gsi_run_document(run));
    gsi_late_writes_save(gsi_late_writes_now(run, true), gsi_run_document(run));
    json_object_set_new(gsi_run_document(run), "saved_at",
                        json_integer((json_int_t)gsi_client_time(run->source.client)));
    gsi_shares_count(run, (uint64_t)gsi_json_integer(share->progress.position, "items"));
    gsi_report_copy(run, &share->progress);
}

static void release(struct gsi_run *run)
{
    struct share_copy *share = run->data;
    gsi_copier_free(share->copier);
    gsi_copy_progress_free(&share->progress);
}

static const struct gsi_phase flow[] = {
    {"copy", enter},
    {"copy", gsi_run_save, is_unfinished}, /* so that a rerun knows of its writes */
    {"copy", copy, is_unfinished},
    {"copy", gsi_shares_finish},
    {"copy", gsi_require_all_written},
    {0},
};

const struct gsi_machine gsi_share_copy_machine = {
    .flow = flow,
    .data_size = sizeof(struct share_copy),
    .progress = progress,
    .checkpoint = checkpoint,
    .conclude = gsi_report_unwritten,
    .release = release,
};

static void add_share(struct gsi_run *run, const json_t *document, void *user)
{
    (void)user;
    static const char *const counts[] = {"items", "written"};
    struct gsi_copy_progress share = {0};
    json_t *total = gsi_json_object_in(run->report, "copy");
    gsi_copy_progress_load(&share, document);
    for (size_t i = 0; i < GSI_COUNT(counts); i++)
        json_object_set_new(
            total, counts[i],
            json_integer(gsi_json_integer(total, counts[i]) + gsi_json_integer(share.position, counts[i])));
    gsi_problem_list_merge(&run->unwritten.rejected, share.rejected);
    gsi_late_writes_expect(run, gsi_late_writes_load(document));
    gsi_copy_progress_free(&share);
}

bool gsi_share_copy_gather(struct gsi_run *run)
{
    return gsi_shares_gather(run, add_share, NULL);
}
