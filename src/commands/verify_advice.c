#include "commands/verify_advice.h"

/* The table's own rebuild, from either store; or NULL. */
static const struct gsi_rebuild_state *rebuild_of(const struct gsi_rebuild_lookup lookups[2],
                                                  const struct gsi_table *table)
{
    for (size_t i = 0; i < 2; i++)
        if (lookups[i].as_source && gsi_table_is_tied(&lookups[i].as_source->source, table))
            return lookups[i].as_source;
    return NULL;
}

char *gsi_verify_advice(const struct gsi_run *run, const struct gsi_write_admission *admission)
{
    const char *source = run->source.table->label, *target = run->target.table->label;
    const struct gsi_rebuild_state *of_source = rebuild_of(admission->source, run->source.table);
    const struct gsi_rebuild_state *of_target = rebuild_of(admission->target, run->target.table);
    bool follows = gsi_rebuild_is_open_into(of_source, run->target.table);
    if (gsi_rebuild_is_cut_over(of_source))
        return gsi_format(
            "%s was retired when %s replaced it, so it lacks the writes made since. Do not repair "
            "from it: that would undo them",
            source, of_source->target.label);
    if (follows && of_source->target_evidence == GSI_TARGET_FOREIGN)
        return gsi_format("Someone else has written to %s. If the application has moved there, run cutover "
                          "--keep-target",
                          target);
    if (follows && of_source->live && of_source->stage == GSI_STAGE_IN_SYNC)
        return gsi_format("%s gets new writes only while sync runs. Run sync, and if they still differ, add "
                          "--repair",
                          target);
    if (!follows && gsi_rebuild_is_cut_over(of_target))
        return gsi_format(
            "%s was retired when %s replaced it, so it lacks the writes made since. To go back to "
            "it with them, use revert",
            target, of_target->target.label);
    if (gsi_rebuild_is_open_into(of_target, run->source.table))
        return gsi_format("%s is still in service, and %s is its copy, so name them the other way round",
                          target, source);
    if (admission->source->denied || admission->target->denied)
        return gsi_format(
            "The state table may not be read, so make sure that %s is the one to believe. Then, "
            "to make %s match, add --repair",
            source, target);
    return gsi_format("To make %s match, add --repair", target);
}
