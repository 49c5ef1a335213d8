#include "plan/item_checks.h"

#include "plan/finding.h"

void gsi_judgement_refuse(const struct gsi_item_judgement *check, bool allowed, const char *code,
                          const struct gsi_problem_list *items, struct gsi_buf *message, const char *advice)
{
    if (!allowed)
        gsi_buf_printf(message, ". %s", advice);
    gsi_finding_add(check->findings, allowed ? "warning" : "error", code, items,
                    gsi_json_format("%s", gsi_buf_text(message)));
    gsi_buf_free(message);
}

void gsi_judgement_refuse_items(const struct gsi_item_judgement *check, const char *code,
                                const struct gsi_problem_list *items, struct gsi_buf *message)
{
    gsi_judgement_refuse(check, check->context->request->allow_invalid, code, items, message,
                         "Correct these items, or accept that with --allow-invalid");
}

bool gsi_explain_unknown(const struct gsi_item_stats *stats, const char *attribute, struct gsi_buf *out)
{
    const char *nearest = gsi_item_stats_nearest(stats, attribute);
    if (nearest && strcmp(nearest, attribute) == 0)
        return false;
    gsi_buf_printf(out, "none has \"%s\"", attribute);
    if (nearest)
        gsi_buf_printf(out, " (did you mean \"%s\"?)", nearest);
    return true;
}
