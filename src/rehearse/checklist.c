#include "rehearse/checklist.h"

#include <math.h>
#include <stdio.h>

static const struct {
    const char *code;
    const char *assumption;
} checks[GSI_ASSUMPTIONS] = {
    [GSI_ASSUME_PERMISSIONS] = {"permissions", "The caller may make every call"},
    [GSI_ASSUME_APPLY] = {"apply", "apply makes the change and proves it"},
    [GSI_ASSUME_PROBE] = {"probe", "A probe tells an open table from a fenced one"},
    [GSI_ASSUME_TOKEN] = {"fence_token", "The new table's fence lets only add-gsi pass"},
    [GSI_ASSUME_LEAD] = {"fence_lead", "A new fence is enforced within the lead"},
    [GSI_ASSUME_STREAM_CLOSE] = {"stream_close", "A stream that is turned off closes within the pause"},
    [GSI_ASSUME_CUTOVER] = {"cutover", "cutover puts the new table in service"},
    [GSI_ASSUME_EDGE] = {"fence_edge", "A fence falls sharply at its stated time"},
    [GSI_ASSUME_PAUSE] = {"pause", "Writes pause for under a minute"},
    [GSI_ASSUME_OLD_CLOSED] = {"old_table_closed", "The old table stays closed"},
    [GSI_ASSUME_REVERT] = {"revert", "revert brings the old table up to date"},
    [GSI_ASSUME_CUTOVER_BACK] = {"cutover_back", "A second cutover puts the old table back in service"},
    [GSI_ASSUME_SERVING] = {"serving", "Outside a pause, the table in service takes every write"},
    [GSI_ASSUME_WRITES] = {"writes", "No acknowledged write is lost"},
    [GSI_ASSUME_SETTINGS] = {"settings", "The table's settings can be set on a new one"},
    [GSI_ASSUME_REMOVED] = {"removed", "Nothing is left behind"},
};

void gsi_checklist_expect(struct gsi_checklist *list, enum gsi_assumption check)
{
    list->entries[check] = (struct gsi_check_entry){.listed = true, .seconds = -1};
}

void gsi_checklist_observe(struct gsi_checklist *list, enum gsi_assumption check, enum gsi_observed status,
                           double seconds, const char *format, ...)
{
    struct gsi_check_entry *entry = &list->entries[check];
    if (entry->observed && (status < entry->status || (status == entry->status && seconds <= entry->seconds)))
        return;
    char text[sizeof((struct gsi_error *)NULL)->message] = "";
    GSI_APPEND_ARGUMENTS(text, format);
    free(entry->observed);
    *entry = (struct gsi_check_entry){true, status, gsi_strdup(text), seconds};
}

void gsi_checklist_skip(struct gsi_checklist *list, enum gsi_assumption first, enum gsi_assumption last,
                        const char *why)
{
    for (enum gsi_assumption check = first; check <= last; check++)
        if (list->entries[check].listed)
            gsi_checklist_observe(list, check, GSI_OBSERVED_NOT_TRIED, -1, "%s", why);
}

size_t gsi_checklist_count(const struct gsi_checklist *list, enum gsi_observed status)
{
    size_t count = 0;
    for (size_t i = 0; i < GSI_ASSUMPTIONS; i++)
        count += list->entries[i].listed && list->entries[i].status == status;
    return count;
}

bool gsi_checklist_explain(const struct gsi_checklist *list, struct gsi_buf *out)
{
    for (size_t i = 0; i < GSI_ASSUMPTIONS; i++)
        if (list->entries[i].status == GSI_OBSERVED_FAILED) {
            gsi_buf_printf(out, "\"%s\" did not hold: %s", checks[i].assumption, list->entries[i].observed);
            return true;
        }
    return false;
}

json_t *gsi_checklist_report(const struct gsi_checklist *list)
{
    static const char *const names[] = {[GSI_OBSERVED_NOT_TRIED] = "not_tried",
                                        [GSI_OBSERVED_HELD] = "held",
                                        [GSI_OBSERVED_FAILED] = "failed"};
    json_t *report = json_array();
    for (size_t i = 0; i < GSI_ASSUMPTIONS; i++) {
        const struct gsi_check_entry *entry = &list->entries[i];
        if (entry->listed)
            json_array_append_new(
                report,
                json_pack("{s:s, s:s, s:s, s:s, s:o*}", "code", checks[i].code, "assumption",
                          checks[i].assumption, "status", names[entry->status], "observed",
                          entry->observed ? entry->observed : "the rehearsal did not get this far", "seconds",
                          entry->seconds < 0 ? NULL : json_real(round(entry->seconds * 100) / 100)));
    }
    return report;
}

void gsi_checklist_free(struct gsi_checklist *list)
{
    for (size_t i = 0; i < GSI_ASSUMPTIONS; i++)
        free(list->entries[i].observed);
}
