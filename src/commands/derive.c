/* Every pass is a pump from the table to itself. A filling pass in which an update lost a race is followed by
 * another. The final pass writes nothing, so a filling pass that finds nothing to write serves as that too.
 * Like a comparison, neither counts if it has stood still for long. */
#include "commands/derive.h"

#include "compare/stall.h"
#include "engine/report.h"
#include "engine/tables.h"
#include "engine/worker_share.h"
#include "load/pump.h"
#include "plan/identity.h"

enum { MAX_FILLING_PASSES = 3, CHECKPOINT_LIFE_S = 24 * 60 * 60 };

/* What a pass can leave undone in an item. */
enum lack { MISSING, DIFFERENT, UNREMOVED, UNFIT, CONFLICT, SIGNED, LACKS };

static const struct {
    enum gsi_derive_need need;
    const char *member; /* in checkpoints and in the report */
    const char *code;
    const char *message;
} lacks[LACKS] = {
    [MISSING] = {GSI_DERIVE_MISSING, "missing", "derive_missing",
                 "these items lack a derived value that is due"},
    [DIFFERENT] = {GSI_DERIVE_DIFFERENT, "different", "derive_different",
                   "these items hold another value than the derivation gives"},
    [UNREMOVED] = {GSI_DERIVE_OUTDATED, "unremoved", "derive_unremoved",
                   "these items still hold an attribute that is to be removed"},
    [UNFIT] = {GSI_DERIVE_UNFIT, "unfit", "derive_unfit",
               "the rules cannot take a value of these items, so they were left as they are"},
    [CONFLICT] = {GSI_DERIVE_CONFLICT, "conflicts", "derive_conflict",
                  "two groups give these items different values, so they were left as they are"},
    [SIGNED] = {GSI_DERIVE_SIGNED, "signed", "signed_items",
                "these items are signed on the client, so they were left as they are"},
};

struct pass {
    unsigned number; /* from 0 */
    bool final;
    bool wrote;
    bool lost_race;
    bool paused;            /* for so long that what it saw before is out of date */
    struct gsi_stall stall; /* of the items read */
};

struct gsi_derive {
    struct gsi_run *run;
    struct gsi_skimmer *skimmer;
    struct gsi_deriver *deriver;
    struct gsi_key key;
    struct gsi_buf text;

    bool begun;
    bool checked;
    bool gave_up;          /* the last filling pass still lost a race */
    struct gsi_pump *pump; /* NULL between passes */
    struct pass pass;
    struct gsi_problem_list lacking[LACKS]; /* in this pass */
    struct gsi_problem_list rejected;       /* in the last filling pass */
    uint64_t scanned;                       /* by the last whole pass */
    uint64_t written;                       /* by the passes before this one */
};

struct gsi_derive *gsi_derive_new(struct gsi_run *run)
{
    if (!run->plan->derivation)
        return NULL;
    struct gsi_derive *derive = gsi_alloc(1, sizeof *derive);
    derive->run = run;
    derive->skimmer = gsi_skimmer_new(false);
    derive->deriver = gsi_deriver_new(run->plan->derivation, derive->skimmer, run->request->overwrite);
    if (!run->request->allow_signed)
        gsi_deriver_spare_signed(derive->deriver, derive->skimmer);
    derive->key = gsi_key_watch(derive->skimmer, &run->plan->result->key);
    return derive;
}

static void reset_pass(struct gsi_derive *derive, unsigned number, bool final)
{
    for (size_t i = 0; i < LACKS; i++)
        gsi_problem_list_free(&derive->lacking[i]);
    derive->pass = (struct pass){.number = number, .final = final};
}

void gsi_derive_free(struct gsi_derive *derive)
{
    if (!derive)
        return;
    gsi_pump_free(derive->pump);
    reset_pass(derive, 0, false);
    gsi_problem_list_free(&derive->rejected);
    gsi_deriver_free(derive->deriver);
    gsi_skimmer_free(derive->skimmer);
    gsi_buf_free(&derive->text);
    free(derive);
}

static void note_problem(struct gsi_derive *derive, struct gsi_problem_list *items,
                         const struct gsi_item *item, const char *reason)
{
    derive->text.size = 0;
    if (gsi_problem_list_wants_key(items, derive->run->task.spool))
        gsi_key_json(&derive->key, item, &derive->text);
    gsi_problem_list_add(items, derive->run->task.spool, gsi_buf_span(&derive->text), reason);
}

