/* A fetch runs on a task of its own, so that it goes on while requests are sent with the old keys, and needs
 * no call to drive it. A fetch that fails is only a warning for as long as the old keys last. */
#include "aws/credentials.h"

#include <openssl/crypto.h>

enum {
    RENEW_AHEAD_MS = 15 * 60 * 1000,
    SHORTEST_PAUSE_MS = 1000,
    PAUSE_AFTER_FAILURE_MS = 30 * 1000,
    PAUSE_IF_EXPIRED_MS = 10 * 1000,
};

/* In the AWS CLI's order. */
static const struct gsi_source *const chain[] = {
    &gsi_source_environment,  &gsi_source_mfa,      &gsi_source_role,
    &gsi_source_web_identity, &gsi_source_sso,      &gsi_source_credentials_file,
    &gsi_source_login,        &gsi_source_process,  &gsi_source_config_file,
    &gsi_source_container,    &gsi_source_instance,
};

struct gsi_credentials {
    struct gsi_identity identity; /* first, so that its functions can find the rest */
    struct gsi_task task;
    struct gsi_task *owner;
    struct gsi_credential_lookup lookup;
    size_t source; /* in the chain */
    bool is_fetching;
    struct gsi_keys keys;
    uint64_t usable_until_ms;
    uint64_t fetch_at_ms;
    struct gsi_error failure; /* of the last fetch */
};

static void free_secret(char *secret)
{
    if (secret)
        OPENSSL_cleanse(secret, strlen(secret));
    free(secret);
}

static void free_keys(struct gsi_keys *keys)
{
    free(keys->id);
    free_secret(keys->secret);
    free_secret(keys->token);
}

static void release_source(struct gsi_credentials *credentials)
{
    if (credentials->lookup.state)
        chain[credentials->source]->release(credentials->lookup.state);
    credentials->lookup.state = NULL;
}

static void name_origin(struct gsi_credentials *credentials)
{
    const struct gsi_source *source = chain[credentials->source];
    const struct gsi_credential_lookup *lookup = &credentials->lookup;
    free(credentials->identity.origin);
    credentials->identity.origin = source->scope & (GSI_SCOPE_ROLE | GSI_SCOPE_PROFILE) && lookup->profile
                                       ? gsi_format("%s (profile \"%s\")", source->name, lookup->profile_name)
                                       : gsi_strdup(source->name);
}

/* Some credential programs date their keys by this machine's clock, however wrong. Keys that have expired by
 * both clocks are still tried, since it is the service that decides. */
static void schedule_renewal(struct gsi_credentials *credentials, uint64_t now_ms)
{
    credentials->usable_until_ms = credentials->fetch_at_ms = UINT64_MAX;
    if (credentials->keys.expires_s == 0)
        return;
    const struct gsi_session *session = credentials->lookup.session;
    double life_s = credentials->keys.expires_s - gsi_session_time(session);
    if (life_s <= 0)
        life_s += session->skew_s;
    if (life_s <= 0) {
        credentials->fetch_at_ms = now_ms + PAUSE_IF_EXPIRED_MS;
        return;
    }
    uint64_t life_ms = GSI_MAX((uint64_t)(life_s * 1000), SHORTEST_PAUSE_MS);
    credentials->usable_until_ms = now_ms + life_ms;
    credentials->fetch_at_ms =
        now_ms + GSI_MAX(life_ms - GSI_MIN(life_ms / 2, RENEW_AHEAD_MS), SHORTEST_PAUSE_MS);
}

static void adopt_keys(struct gsi_credentials *credentials, uint64_t now_ms)
{
    struct gsi_credential_lookup *lookup = &credentials->lookup;
    lookup->keys.generation = credentials->keys.generation + 1;
    free_keys(&credentials->keys);
    credentials->keys = lookup->keys;
    lookup->keys = (struct gsi_keys){0};
    credentials->failure.code = GSI_OK;
    schedule_renewal(credentials, now_ms);
    gsi_task_note(credentials->owner, GSI_DEBUG, "%s credentials from %s",
                  lookup->is_renewal ? "renewed" : "using", credentials->identity.origin);
    lookup->is_renewal = true;
}

static void record_failure(struct gsi_credentials *credentials, enum gsi_answer answer, uint64_t now_ms)
{
    struct gsi_credential_lookup *lookup = &credentials->lookup;
    struct gsi_error *failure = &credentials->failure;
    failure->code = GSI_OK;
    /* The cause's aws_type is not copied: a caller would take it for DynamoDB's answer. */
    if (answer == GSI_BROKEN || lookup->is_renewal)
        gsi_fail(failure, GSI_E_CREDENTIALS, "cannot %s credentials from %s: %s",
                 lookup->is_renewal ? "renew" : "get", credentials->identity.origin,
                 answer == GSI_BROKEN ? credentials->task.error.message : "it has none now");
    else if (lookup->parent)
        gsi_fail(failure, GSI_E_CREDENTIALS,
                 "its source_profile or credential_source has no credentials. Set them up");
    else
        gsi_fail(failure, GSI_E_CREDENTIALS,
                 "no AWS credentials were found for profile \"%s\". Set AWS_ACCESS_KEY_ID and "
                 "AWS_SECRET_ACCESS_KEY, give --profile, or run `aws configure`",
                 lookup->profile_name);
    credentials->task.error.code = GSI_OK;

    uint64_t left_ms = credentials->usable_until_ms > now_ms ? credentials->usable_until_ms - now_ms : 0;
    credentials->fetch_at_ms = now_ms + GSI_CLAMP(left_ms / 2, SHORTEST_PAUSE_MS, PAUSE_AFTER_FAILURE_MS);
    if (left_ms)
        gsi_task_note(credentials->owner, GSI_WARNING, "%s (going on with the current ones)",
                      failure->message);
}

