/* A statement of ours is known by its Sid, and counts as a fence only while it still denies what it did. */
#include "table/fence.h"

#include <fnmatch.h>

#include "table/policy_match.h"

#define SID_PREFIX "AddGsi"

/* Denying this role would break a global table for good. */
static const char replication_role[] =
    "arn:*:iam::*:role/aws-service-role/replication.dynamodb.amazonaws.com/*";

/* One statement. A time of 0 is no bound. */
struct denial {
    const char *name;
    bool exempts_token;
    int64_t from_s;
    int64_t until_s;
};

static json_t *sid_of(const struct denial *denial, const struct gsi_fence *fence)
{
    struct gsi_buf sid = {0};
    gsi_buf_printf(&sid, SID_PREFIX "%s%s", denial->name, fence->token);
    if (denial->from_s)
        gsi_buf_printf(&sid, "From%lld", (long long)denial->from_s);
    if (denial->until_s)
        gsi_buf_printf(&sid, "Until%lld", (long long)denial->until_s);
    if (fence->kind == GSI_FENCE_RETIRED)
        gsi_buf_printf(&sid, "At%lld", (long long)fence->falls_s);
    return gsi_json_take_text(gsi_buf_text(&sid));
}

static void add_condition(json_t *conditions, const char *test, const char *key, json_t *value)
{
    json_object_set_new(gsi_json_object_in(conditions, test), key, value);
}

static void add_statement(json_t *statements, const struct gsi_fence *fence, const char *table_arn,
                          struct denial denial)
{
    json_t *conditions = json_object();
    add_condition(conditions, "ArnNotLike", "aws:PrincipalArn", json_string(replication_role));
    /* If the service did not supply the User-Agent, this lets everyone pass, which a probe then shows. */
    if (denial.exempts_token) {
        add_condition(conditions, "Null", "aws:UserAgent", json_string("false"));
        add_condition(conditions, "StringNotLike", "aws:UserAgent", gsi_json_format("*%s*", fence->token));
    }
    if (denial.from_s)
        add_condition(conditions, "DateGreaterThanEquals", "aws:CurrentTime", gsi_json_time(denial.from_s));
    if (denial.until_s)
        add_condition(conditions, "DateLessThan", "aws:CurrentTime", gsi_json_time(denial.until_s));
    json_array_append_new(
        statements, json_pack("{s:o,s:s,s:s,s:[s,s,s,s,s,s,s],s:s,s:o}", "Sid", sid_of(&denial, fence),
                              "Effect", "Deny", "Principal", "*", "Action", "dynamodb:PutItem",
                              "dynamodb:UpdateItem", "dynamodb:DeleteItem", "dynamodb:BatchWriteItem",
                              "dynamodb:PartiQLInsert", "dynamodb:PartiQLUpdate", "dynamodb:PartiQLDelete",
                              "Resource", table_arn, "Condition", conditions));
}

static json_t *statements_of_fence(const struct gsi_fence *fence, const char *table_arn)
{
    json_t *statements = json_array();
    switch (fence->kind) {
    case GSI_FENCE_NONE:
        break;
    case GSI_FENCE_CLOSED:
        add_statement(statements, fence, table_arn, (struct denial){"Closed", true, 0, 0});
        break;
    case GSI_FENCE_OPENING:
        add_statement(statements, fence, table_arn, (struct denial){"Closed", true, 0, fence->falls_s});
        add_statement(statements, fence, table_arn, (struct denial){"Closed", true, fence->lapses_s, 0});
        break;
    case GSI_FENCE_CLOSING:
        add_statement(statements, fence, table_arn,
                      (struct denial){"Paused", false, fence->falls_s, fence->lapses_s});
        break;
    case GSI_FENCE_RETIRED:
        add_statement(statements, fence, table_arn, (struct denial){"Retired", false, 0, 0});
        break;
    }
    return statements;
}

/* A new array. The policy language lets a list of one be written as its element. */
static json_t *list_at(const json_t *object, const char *path)
{
    json_t *value = gsi_json_at(object, path);
    return json_is_array(value) ? json_copy(value) : json_pack("[O*]", value);
}

/* The prefix alone is no proof: an owner may well name a grant to add-gsi's role "AddGsiAccess". */
static bool is_ours(const json_t *statement)
{
    const char *name = gsi_after(gsi_json_text(statement, "Sid"), SID_PREFIX);
    return name && (gsi_after(name, "Closed") || gsi_after(name, "Paused") || gsi_after(name, "Retired"));
}

/* A policy may not have two statements with one Sid. */
static bool has_twin(const json_t *statements, const json_t *statement)
{
    const char *sid = gsi_json_text(statement, "Sid");
    for (size_t i = 0; i < json_array_size(statements); i++) {
        const json_t *other = json_array_get(statements, i);
        if (*sid ? gsi_json_is(other, "Sid", sid) : json_equal(other, statement))
            return true;
    }
    return false;
}

static void add_others(json_t *statements, const json_t *policy, const json_t *except)
{
    json_t *all = list_at(policy, "Statement");
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *statement = json_array_get(all, i);
        if (!is_ours(statement) && !has_twin(except, statement))
            json_array_append_new(statements, json_deep_copy(statement));
    }
    json_decref(all);
}