static bool map_item(void *user, const struct gsi_item *item, struct gsi_write *write, struct gsi_buf *update)
{
    struct gsi_derive *derive = user;
    struct pass *pass = &derive->pass;
    unsigned need = gsi_deriver_judge(derive->deriver, item);
    if (need && !pass->final && gsi_deriver_update(derive->deriver, &derive->key, item, update)) {
        write->kind = GSI_WRITE_UPDATE;
        pass->wrote = true;
        return true;
    }
    for (size_t i = 0; need && i < LACKS; i++)
        if (need & lacks[i].need)
            note_problem(derive, &derive->lacking[i], item,
                         i == UNFIT || i == CONFLICT ? gsi_deriver_reason(derive->deriver) : NULL);
    return false;
}

static void on_trouble(void *user, struct gsi_span text, const struct gsi_write_outcome *outcome)
{
    struct gsi_derive *derive = user;
    struct gsi_item item;
    derive->pass.lost_race |= outcome->result == GSI_WRITE_CONDITION_FAILED;
    if (outcome->result == GSI_WRITE_REJECTED && gsi_skim_text(derive->skimmer, text, &item))
        note_problem(derive, &derive->rejected, &item, outcome->reason);
}

static void start_pass(struct gsi_derive *derive, const json_t *position)
{
    struct gsi_run *run = derive->run;
    struct gsi_paced_table *paced = gsi_tables_pace(run, &run->source, GSI_ROLE_SOURCE);
    if (!position)
        derive->pass.stall.moved_s = gsi_client_time(run->source.client);
    derive->pump = gsi_pump_new(&(struct gsi_pump_spec){.source = paced,
                                                        .target = paced,
                                                        .share = run->request->share,
                                                        .resume = position,
                                                        .skimmer = derive->skimmer,
                                                        .map = map_item,
                                                        .on_trouble = on_trouble,
                                                        .user = derive});
    derive->pass.stall.work = (double)gsi_pump_totals(derive->pump).items;
}

static void report_counts(struct gsi_derive *derive)
{
    struct gsi_pump_totals totals =
        derive->pump ? gsi_pump_totals(derive->pump) : (struct gsi_pump_totals){0};
    uint64_t written = derive->written + totals.written;
    json_t *counts = json_pack("{s:I, s:I}", "scanned", (json_int_t)GSI_MAX(derive->scanned, totals.items),
                               "written", (json_int_t)written);
    for (size_t i = 0; derive->checked && i < LACKS; i++)
        if (derive->lacking[i].count || i == MISSING || i == DIFFERENT)
            json_object_set_new(counts, lacks[i].member, json_integer((json_int_t)derive->lacking[i].count));
    gsi_report_set(derive->run, "derive", counts);
}

void gsi_derive_checkpoint(struct gsi_derive *derive)
{
    if (!derive || !derive->pump)
        return;
    struct gsi_run *run = derive->run;
    const struct pass *pass = &derive->pass;
    json_t *saved = gsi_pump_checkpoint(derive->pump);
    report_counts(derive);
    if (!saved)
        return;
    gsi_shares_count(run, (uint64_t)gsi_json_integer(saved, "items"));
    saved = json_pack("{s:o, s:I, s:b, s:b}", "position", saved, "saved_at", (json_int_t)pass->stall.moved_s,
                      "overwrite", run->request->overwrite, "allow_signed", run->request->allow_signed);
    json_object_update_new(saved,
                           json_pack("{s:i, s:b, s:b, s:b, s:b, s:I}", "pass", (int)pass->number, "final",
                                     pass->final, "wrote", pass->wrote, "lost_race", pass->lost_race,
                                     "paused", pass->paused, "written", (json_int_t)derive->written));
    for (size_t i = 0; i < LACKS; i++)
        json_object_set_new(saved, lacks[i].member, gsi_problem_list_save(&derive->lacking[i]));
    json_object_set_new(saved, "rejected", gsi_problem_list_save(&derive->rejected));
    json_object_set_new(gsi_run_document(run), "derive", saved);
}

