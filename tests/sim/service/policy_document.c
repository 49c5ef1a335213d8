#include "service/policy_document.h"

#include <fnmatch.h>
#include <strings.h>
#include <time.h>

#include "base/json.h"

#define ROOT_ARN "arn:aws:iam::" ACCOUNT ":root"

enum { MOST_BYTES = 20480, ACCOUNT_DIGITS = 12 };

enum test { BEFORE, UP_TO, AFTER, FROM, IS_NULL, EQUALS, LIKE };

static const struct comparison {
    const char *name;
    enum test test;
    bool negated;
} comparisons[] = {
    {"DateLessThan", BEFORE},
    {"DateLessThanEquals", UP_TO},
    {"DateGreaterThan", AFTER},
    {"DateGreaterThanEquals", FROM},
    {"Null", IS_NULL},
    {"StringEquals", EQUALS},
    {"StringNotEquals", EQUALS, true},
    {"StringLike", LIKE},
    {"StringNotLike", LIKE, true},
    {"ArnEquals", LIKE},
    {"ArnNotEquals", LIKE, true},
    {"ArnLike", LIKE},
    {"ArnNotLike", LIKE, true},
};

static const struct comparison *comparison_named(const char *name)
{
    for (size_t i = 0; i < GSI_COUNT(comparisons); i++)
        if (same(comparisons[i].name, name))
            return &comparisons[i];
    return NULL;
}

/* A policy may give one value where it could give a list. NULL past the end. */
static json_t *nth(const json_t *values, size_t n)
{
    return json_is_array(values) ? json_array_get(values, n) : (n ? NULL : (json_t *)values);
}

static const char *text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : (json_is_true(value) ? "true" : "false");
}

/* From RFC 3339 in UTC, or seconds since 1970. */
static micros time_of(const json_t *value)
{
    struct tm parts = {0};
    const char *rest = strptime(text_of(value), "%Y-%m-%dT%H:%M:%S", &parts);
    if (rest)
        return timegm(&parts) * SECOND + (micros)(strtod(rest, NULL) * SECOND);
    return (json_is_integer(value) ? json_integer_value(value) : strtoll(text_of(value), NULL, 10)) * SECOND;
}

static bool passes(enum test test, const json_t *wanted, const char *actual, micros time)
{
    switch (test) {
    case BEFORE:
        return time < time_of(wanted);
    case UP_TO:
        return time <= time_of(wanted);
    case AFTER:
        return time > time_of(wanted);
    case FROM:
        return time >= time_of(wanted);
    case IS_NULL:
        return same(text_of(wanted), "true") == !actual;
    case EQUALS:
        return actual && same(text_of(wanted), actual);
    default:
        return actual && fnmatch(text_of(wanted), actual, FNM_NOESCAPE) == 0;
    }
}

static bool passes_any(enum test test, const json_t *values, const char *actual, micros time)
{
    for (size_t i = 0; nth(values, i); i++)
        if (passes(test, nth(values, i), actual, time))
            return true;
    return false;
}

/* Returns whether the key is one that is modelled. The time is compared as a number, and has no text. */
static bool look_up(const struct request *request, const char *key, const char **value)
{
    if (strcasecmp(key, "aws:UserAgent") == 0)
        *value = request->user_agent;
    else if (strcasecmp(key, "aws:PrincipalArn") == 0)
        *value = principal_of(request);
    else if (strcasecmp(key, "aws:CurrentTime") == 0)
        *value = "";
    else
        return false;
    return true;
}

static bool conditions_hold(const json_t *statement, const struct request *request, micros time)
{
    const char *name = NULL, *key = NULL, *actual = NULL;
    json_t *keys = NULL, *values = NULL;
    json_object_foreach (json_object_get(statement, "Condition"), name, keys) {
        const struct comparison *comparison = comparison_named(name);
        json_object_foreach (keys, key, values)
            if (!comparison || !look_up(request, key, &actual) ||
                passes_any(comparison->test, values, actual, time) == comparison->negated)
                return false;
    }
    return true;
}

static bool names_caller(const json_t *statement, const struct request *request)
{
    const json_t *principals = json_object_get(statement, "Principal");
    if (json_is_object(principals))
        principals = json_object_get(principals, "AWS");
    return passes_any(EQUALS, principals, ROOT_ARN, 0) ||
           passes_any(LIKE, principals, principal_of(request), 0);
}

bool policy_document_denies(const json_t *document, const struct request *request, const char *action,
                            const char *resource, micros time)
{
    const json_t *statements = json_object_get(document, "Statement"), *statement = NULL;
    for (size_t i = 0; (statement = nth(statements, i)); i++)
        if (gsi_json_is(statement, "Effect", "Deny") &&
            passes_any(LIKE, json_object_get(statement, "Action"), format("dynamodb:%s", action), 0) &&
            passes_any(LIKE, json_object_get(statement, "Resource"), resource, 0) &&
            names_caller(statement, request) && conditions_hold(statement, request, time))
            return true;
    return false;
}

