#include "replicate/trial.h"

bool gsi_trial_add(struct gsi_trial *trial, const struct gsi_key_difference *found, bool has_arrived,
                   json_t *position)
{
    if (trial->stage == GSI_TRIAL_RETRYING && gsi_unexplained_has(&trial->batch, found))
        return false;
    if (trial->stage == GSI_TRIAL_RETRYING)
        gsi_json_replace(&trial->waiting_position, json_incref(trial->position));
    else if (!trial->waiting.entries.size)
        gsi_json_replace(&trial->waiting_position, json_incref(position));
    gsi_unexplained_add(&trial->waiting, found, has_arrived);
    return true;
}

void gsi_trial_explain(struct gsi_trial *trial, struct gsi_explanation explanation)
{
    gsi_unexplained_explain(&trial->waiting, explanation);
    gsi_unexplained_explain(&trial->batch, explanation);
}

void gsi_trial_tend(struct gsi_trial *trial, const struct gsi_trial_context *context)
{
    if (trial->stage == GSI_TRIAL_NONE && trial->waiting.entries.size) {
        trial->batch = trial->waiting;
        trial->waiting = (struct gsi_unexplained){0};
        trial->position = trial->waiting_position;
        trial->waiting_position = NULL;
        trial->until_ms = gsi_task_now_ms(context->task) + context->patience_ms;
        trial->stage = GSI_TRIAL_AWAITING_RECORDS;
    }
    if (trial->stage == GSI_TRIAL_AWAITING_RECORDS &&
        (context->has_read_all || !gsi_unexplained_remains(&trial->batch) ||
         gsi_task_reached(context->task, trial->until_ms))) {
        trial->drain = context->begin_drain(context->user);
        trial->stage = GSI_TRIAL_READING;
    } else if (trial->stage == GSI_TRIAL_READING && context->applied_drain >= trial->drain) {
        struct gsi_unexplained_entry entry;
        for (size_t at = 0; gsi_unexplained_next(&trial->batch, &at, &entry);)
            context->retry(context->user, &entry);
        trial->drain = context->begin_drain(context->user);
        trial->stage = GSI_TRIAL_RETRYING;
    } else if (trial->stage == GSI_TRIAL_RETRYING && context->applied_drain >= trial->drain) {
        gsi_unexplained_free(&trial->batch);
        gsi_json_replace(&trial->position, NULL);
        trial->finished++;
        trial->stage = GSI_TRIAL_NONE;
        gsi_task_wake(context->task);
    }
}

void gsi_trial_forget_positions(struct gsi_trial *trial)
{
    gsi_json_replace(&trial->position, NULL);
    gsi_json_replace(&trial->waiting_position, NULL);
}

void gsi_trial_free(struct gsi_trial *trial)
{
    gsi_trial_forget_positions(trial);
    gsi_unexplained_free(&trial->waiting);
    gsi_unexplained_free(&trial->batch);
}