/* What was passed over long ago, or by a run without --overwrite or --allow-signed, has to be seen again. */
static bool resume(struct gsi_derive *derive)
{
    const struct gsi_run *run = derive->run;
    const json_t *saved = json_object_get(gsi_run_document(run), "derive");
    double age_s = gsi_client_time(run->source.client) - gsi_json_number(saved, "saved_at");
    struct pass *pass = &derive->pass;
    if (!saved || age_s > CHECKPOINT_LIFE_S || gsi_json_flag(saved, "overwrite") != run->request->overwrite ||
        gsi_json_flag(saved, "allow_signed") != run->request->allow_signed)
        return false;
    reset_pass(derive, (unsigned)gsi_json_integer(saved, "pass"), gsi_json_flag(saved, "final"));
    pass->wrote = gsi_json_flag(saved, "wrote");
    pass->lost_race = gsi_json_flag(saved, "lost_race");
    pass->paused = gsi_json_flag(saved, "paused");
    pass->stall.moved_s = gsi_json_number(saved, "saved_at");
    for (size_t i = 0; i < LACKS; i++)
        gsi_problem_list_load(&derive->lacking[i], json_object_get(saved, lacks[i].member));
    gsi_problem_list_load(&derive->rejected, json_object_get(saved, "rejected"));
    derive->written = (uint64_t)gsi_json_integer(saved, "written");
    start_pass(derive, json_object_get(saved, "position"));
    return true;
}

/* A new string that ties the saved state to this very table, and to the rules. */
static char *record_id(const struct gsi_run *run)
{
    char rules[33];
    struct gsi_buf id = {0};
    gsi_fingerprint(&(struct gsi_table){0}, run->plan->derivation, rules);
    gsi_buf_printf(&id, "derive#%s#", rules);
    gsi_table_identity(run->source.table, &id);
    return gsi_buf_text(&id);
}

static bool take_lease(struct gsi_run *run)
{
    if (!gsi_shares_entered(run)) {
        char *id = record_id(run);
        bool opened = gsi_shares_open(run, NULL, id);
        free(id);
        if (!opened)
            return false;
    }
    return run->request->share.count ? gsi_shares_enter(run) : gsi_shares_gather(run, NULL, NULL);
}

static bool begin(struct gsi_derive *derive)
{
    if (derive->begun)
        return true;
    if (!take_lease(derive->run))
        return false;
    derive->begun = true;
    gsi_report_state(derive->run, "copying",
                     "The derived attributes of %s are not yet all filled in and checked.",
                     derive->run->source.table->name);
    if (!gsi_shares_finished(derive->run) && !resume(derive))
        start_pass(derive, NULL);
    return true;
}

static void heed_pause(struct gsi_derive *derive)
{
    struct pass *pass = &derive->pass;
    pass->paused |= gsi_stall_is_too_long(&pass->stall, (double)gsi_pump_totals(derive->pump).items,
                                          gsi_client_time(derive->run->source.client));
    if (!pass->paused || !pass->final)
        return;
    gsi_task_note(
        &derive->run->task, GSI_WARNING,
        "the check has stood still for over %d minutes, and starts again. Keep stops shorter than that",
        GSI_COMPARE_PAUSE_S / 60);
    gsi_pump_free(derive->pump);
    reset_pass(derive, pass->number, true);
    start_pass(derive, NULL);
}

static bool finish_pass(struct gsi_derive *derive)
{
    if (!derive->pump)
        return true;
    heed_pause(derive);
    if (!gsi_pump_step(derive->pump))
        return false;
    struct gsi_pump_totals totals = gsi_pump_totals(derive->pump);
    derive->scanned = totals.items;
    derive->written += totals.written;
    gsi_pump_free(derive->pump);
    derive->pump = NULL;
    return true;
}

/* Leaves the final pass started, if one is needed and this is not a shard. */
static bool fill(struct gsi_derive *derive)
{
    struct pass *pass = &derive->pass;
    while (!pass->final) {
        if (!finish_pass(derive))
            return false;
        if (!pass->wrote && !pass->paused)
            break;
        unsigned next = pass->number + 1;
        derive->gave_up = pass->lost_race && next >= MAX_FILLING_PASSES;
        reset_pass(derive, next, !pass->lost_race || next >= MAX_FILLING_PASSES);
        if (!pass->final)
            gsi_problem_list_free(&derive->rejected);
        if (!pass->final || !derive->run->request->share.count)
            start_pass(derive, NULL);
    }
    return true;
}

