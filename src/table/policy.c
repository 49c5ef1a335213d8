#include "table/policy.h"

#include <fnmatch.h>

#include "aws/arn.h"
#include "table/fence.h"

#define TABLE_MARK ":table/"

static bool matches(const char *pattern, const char *pattern_end, const char *text, const char *text_end)
{
    char *wanted = gsi_format("%.*s", (int)(pattern_end - pattern), pattern);
    char *given = gsi_format("%.*s", (int)(text_end - text), text);
    bool does = fnmatch(wanted, given, FNM_NOESCAPE) == 0;
    free(wanted);
    free(given);
    return does;
}

/* A new string, or NULL if `text` may stay as it is. */
static char *retargeted(const char *text, const char *source_arn, const char *target_arn)
{
    const char *mark = strstr(text, TABLE_MARK), *target_mark = strstr(target_arn, TABLE_MARK);
    if (!gsi_is_arn(text) || !target_mark)
        return NULL;
    if (!mark) /* such as arn:aws:dynamodb:REGION:ACCOUNT:* */
        return fnmatch(text, source_arn, FNM_NOESCAPE) == 0 && fnmatch(text, target_arn, FNM_NOESCAPE) != 0
                   ? gsi_format("%s*", target_arn)
                   : NULL;
    const char *name = mark + strlen(TABLE_MARK);
    const char *end = name + strcspn(name, "/");
    if (!matches(text, end, source_arn, source_arn + strlen(source_arn)))
        return NULL;
    struct gsi_span place = matches(text, mark, target_arn, target_mark)
                                ? (struct gsi_span){text, (size_t)(mark - text)}
                                : (struct gsi_span){target_arn, (size_t)(target_mark - target_arn)};
    if (strspn(name, "*") == (size_t)(end - name))
        return gsi_format("%.*s%s", (int)place.size, place.data, mark);
    /* A last * also stands for "/index/...", so it stays. */
    return gsi_format("%.*s%s%s", (int)place.size, place.data, target_mark, end[-1] == '*' ? end - 1 : end);
}

void gsi_policy_retarget(json_t *policy, const char *source_arn, const char *target_arn)
{
    const char *name = NULL;
    size_t i = 0;
    json_t *member = NULL;
    json_object_foreach (policy, name, member)
        gsi_policy_retarget(member, source_arn, target_arn);
    json_array_foreach (policy, i, member)
        gsi_policy_retarget(member, source_arn, target_arn);
    char *arn = json_is_string(policy) ? retargeted(json_string_value(policy), source_arn, target_arn) : NULL;
    if (arn)
        json_string_set(policy, arn);
    free(arn);
}

static void ask_for_policy(struct gsi_optional_calls *calls, const char *arn)
{
    if (arn)
        gsi_optional_calls_add(calls, GSI_OP_GET_RESOURCE_POLICY, json_pack("{s:s}", "ResourceArn", arn))
            ->harmless = "PolicyNotFoundException";
}

void gsi_policy_ask(struct gsi_setting_reading *reading)
{
    ask_for_policy(&reading->calls, gsi_table_arn(reading->table));
}

void gsi_policy_ask_stream(struct gsi_setting_reading *reading)
{
    ask_for_policy(&reading->calls, gsi_table_stream_arn(reading->table));
}

static json_t *as_read(const struct gsi_setting_reading *reading)
{
    return gsi_json_parse(gsi_span_of(gsi_json_text(json_array_get(reading->calls.replies, 0), "Policy")));
}

bool gsi_policy_shows_retired(const struct gsi_setting_reading *reading, const char *own_token)
{
    json_t *policy = as_read(reading);
    bool retired = gsi_fence_shows_retired(policy, own_token);
    json_decref(policy);
    return retired;
}

json_t *gsi_policy_value(const struct gsi_setting_reading *reading)
{
    json_t *policy = as_read(reading);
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
    gsi_policy_retarget(value, gsi_table_arn(source), gsi_table_arn(target));
}

json_t *gsi_policy_text(const json_t *policy)
{
    return gsi_json_take_text(json_dumps(policy, JSON_COMPACT));
}

/* The target's own statements stay. A change by someone else fails the write, as reading back shows. */
void gsi_policy_write(struct gsi_optional_calls *calls, const struct gsi_setting_reading *target,
                      json_t *wanted)
{
    const char *revision = gsi_json_text(json_array_get(target->calls.replies, 0), "RevisionId");
    json_t *merged = gsi_fence_put(target->value, &(struct gsi_fence){0}, NULL, wanted);
    gsi_optional_calls_add(calls, GSI_OP_PUT_RESOURCE_POLICY,
                           json_pack("{s:s, s:o, s:s}", "ResourceArn", gsi_table_arn(target->table), "Policy",
                                     gsi_policy_text(merged), "ExpectedRevisionId",
                                     *revision ? revision : "NO_POLICY"))
        ->harmless = "PolicyNotFoundException";
    json_decref(merged);
}