static enum gsi_answer ask_sources(struct gsi_credentials *credentials)
{
    struct gsi_credential_lookup *lookup = &credentials->lookup;
    for (;; credentials->source++) {
        const struct gsi_source *source = chain[credentials->source];
        enum gsi_answer answer = source->scope & lookup->scope ? source->step(lookup) : GSI_ABSENT;
        if (answer != GSI_ABSENT || lookup->is_renewal || credentials->source + 1 == GSI_COUNT(chain))
            return answer;
        release_source(credentials);
    }
}

static void step(void *owner)
{
    struct gsi_credentials *credentials = owner;
    enum gsi_answer answer = credentials->is_fetching ? ask_sources(credentials) : GSI_PENDING;
    if (answer == GSI_PENDING)
        return;
    if (!chain[credentials->source]->keeps_state)
        release_source(credentials);
    name_origin(credentials);
    uint64_t now_ms = gsi_task_now_ms(&credentials->task);
    if (answer == GSI_FOUND)
        adopt_keys(credentials, now_ms);
    else
        record_failure(credentials, answer, now_ms);
    credentials->is_fetching = false;
    gsi_task_wake(credentials->owner);
}

static void pass_note(void *owner, enum gsi_level level, const char *text)
{
    const struct gsi_credentials *credentials = owner;
    gsi_task_note(credentials->owner, level, "%s", text);
}

static const struct gsi_keys *get_keys(struct gsi_identity *identity, struct gsi_error *error)
{
    struct gsi_credentials *credentials = (struct gsi_credentials *)identity;
    uint64_t now_ms = gsi_task_now_ms(&credentials->task);
    if (!credentials->is_fetching && now_ms >= credentials->fetch_at_ms) {
        credentials->is_fetching = true;
        gsi_task_wake(&credentials->task);
    }
    if (now_ms < credentials->usable_until_ms)
        return &credentials->keys;
    if (!credentials->is_fetching && credentials->failure.code)
        gsi_fail_with(error, &credentials->failure);
    return NULL;
}

static void reject_keys(struct gsi_identity *identity, unsigned generation)
{
    struct gsi_credentials *credentials = (struct gsi_credentials *)identity;
    if (generation == credentials->keys.generation && credentials->usable_until_ms)
        credentials->usable_until_ms = credentials->fetch_at_ms = 0;
}

static struct gsi_identity *create(struct gsi_task *owner, struct gsi_credential_lookup lookup)
{
    struct gsi_credentials *credentials = gsi_alloc(1, sizeof *credentials);
    gsi_task_init(&credentials->task, owner->loop, step, credentials);
    credentials->task.note = pass_note;
    credentials->task.verbose = true; /* the owner's task filters the notes */
    credentials->owner = owner;
    credentials->lookup = lookup;
    credentials->lookup.task = &credentials->task;
    credentials->lookup.profile = json_object_get(lookup.session->config.profiles, lookup.profile_name);
    credentials->identity = (struct gsi_identity){get_keys, reject_keys, NULL};
    return &credentials->identity;
}

struct gsi_identity *gsi_credentials_new(struct gsi_task *task, struct gsi_session *session)
{
    unsigned scope = GSI_SCOPE_ROLE | GSI_SCOPE_PROFILE | GSI_SCOPE_CONTAINER | GSI_SCOPE_INSTANCE |
                     (session->config.profile_from_flag ? 0 : GSI_SCOPE_ENVIRONMENT);
    return create(task, (struct gsi_credential_lookup){.session = session,
                                                       .scope = scope,
                                                       .profile_name = session->config.profile_name});
}

struct gsi_identity *gsi_credentials_for_role(const struct gsi_credential_lookup *parent,
                                              const char *profile_name, unsigned scope)
{
    return create(parent->task, (struct gsi_credential_lookup){.session = parent->session,
                                                               .parent = parent,
                                                               .scope = scope,
                                                               .profile_name = profile_name});
}

void gsi_credentials_free(struct gsi_identity *identity)
{
    struct gsi_credentials *credentials = (struct gsi_credentials *)identity;
    if (!credentials)
        return;
    release_source(credentials);
    free_keys(&credentials->keys);
    free(credentials->identity.origin);
    gsi_task_close(&credentials->task, free);
}
