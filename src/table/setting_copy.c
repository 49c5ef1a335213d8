#include "table/setting_copy.h"

void gsi_setting_copy_start(struct gsi_setting_copy *copy, const struct gsi_setting *setting,
                            const struct gsi_table *target, json_t *wanted, bool may_write)
{
    *copy = (struct gsi_setting_copy){.stage = GSI_COPY_COMPARING,
                                      .wanted = wanted,
                                      .setting = setting,
                                      .may_write = may_write && setting->write,
                                      .target = gsi_table_copy(target)};
    gsi_reading_start(&copy->reading, setting, copy->target);
}

void gsi_setting_copy_free(struct gsi_setting_copy *copy)
{
    gsi_reading_free(&copy->reading);
    gsi_optional_calls_free(&copy->writes);
    gsi_optional_calls_free(&copy->describe);
    gsi_table_free(copy->target);
    json_decref(copy->wanted);
    free(copy->problem);
    *copy = (struct gsi_setting_copy){0};
}

static bool is_present(const struct gsi_setting_copy *copy)
{
    return (copy->setting->suffices ? copy->setting->suffices : gsi_setting_covers)(copy->reading.value,
                                                                                    copy->wanted);
}

static bool is_pending(const struct gsi_setting_copy *copy)
{
    return copy->setting->is_pending && copy->setting->is_pending(&copy->reading);
}

/* Takes over `problem`. */
static void give_up(struct gsi_setting_copy *copy, char *problem)
{
    copy->problem = problem;
    copy->stage = GSI_COPY_NOT_CARRIED;
}

/* A setting that an earlier run left pending has nothing to write, and goes on to be read back. */
static void compare(struct gsi_setting_copy *copy)
{
    copy->stage = GSI_COPY_WRITING;
    if (is_present(copy))
        copy->stage = is_pending(copy) ? GSI_COPY_WRITING : GSI_COPY_CARRIED;
    else if (copy->may_write)
        copy->setting->write(&copy->writes, &copy->reading, copy->wanted);
    else
        give_up(copy, gsi_strdup(copy->reading.calls.problem));
}

static void read_again(struct gsi_setting_copy *copy, uint64_t at_ms)
{
    copy->read_ms = at_ms;
    gsi_reading_free(&copy->reading);
    gsi_optional_calls_free(&copy->describe);
    if (copy->setting->ask)
        gsi_reading_start(&copy->reading, copy->setting, copy->target);
    else
        gsi_optional_calls_add(&copy->describe, GSI_OP_DESCRIBE_TABLE,
                               json_pack("{s:s}", "TableName", gsi_table_address(copy->target)));
}

/* For a setting that DescribeTable shows: starts the reading from a fresh description. */
static bool describe_target(struct gsi_setting_copy *copy, struct gsi_client *client)
{
    if (copy->reading.setting)
        return true;
    if (!gsi_optional_calls_step(&copy->describe, client))
        return false;
    struct gsi_error error = {0};
    struct gsi_table *fresh = gsi_table_from_description(
        json_object_get(json_array_get(copy->describe.replies, 0), "Table"), &error);
    if (fresh) {
        fresh->in_other_account = copy->target->in_other_account;
        gsi_table_set_place(fresh, gsi_client_place(client));
        gsi_table_free(copy->target);
        copy->target = fresh;
    }
    gsi_reading_start(&copy->reading, copy->setting, copy->target);
    if (!fresh)
        gsi_optional_calls_fail(&copy->reading.calls,
                                gsi_strdup(copy->describe.problem ? copy->describe.problem : error.message));
    return true;
}

static void judge_read_back(struct gsi_setting_copy *copy, struct gsi_client *client)
{
    struct gsi_task *task = gsi_client_task(client);
    uint64_t patience_ms = gsi_client_service(client)->setting_ms;
    const char *unreadable = copy->reading.calls.problem;
    char *failure = copy->setting->failure ? copy->setting->failure(&copy->reading, copy->wanted) : NULL;
    if (failure)
        give_up(copy, failure);
    else if (unreadable)
        give_up(copy, gsi_format("it was set, but cannot be read back: %s", unreadable));
    else if (is_present(copy) && !is_pending(copy))
        copy->stage = GSI_COPY_CARRIED;
    else if (gsi_task_now_ms(task) - copy->written_ms >= patience_ms)
        give_up(copy, gsi_format("it was set, but %s does not show it in force after %u seconds",
                                 copy->target->label, (unsigned)(patience_ms / 1000)));
    else
        read_again(copy, gsi_task_next_poll_ms(task, copy->written_ms));
}

void gsi_setting_copy_step(struct gsi_setting_copy *copy, struct gsi_client *client, bool its_turn)
{
    struct gsi_task *task = gsi_client_task(client);
    if (copy->stage == GSI_COPY_COMPARING && gsi_reading_step(&copy->reading, client))
        compare(copy);
    if (copy->stage == GSI_COPY_WRITING && its_turn && gsi_optional_calls_step(&copy->writes, client)) {
        copy->stage = GSI_COPY_READING_BACK;
        copy->written_ms = gsi_task_now_ms(task);
        if (copy->writes.problem)
            give_up(copy, gsi_strdup(copy->writes.problem));
        else
            read_again(copy, copy->written_ms);
    }
    while (copy->stage == GSI_COPY_READING_BACK && gsi_task_reached(task, copy->read_ms) &&
           describe_target(copy, client) && gsi_reading_step(&copy->reading, client))
        judge_read_back(copy, client);
}