bool gsi_derive_fill(struct gsi_derive *derive)
{
    struct gsi_run *run = derive->run;
    if (!begin(derive) || !fill(derive))
        return false;
    if (!run->request->share.count)
        return true;
    report_counts(derive);
    gsi_shares_count(run,
                     GSI_MAX(derive->scanned, (uint64_t)gsi_json_integer(gsi_run_document(run), "items")));
    return gsi_shares_finish(run) && gsi_run_succeed(run);
}

static bool is_accepted(const struct gsi_derive *derive, enum lack lack)
{
    return lack == UNFIT && derive->run->request->allow_invalid;
}

static void report_findings(struct gsi_derive *derive)
{
    struct gsi_run *run = derive->run;
    if (derive->rejected.count)
        gsi_report_finding(run, "error", "derive_rejected", &derive->rejected,
                           "the table refused the derived values of these items");
    for (enum lack lack = 0; lack < LACKS; lack++)
        if (derive->lacking[lack].count)
            gsi_report_finding(run, is_accepted(derive, lack) ? "warning" : "error", lacks[lack].code,
                               &derive->lacking[lack], "%s", lacks[lack].message);
}

bool gsi_derive_check(struct gsi_derive *derive)
{
    struct gsi_run *run = derive->run;
    if (!finish_pass(derive))
        return false;
    if (!derive->checked) {
        derive->checked = true;
        report_counts(derive);
        report_findings(derive);
        gsi_shares_close_job(gsi_run_document(run));
        gsi_record_save(run->record);
    }
    /* The index count, or a fallback to a rebuild, brings its own. */
    if (!gsi_run_leave_record(run))
        return false;
    gsi_shares_free(run->shares);
    run->shares = NULL;
    return true;
}

static const char *advice(const struct gsi_derive *derive)
{
    if (derive->rejected.count)
        return "Correct the items that the table refused, then run this again";
    if (derive->lacking[CONFLICT].count)
        return "Narrow a group with a second --when, so that no item is in both";
    if (derive->lacking[SIGNED].count)
        return "Have the application write the signed items with their derived values. If its "
               "configuration leaves those unsigned, add --allow-signed";
    if (derive->lacking[UNFIT].count && !is_accepted(derive, UNFIT))
        return "Correct the items named and run this again, or accept them with --allow-invalid";
    if (derive->lacking[DIFFERENT].count && !derive->run->request->overwrite)
        return "Have the application write the derived values, then run this again; only --overwrite "
               "replaces or removes one that differs";
    if (derive->gave_up)
        return "In every pass, what a rule reads changed before the update arrived. Have the application "
               "write the derived values, or run this again when those items are quieter";
    if (derive->lacking[UNREMOVED].count)
        return "The application still writes what is to be removed. Have it stop, then run this again";
    return "The application does not write the derived values yet. Have it do so, then run this again";
}

bool gsi_derive_verdict(struct gsi_derive *derive)
{
    bool is_complete = true;
    for (enum lack lack = 0; derive && lack < LACKS; lack++)
        is_complete &= !derive->lacking[lack].count || is_accepted(derive, lack);
    if (is_complete)
        return true;
    struct gsi_run *run = derive->run;
    const char *table = run->source.table->name;
    gsi_report_state(run, "different", "Not every item of %s has its derived values.", table);
    gsi_report_next(run, GSI_COMMAND_APPLY, run->resume_options);
    const struct gsi_problem_list *lacking = derive->lacking;
    unsigned long long missing = lacking[MISSING].count, different = lacking[DIFFERENT].count;
    unsigned long long others =
        lacking[UNREMOVED].count + lacking[UNFIT].count + lacking[CONFLICT].count + lacking[SIGNED].count;
    if (!missing && !different)
        return gsi_fail(&run->task.error, GSI_E_DATA, "%llu items of %s do not follow the rules. %s", others,
                        table, advice(derive));
    return gsi_fail(&run->task.error, GSI_E_DATA,
                    "in %s, a derived value is missing from %llu items and different in %llu. %s", table,
                    missing, different, advice(derive));
}

void gsi_derive_progress(struct gsi_derive *derive, struct gsi_progress *progress)
{
    if (!derive || !derive->pump)
        return;
    struct gsi_pump_totals totals = gsi_pump_totals(derive->pump);
    progress->items = (double)totals.items;
    progress->total_items = totals.table_items;
}
