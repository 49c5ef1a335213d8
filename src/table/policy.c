#include "table/policy.h"

#include <fnmatch.h>

#include "aws/arn.h"
#include "table/fence.h"

#define TABLE_MARK ":table/"

/* Where the table's name ends in `text`, if that is an ARN of the table; else NULL. */
static const char *end_of_name(const char *text, const char *source_arn)
{
    const char *mark = strstr(text, TABLE_MARK);
    if (!gsi_is_arn(text) || !mark)
        return NULL;
    const char *name = mark + strlen(TABLE_MARK);
    const char *end = name + strcspn(name, "/");
    if (strspn(name, "*") == (size_t)(end - name))
        return NULL;
    char *pattern = gsi_format("%.*s", (int)(end - text), text);
    bool matches = fnmatch(pattern, source_arn, FNM_NOESCAPE) == 0;
    free(pattern);
    return matches ? end : NULL;
}

static void retarget_arn(json_t *string, const char *source_arn, const char *target)
{
    const char *text = json_string_value(string);
    const char *end = end_of_name(text, source_arn);
    if (!end)
        return;
    /* A last * also stands for "/index/...", so it stays. */
    const char *rest = end[-1] == '*' ? end - 1 : end;
    char *arn =
        gsi_format("%.*s" TABLE_MARK "%s%s", (int)(strstr(text, TABLE_MARK) - text), text, target, rest);
    json_string_set(string, arn);
    free(arn);
}

void gsi_policy_retarget(json_t *policy, const char *source_arn, const char *target)
{
    const char *name = NULL;
    size_t i = 0;
    json_t *member = NULL;
    json_object_foreach (policy, name, member)
        gsi_policy_retarget(member, source_arn, target);
    json_array_foreach (policy, i, member)
        gsi_policy_retarget(member, source_arn, target);
    if (json_is_string(policy))
        retarget_arn(policy, source_arn, target);
}

static void ask_for_policy(struct gsi_optional_calls *calls, const char *arn)
{
    if (arn)
        gsi_optional_calls_add(calls, GSI_OP_GET_RESOURCE_POLICY, json_pack("{s:s}", "ResourceArn", arn))
            ->harmless = "PolicyNotFoundException";
}

void gsi_policy_ask(struct gsi_reading *reading)
{
    ask_for_policy(&reading->calls, gsi_json_text(reading->table->description, "TableArn"));
}

void gsi_policy_ask_stream(struct gsi_reading *reading)
{
    ask_for_policy(&reading->calls, gsi_table_stream_arn(reading->table));
}

json_t *gsi_policy_value(const struct gsi_reading *reading)
{
    json_t *policy =
        gsi_json_parse(gsi_span_of(gsi_json_text(json_array_get(reading->calls.replies, 0), "Policy")));
    json_t *value = gsi_fence_remove(policy);
    json_decref(policy);
    return value;
}

void gsi_policy_describe(const json_t *value, struct gsi_buf *out)
{
    size_t count = GSI_MAX(json_array_size(json_object_get(value, "Statement")), 1);
    gsi_buf_printf(out, "%zu statement%s", count, count == 1 ? "" : "s");
}

void gsi_policy_adapt(json_t *value, const struct gsi_table *source, const struct gsi_table *target)
{
    gsi_policy_retarget(value, gsi_json_text(source->description, "TableArn"), target->name);
}

json_t *gsi_policy_text(const json_t *policy)
{
    return gsi_json_take_text(json_dumps(policy, JSON_COMPACT));
}

/* The target's own statements stay. After a change by someone else the write fails, and reading back says so.
 */
void gsi_policy_write(struct gsi_optional_calls *calls, const struct gsi_reading *target, json_t *wanted)
{
    const char *revision = gsi_json_text(json_array_get(target->calls.replies, 0), "RevisionId");
    json_t *merged = gsi_fence_put(target->value, &(struct gsi_fence){0}, NULL, wanted);
    gsi_optional_calls_add(calls, GSI_OP_PUT_RESOURCE_POLICY,
                           json_pack("{s:s, s:o, s:s}", "ResourceArn",
                                     gsi_json_text(target->table->description, "TableArn"), "Policy",
                                     gsi_policy_text(merged), "ExpectedRevisionId",
                                     *revision ? revision : "NO_POLICY"))
        ->harmless = "PolicyNotFoundException";
    json_decref(merged);
}
