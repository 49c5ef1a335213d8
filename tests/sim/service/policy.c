#include "service/policy.h"

#include <inttypes.h>

#include "base/json.h"
#include "core/dice.h"
#include "core/trace.h"
#include "service/habits.h"
#include "service/observer.h"
#include "service/operations.h"
#include "service/policy_document.h"

#define PENDING (2 * SECOND)
#define COOLDOWN (15 * SECOND)

static const char *text_of(const json_t *document)
{
    char *dumped = json_dumps(document, JSON_COMPACT | JSON_SORT_KEYS);
    const char *text = format("%s", dumped ? dumped : "");
    free(dumped);
    return text;
}

static struct policy *add_revision(const struct request *request, struct table *table, json_t *document)
{
    struct policy *policy = keep(sizeof *policy);
    *policy = (struct policy){.document = document,
                              .text = text_of(document),
                              .revision = format("%" PRId64, now() / MS),
                              .by = request->from,
                              .changed = now(),
                              .previous = table->policy};
    return table->policy = policy;
}

bool policy_set_at_creation(struct request *request, struct table *table)
{
    json_t *document = policy_document_read(request, wire_unescaped(request->body, "ResourcePolicy"));
    if (!document)
        return false;
    add_revision(request, table, document);
    observe_policy_change(table);
    return true;
}

static bool is_enforced(const struct policy *policy)
{
    return now() >= policy->enforced_by ||
           (now() >= policy->enforced_from && now() >= roll(policy->enforced_from, policy->enforced_by));
}

bool policy_allows(struct request *request, const struct table *table, const char *action)
{
    const struct policy *policy = table->policy;
    while (policy && !is_enforced(policy))
        policy = policy->previous;
    if (!policy || !policy->document ||
        !policy_document_denies(policy->document, request, action, table->arn,
                                now() - roll(0, habits.policy_blur)))
        return true;
    return refuse(request, "AccessDeniedException",
                  "User: arn:aws:sts::" ACCOUNT
                  ":assumed-role/%s/session is not authorized to perform: dynamodb:%s "
                  "on resource: %s with an explicit deny in a resource-based policy",
                  author_name(request->from.author), action, table->arn);
}

bool policy_refuses(const struct policy *policy, const struct table *table, micros time)
{
    static const struct request write = {.from = {BY_APPLICATION}, .user_agent = "aws-sdk"};
    return policy && policy_document_denies(policy->document, &write, "PutItem", table->arn, time);
}

unsigned policy_answers(const struct table *table)
{
    unsigned answers = 0;
    for (const struct policy *policy = table->policy;; policy = policy->previous) {
        if (!policy || now() >= policy->enforced_from)
            answers |= policy_refuses(policy, table, now()) ? MAY_REFUSE : MAY_TAKE;
        if (!policy || now() >= policy->enforced_by)
            return answers;
    }
}

static bool not_found(struct request *request, const struct table *table)
{
    return refuse(request, "PolicyNotFoundException",
                  "Resource-based policy not found for the provided ResourceArn: %s", table->arn);
}

bool get_resource_policy(struct request *request, struct table *table)
{
    const struct policy *policy = table->policy;
    while (policy && policy->shown_from > now())
        policy = policy->previous;
    if (!policy || !policy->document || !same(wire_text(request->body, "ResourceArn"), table->arn))
        return not_found(request, table);
    reply(request, "{'RevisionId':'%s','Policy':", policy->revision);
    gsi_buf_add_quoted(&request->reply, gsi_span_of(policy->text));
    reply(request, "}");
    return true;
}

static bool check_revision(struct request *request, const struct table *table)
{
    const char *expected = wire_text(request->body, "ExpectedRevisionId");
    if (!starts_with(wire_text(request->body, "ResourceArn"), "arn:"))
        return refuse(request, "ValidationException", "Invalid ResourceArn");
    if (!same(wire_text(request->body, "ResourceArn"), table->arn))
        return refuse_unmodelled(request, "a stream's policy");
    bool has_one = table->policy && table->policy->document;
    return !*expected || same(expected, has_one ? table->policy->revision : "NO_POLICY") ||
           not_found(request, table);
}

static bool check_cooldown(struct request *request, const struct table *table)
{
    micros age = table->policy ? now() - table->policy->changed : NEVER;
    if (age < PENDING)
        return refuse(request, "ResourceInUseException",
                      "Attempt to change a resource which is still in use: Table is pending previous "
                      "resource-based policy update: %s",
                      table->name);
    return age >= COOLDOWN ||
           refuse(request, "ThrottlingException",
                  "Resource-based policy for table %s modified within the previous 15000 milliseconds.",
                  table->name);
}

/* Takes over `document`, which is NULL for a deletion. Asking for what is there already changes nothing. */
static bool change(struct request *request, struct table *table, json_t *document)
{
    if (same(text_of(document), table->policy ? table->policy->text : "") ||
        !check_cooldown(request, table)) {
        json_decref(document);
    } else {
        struct policy *policy = add_revision(request, table, document);
        policy->shown_from = now() + roll(SECOND, LONGEST_POLICY_READ_LAG);
        policy->enforced_by = now() + (chance(50) ? habits.policy_lag : roll(0, habits.policy_lag));
        policy->enforced_from = chance(50) ? policy->enforced_by : roll(now(), policy->enforced_by);
        TRACE(STORY, "service", "the new policy of %s is enforced in %s to %s", table->name,
              length_text(policy->enforced_from - now()), length_text(policy->enforced_by - now()));
        observe_policy_change(table);
    }
    if (!request->error)
        reply(request, "{'RevisionId':'%s'}", table->policy ? table->policy->revision : "");
    return !request->error;
}

bool put_resource_policy(struct request *request, struct table *table)
{
    if (!check_revision(request, table))
        return false;
    json_t *document = policy_document_read(request, wire_unescaped(request->body, "Policy"));
    if (document && !wire_flag(request->body, "ConfirmRemoveSelfResourceAccess") &&
        policy_document_denies(document, request, "PutResourcePolicy", table->arn, now())) {
        json_decref(document);
        return refuse(
            request, "AccessDeniedException",
            "The new resource policy will not allow you to update the resource policy in the future.");
    }
    return document && change(request, table, document);
}

bool delete_resource_policy(struct request *request, struct table *table)
{
    return check_revision(request, table) && change(request, table, NULL);
}
