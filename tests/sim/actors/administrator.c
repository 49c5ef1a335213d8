#include "actors/administrator.h"

#include "base/json.h"
#include "core/dice.h"
#include "core/trace.h"
#include "scenario.h"
#include "service/policy.h"
#include "service/policy_document.h"
#include "service/service.h"

#define RETRY (2 * SECOND)

enum edit { ADD_STATEMENT, REMOVE_FENCE, WEAKEN_FENCE, EDIT_COUNT };

static bool at_work;
static int tamper_percent;

void administrator_begin(void)
{
    at_work = true;
    tamper_percent = scenario.fenced && chance(55) ? 75 : 0;
}

void administrator_end(void)
{
    at_work = false;
}

/* None of them concerns the application or add-gsi. */
static json_t *new_statement(const struct table *table)
{
    static int count;
    bool allows = chance(50);
    const char *sid = chance(80) ? format("Rule%d", ++count) : NULL;
    return json_pack("{s:s*,s:s,s:{s:s},s:s,s:s}", "Sid", sid, "Effect", allows ? "Allow" : "Deny",
                     "Principal", "AWS", format("arn:aws:iam::" ACCOUNT ":role/guest%d", ++count), "Action",
                     allows ? "dynamodb:Query" : "dynamodb:PutItem", "Resource", table->arn);
}

/* A weakened fence keeps its Sid, and still denies a probe. */
static json_t *edited_statements(const struct table *table, enum edit edit)
{
    json_t *statements = json_array();
    const json_t *statement = NULL;
    for (size_t i = 0; table->policy && (statement = policy_document_statement(table->policy->document, i));
         i++) {
        if (statement_is_fence(statement) && edit == REMOVE_FENCE)
            continue;
        json_t *copy = json_deep_copy(statement);
        if (statement_is_fence(statement) && edit == WEAKEN_FENCE)
            json_object_set_new(copy, "Action", json_string("dynamodb:DeleteItem"));
        json_array_append_new(statements, copy);
    }
    if (edit == ADD_STATEMENT)
        json_array_append_new(statements, new_statement(table));
    return statements;
}

/* Takes over `statements`. Gives the error's type, or NULL. */
static const char *put_policy(const struct table *table, json_t *statements)
{
    json_t *document = json_pack("{s:s,s:o}", "Version", "2012-10-17", "Statement", statements);
    char *text = json_dumps(document, JSON_COMPACT);
    struct gsi_buf quoted = {0};
    gsi_buf_add_quoted(&quoted, gsi_span_of(text));
    const char *error =
        json_array_size(statements)
            ? service_call(BY_OWNER, "PutResourcePolicy", "{'ResourceArn':'%s','Policy':%s}", table->arn,
                           gsi_buf_text(&quoted))
            : service_call(BY_OWNER, "DeleteResourcePolicy", "{'ResourceArn':'%s'}", table->arn);
    gsi_buf_free(&quoted);
    free(text);
    json_decref(document);
    return error;
}

static void make_edit(void *subject, int64_t edit)
{
    static const char *const deeds[EDIT_COUNT] = {"adds a statement to", "REMOVES THE FENCE of",
                                                  "WEAKENS THE FENCE of"};
    const struct table *table = subject;
    const struct policy *before = table->policy;
    if (!at_work || !table->status)
        return;
    if (put_policy(table, edited_statements(table, (enum edit)edit)))
        schedule(RETRY, make_edit, subject, edit);
    else if (table->policy != before)
        TRACE(STORY, "admin", "%s %s", deeds[edit], table->name);
}

bool administrator_tampers(void)
{
    return tamper_percent != 0;
}

void administrator_open_target(void)
{
    make_edit(table_find(scenario.target), REMOVE_FENCE);
}

void administrator_edit(micros delay)
{
    struct table *table = table_find(chance(50) ? scenario.source : scenario.target);
    enum edit edit = ADD_STATEMENT;
    if (chance(tamper_percent))
        edit = chance(70) ? REMOVE_FENCE : WEAKEN_FENCE;
    if (table)
        schedule(delay, make_edit, table, edit);
}