json_t *policy_document_statement(const json_t *document, size_t n)
{
    return nth(json_object_get(document, "Statement"), n);
}

bool statement_is_fence(const json_t *statement)
{
    return starts_with(gsi_json_text(statement, "Sid"), "AddGsi");
}

micros policy_document_next_date(const json_t *document, micros after)
{
    micros next = NEVER;
    const json_t *statement = NULL;
    for (size_t i = 0; (statement = policy_document_statement(document, i)); i++) {
        const char *name = NULL;
        json_t *keys = NULL;
        json_object_foreach (json_object_get(statement, "Condition"), name, keys) {
            const json_t *date = json_object_get(keys, "aws:CurrentTime");
            if (date && time_of(date) > after)
                next = GSI_MIN(next, time_of(date));
        }
    }
    return next;
}

/* A new value, with lists of one as their element and an account under "AWS" as its root. */
static json_t *normalised(const char *member, json_t *value)
{
    const char *name = NULL, *text = json_string_value(value);
    json_t *part = NULL;
    size_t i = 0;
    if (text && same(member, "AWS") && strspn(text, "0123456789") == ACCOUNT_DIGITS)
        return gsi_json_format("arn:aws:iam::%s:root", text);
    if (json_array_size(value) == 1 && !same(member, "Statement"))
        return normalised(member, json_array_get(value, 0));
    if (!json_is_array(value) && !json_is_object(value))
        return json_incref(value);
    json_t *copy = json_is_array(value) ? json_array() : json_object();
    json_array_foreach (value, i, part)
        json_array_append_new(copy, normalised(member, part));
    json_object_foreach (value, name, part)
        json_object_set_new(copy, name, normalised(name, part));
    return copy;
}

static bool invalid(struct request *request, const char *why)
{
    return refuse(request, "ValidationException",
                  "One or more parameter values were invalid: Invalid policy document: %s", why);
}

static bool check_conditions(struct request *request, const json_t *statement)
{
    const char *name = NULL, *key = NULL, *actual = NULL;
    json_t *keys = NULL, *values = NULL;
    json_object_foreach (json_object_get(statement, "Condition"), name, keys)
        json_object_foreach (keys, key, values)
            if (!comparison_named(name) || !look_up(request, key, &actual))
                return refuse_unmodelled(request, format("the condition %s on %s", name, key));
    return true;
}

static bool check_statement(struct request *request, const json_t *statement)
{
    static const char *const no_actions[] = {"dynamodb:TransactWriteItems", "dynamodb:ExecuteStatement",
                                             "dynamodb:BatchExecuteStatement", "dynamodb:ListStreams"};
    const json_t *actions = json_object_get(statement, "Action");
    if (!actions || !json_object_get(statement, "Principal") || !json_object_get(statement, "Resource"))
        return refuse_unmodelled(request, "a statement without Principal, Action and Resource");
    for (size_t i = 0; i < GSI_COUNT(no_actions); i++)
        if (passes_any(EQUALS, actions, no_actions[i], 0))
            return invalid(request, format("The following action names are invalid: %s", no_actions[i]));
    if (gsi_json_is(statement, "Effect", "Deny"))
        return check_conditions(request, statement);
    return !(gsi_json_is(statement, "Principal", "*") || gsi_json_is(statement, "Principal.AWS", "*")) ||
           refuse(request, "AccessDeniedException", "The policy grants public access, which is blocked");
}

static bool check_document(struct request *request, const json_t *document)
{
    const json_t *statements = json_object_get(document, "Statement"), *statement = NULL;
    if (!json_object_get(document, "Version") || !nth(statements, 0))
        return invalid(request, "it needs a Version and a Statement");
    for (size_t i = 0; (statement = nth(statements, i)); i++) {
        const char *sid = gsi_json_text(statement, "Sid");
        for (size_t k = 0; k < i && *sid; k++)
            if (gsi_json_is(nth(statements, k), "Sid", sid))
                return invalid(request, "The Statement Ids in the policy are not unique");
        if (!check_statement(request, statement))
            return false;
    }
    return true;
}

json_t *policy_document_read(struct request *request, const char *text)
{
    json_t *given = gsi_json_parse(gsi_span_of(text));
    json_t *document = normalised("", given);
    json_decref(given);
    if (strlen(text) > MOST_BYTES ? invalid(request, "it is too large") : check_document(request, document))
        return document;
    json_decref(document);
    return NULL;
}