json_t *gsi_fence_put(const json_t *policy, const struct gsi_fence *fence, const char *table_arn,
                      const json_t *carried)
{
    json_t *statements = json_array(), *newer = list_at(carried, "Statement");
    add_others(statements, policy, newer);
    add_others(statements, carried, NULL);
    json_decref(newer);
    json_t *ours = statements_of_fence(fence, table_arn);
    json_array_extend(statements, ours);
    json_decref(ours);
    if (!json_array_size(statements)) {
        json_decref(statements);
        return NULL;
    }
    json_t *document =
        json_is_object(policy) ? json_deep_copy(policy) : json_pack("{s:s}", "Version", "2012-10-17");
    json_object_set_new(document, "Statement", statements);
    return document;
}

json_t *gsi_fence_remove(const json_t *policy)
{
    return gsi_fence_put(policy, &(struct gsi_fence){0}, NULL, NULL);
}

static bool any_pattern_matches(const json_t *statement, const char *path, const char *text)
{
    json_t *patterns = list_at(statement, path);
    bool matches = false;
    for (size_t i = 0; i < json_array_size(patterns); i++) {
        const char *pattern = json_string_value(json_array_get(patterns, i));
        matches |= pattern && fnmatch(pattern, text, FNM_NOESCAPE | FNM_CASEFOLD) == 0;
    }
    json_decref(patterns);
    return matches;
}

/* Whether the statement denies something to everyone on that table, under its conditions. */
static bool denies_everyone(const json_t *statement, const char *table_arn)
{
    return gsi_json_is(statement, "Effect", "Deny") &&
           (any_pattern_matches(statement, "Principal", "anyone") ||
            any_pattern_matches(statement, "Principal.AWS", "anyone")) &&
           any_pattern_matches(statement, "Resource", table_arn);
}

static bool is_intact(const json_t *statement, const json_t *wanted, const char *table_arn)
{
    static const char *const parts[] = {"Sid", "Action", "Condition"};
    for (size_t i = 0; i < GSI_COUNT(parts); i++)
        if (!gsi_policy_part_is(json_object_get(statement, parts[i]), json_object_get(wanted, parts[i])))
            return false;
    return denies_everyone(statement, table_arn);
}

bool gsi_fence_is_in(const json_t *policy, const struct gsi_fence *fence, const char *table_arn)
{
    json_t *present = list_at(policy, "Statement"), *wanted = statements_of_fence(fence, table_arn);
    size_t ours = 0, intact = 0;
    for (size_t i = 0; i < json_array_size(present); i++) {
        ours += is_ours(json_array_get(present, i));
        for (size_t k = 0; k < json_array_size(wanted); k++)
            intact += is_intact(json_array_get(present, i), json_array_get(wanted, k), table_arn);
    }
    bool is_in = ours == intact && intact == json_array_size(wanted);
    json_decref(present);
    json_decref(wanted);
    return is_in;
}

bool gsi_fence_shows_retired(const json_t *policy, const char *own_token)
{
    json_t *statements = list_at(policy, "Statement");
    bool retired = false;
    for (size_t i = 0; i < json_array_size(statements); i++) {
        const char *token =
            gsi_after(gsi_json_text(json_array_get(statements, i), "Sid"), SID_PREFIX "Retired");
        retired |= token && !(own_token && gsi_after(token, own_token));
    }
    json_decref(statements);
    return retired;
}

static json_t *filter(const json_t *policy, bool (*drops)(const json_t *statement, const json_t *other),
                      const json_t *other)
{
    json_t *statements = list_at(policy, "Statement");
    for (size_t i = json_array_size(statements); i-- > 0;)
        if (drops(json_array_get(statements, i), other))
            json_array_remove(statements, i);
    json_t *document = json_array_size(statements) ? json_deep_copy(policy) : NULL;
    json_object_set_new(document, "Statement", statements);
    return document;
}

static bool may_deny_writes(const json_t *statement, const json_t *unused)
{
    (void)unused;
    return gsi_json_is(statement, "Effect", "Deny") &&
           (json_object_get(statement, "NotAction") ||
            any_pattern_matches(statement, "Action", "dynamodb:BatchWriteItem") ||
            any_pattern_matches(statement, "Action", "dynamodb:PutItem") ||
            any_pattern_matches(statement, "Action", "dynamodb:DeleteItem"));
}

json_t *gsi_policy_without_write_denials(const json_t *policy)
{
    return filter(policy, may_deny_writes, NULL);
}

static bool is_in_policy(const json_t *statement, const json_t *policy)
{
    json_t *alone = json_pack("{s:O}", "Statement", statement);
    bool is_in = gsi_policy_covers(policy, alone);
    json_decref(alone);
    return is_in;
}

json_t *gsi_policy_minus(const json_t *policy, const json_t *other)
{
    return filter(policy, is_in_policy, other);
}

bool gsi_policy_denies_all_writes(const json_t *policy, const char *table_arn)
{
    json_t *statements = list_at(policy, "Statement");
    bool denies = false;
    for (size_t i = 0; i < json_array_size(statements); i++) {
        const json_t *statement = json_array_get(statements, i);
        denies |= denies_everyone(statement, table_arn) && !json_object_get(statement, "Condition") &&
                  any_pattern_matches(statement, "Action", "dynamodb:PutItem");
    }
    json_decref(statements);
    return denies;
}
