/* Keys that the platform serves over HTTP: to a container (ECS, EKS Pod Identity, CodeBuild) or to an EC2
 * instance. These requests never go through a proxy. */
#include "aws/source.h"

#include <arpa/inet.h>
#include <strings.h>

#include "net/http.h"
#include "net/url.h"

#define REPLY_LIMIT GSI_MB
#define ROLES_PATH "/latest/meta-data/iam/security-credentials/"

enum { ATTEMPTS = 3, RETRY_DELAY_MS = 250, CONTAINER_STALL_MS = 2000, INSTANCE_STALL_MS = 1000 };

enum stage { CONTAINER_KEYS, INSTANCE_TOKEN, INSTANCE_ROLE, INSTANCE_KEYS };

struct fetch {
    struct gsi_task *task;
    struct gsi_http *http;
    enum stage stage;
    struct gsi_endpoint endpoint;
    struct gsi_buf url, header, reply;
    unsigned attempts_left;
    bool sent;
    uint64_t send_at_ms;
};

static void release(void *state)
{
    struct fetch *fetch = state;
    gsi_http_free(fetch->http);
    gsi_endpoint_free(&fetch->endpoint);
    gsi_buf_free(&fetch->url);
    gsi_buf_free(&fetch->header);
    gsi_buf_free(&fetch->reply);
    free(fetch);
}

static void on_exchange_over(void *task)
{
    gsi_task_wake(task);
}

static struct fetch *open_fetch(struct gsi_credential_lookup *lookup, const char *url, const char *origin)
{
    struct fetch *fetch = gsi_alloc(1, sizeof *fetch);
    lookup->state = fetch;
    fetch->task = lookup->task;
    fetch->http =
        gsi_http_new(lookup->session->multi, (struct gsi_http_owner){lookup->task, on_exchange_over, NULL});
    return gsi_endpoint_parse(&fetch->endpoint, url, origin, &lookup->task->error) ? fetch : NULL;
}

static void enter(struct fetch *fetch, enum stage stage, const char *base, const char *path)
{
    fetch->stage = stage;
    fetch->attempts_left = ATTEMPTS;
    fetch->url.size = 0;
    gsi_buf_printf(&fetch->url, "%s%s", base, path);
}

static void send_request(struct fetch *fetch)
{
    struct gsi_http_request request = {
        .method = fetch->stage == INSTANCE_TOKEN ? GSI_HTTP_PUT : GSI_HTTP_GET,
        .url = gsi_buf_text(&fetch->url),
        .direct = true,
        .headers = {fetch->header.size ? gsi_buf_text(&fetch->header) : NULL},
        .reply = &fetch->reply,
        .reply_limit = REPLY_LIMIT,
        .stall_ms = fetch->stage == CONTAINER_KEYS ? CONTAINER_STALL_MS : INSTANCE_STALL_MS,
    };
    gsi_http_start(fetch->http, &request);
    fetch->sent = true;
    fetch->attempts_left--;
}

/* The stage's final result, or NULL while waiting. With `may_be_absent`, no answer means no retry. */
static const struct gsi_http_result *poll_stage(struct fetch *fetch, bool may_be_absent)
{
    const struct gsi_http_result *result = fetch->sent ? gsi_http_result(fetch->http) : NULL;
    if (result) {
        fetch->sent = false;
        bool is_transient = result->outcome == GSI_HTTP_ANSWERED
                                ? result->status >= 500 || result->status == 429
                                : !may_be_absent;
        if (!is_transient || !fetch->attempts_left)
            return result;
        fetch->send_at_ms = gsi_task_now_ms(fetch->task) + RETRY_DELAY_MS;
    }
    if (!fetch->sent && gsi_task_reached(fetch->task, fetch->send_at_ms))
        send_request(fetch);
    return NULL;
}

static bool has_status(const struct gsi_http_result *result, int status)
{
    return result->outcome == GSI_HTTP_ANSWERED && result->status == status;
}

/* Only the host is named: a container's path is itself a kind of secret. */
static enum gsi_answer report(struct gsi_credential_lookup *lookup, const struct gsi_http_result *result)
{
    const struct fetch *fetch = lookup->state;
    if (result->outcome == GSI_HTTP_ANSWERED)
        gsi_source_fail(lookup, "%s answered HTTP %d", fetch->endpoint.host, result->status);
    else
        gsi_source_fail(lookup, "%s: %s", fetch->endpoint.host, result->failure);
    gsi_error_advise(&lookup->task->error, "Check the role that is attached here");
    return GSI_BROKEN;
}

static enum gsi_answer read_keys(struct gsi_credential_lookup *lookup, const struct gsi_http_result *result)
{
    const struct fetch *fetch = lookup->state;
    if (!has_status(result, 200))
        return report(lookup, result);
    json_t *document = gsi_json_parse(gsi_buf_span(&fetch->reply));
    enum gsi_answer answer =
        json_object_get(document, "AccessKeyId")
            ? gsi_source_found_in(lookup, document, "Token")
            : gsi_source_fail(lookup, "%s answered without keys. Check the role that is attached here",
                              fetch->endpoint.host);
    json_decref(document);
    return answer;
}

/* Over plain HTTP, the token and the keys must not leave the machine. */
static bool is_safe_for_container(const struct gsi_endpoint *endpoint)
{
    static const char *const hosts[] = {"localhost", "[::1]", "169.254.170.2", "169.254.170.23",
                                        "[fd00:ec2::23]"};
    for (size_t i = 0; i < GSI_COUNT(hosts); i++)
        if (strcmp(endpoint->host, hosts[i]) == 0)
            return true;
    struct in_addr address;
    return gsi_after(endpoint->url, "https:") || (inet_pton(AF_INET, endpoint->host, &address) == 1 &&
                                                  ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

static bool set_container_token(struct gsi_credential_lookup *lookup, struct fetch *fetch)
{
    const char *path = gsi_env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    char *token =
        path ? gsi_source_read_token(lookup, path) : gsi_strdup(gsi_env("AWS_CONTAINER_AUTHORIZATION_TOKEN"));
    if (token && strpbrk(token, "\r\n"))
        gsi_source_fail(lookup, "the authorization token holds a line break. Remove it");
    else if (token)
        gsi_buf_printf(&fetch->header, "Authorization: %s", token);
    free(token);
    return !gsi_task_failed(lookup->task);
}

static bool begin_container(struct gsi_credential_lookup *lookup, const char *base, const char *path,
                            const char *variable)
{
    char *url = gsi_format("%s%s", base, path);
    struct fetch *fetch = open_fetch(lookup, url, variable);
    if (fetch && !is_safe_for_container(&fetch->endpoint))
        gsi_source_fail(lookup, "%s names %s over plain HTTP. Use HTTPS, or a loopback address", variable,
                        fetch->endpoint.host);
    else if (fetch && set_container_token(lookup, fetch))
        enter(fetch, CONTAINER_KEYS, url, "");
    free(url);
    return !gsi_task_failed(lookup->task);
}

static enum gsi_answer ask_container(struct gsi_credential_lookup *lookup)
{
    bool is_relative = gsi_env("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *variable =
        is_relative ? "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI" : "AWS_CONTAINER_CREDENTIALS_FULL_URI";
    const char *uri = gsi_env(variable);
    if (!uri)
        return GSI_ABSENT;
    if (!lookup->state && !begin_container(lookup, is_relative ? "http://169.254.170.2" : "", uri, variable))
        return GSI_BROKEN;
    const struct gsi_http_result *result = poll_stage(lookup->state, false);
    return result ? read_keys(lookup, result) : GSI_PENDING;
}

static bool begin_instance(struct gsi_credential_lookup *lookup)
{
    const struct gsi_config *config = &lookup->session->config;
    const char *url =
        gsi_config_text(config, "AWS_EC2_METADATA_SERVICE_ENDPOINT", "ec2_metadata_service_endpoint");
    const char *mode = gsi_config_text(config, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE",
                                       "ec2_metadata_service_endpoint_mode");
    if (!url)
        url = mode && strcasecmp(mode, "IPv6") == 0 ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
    struct fetch *fetch = open_fetch(lookup, url, "AWS_EC2_METADATA_SERVICE_ENDPOINT");
    if (!fetch)
        return false;
    gsi_buf_add_text(&fetch->header, "x-aws-ec2-metadata-token-ttl-seconds: 21600");
    enter(fetch, INSTANCE_TOKEN, fetch->endpoint.url, "/latest/api/token");
    return true;
}

static const char *first_line(struct gsi_buf *reply)
{
    reply->size = strcspn(reply->data, "\r\n");
    return gsi_buf_text(reply);
}

/* The token's reply has a hop limit, so it may never reach a container in which IMDSv1 works. */
static enum gsi_answer read_instance_token(struct gsi_credential_lookup *lookup,
                                           const struct gsi_http_result *result)
{
    struct fetch *fetch = lookup->state;
    bool lacks_tokens = result->outcome == GSI_HTTP_STALLED || has_status(result, 403) ||
                        has_status(result, 404) || has_status(result, 405);
    if (!result->sends && !lookup->is_renewal)
        return GSI_ABSENT;
    fetch->header.size = 0;
    if (has_status(result, 200) && gsi_http_is_word(first_line(&fetch->reply)))
        gsi_buf_printf(&fetch->header, "x-aws-ec2-metadata-token: %s", fetch->reply.data);
    else if (!lacks_tokens || gsi_config_flag(&lookup->session->config, "AWS_EC2_METADATA_V1_DISABLED",
                                              "ec2_metadata_v1_disabled"))
        return report(lookup, result);
    enter(fetch, INSTANCE_ROLE, fetch->endpoint.url, ROLES_PATH);
    return GSI_PENDING;
}

static enum gsi_answer read_instance_role(struct gsi_credential_lookup *lookup,
                                          const struct gsi_http_result *result)
{
    struct fetch *fetch = lookup->state;
    /* Other clouds serve their own metadata at the same address, and give no token. */
    bool is_ec2 = fetch->header.size || lookup->is_renewal || has_status(result, 401);
    if (!has_status(result, 200))
        return is_ec2 && !has_status(result, 404) ? report(lookup, result) : GSI_ABSENT;
    enter(fetch, INSTANCE_KEYS, fetch->endpoint.url, ROLES_PATH);
    gsi_buf_add_escaped(&fetch->url, first_line(&fetch->reply), "+=,@");
    return GSI_PENDING;
}

static enum gsi_answer ask_instance(struct gsi_credential_lookup *lookup)
{
    if (gsi_config_flag(&lookup->session->config, "AWS_EC2_METADATA_DISABLED", NULL))
        return GSI_ABSENT;
    if (!lookup->state && !begin_instance(lookup))
        return GSI_BROKEN;
    struct fetch *fetch = lookup->state;
    enum gsi_answer answer = GSI_PENDING;
    for (const struct gsi_http_result *result;
         answer == GSI_PENDING &&
         (result = poll_stage(fetch, fetch->stage == INSTANCE_TOKEN && !lookup->is_renewal));) {
        if (fetch->stage == INSTANCE_TOKEN)
            answer = read_instance_token(lookup, result);
        else if (fetch->stage == INSTANCE_ROLE)
            answer = read_instance_role(lookup, result);
        else
            answer = read_keys(lookup, result);
    }
    return answer;
}

const struct gsi_source gsi_source_container = {"the container's role", GSI_SCOPE_CONTAINER, ask_container,
                                                release};
const struct gsi_source gsi_source_instance = {"the EC2 instance's role", GSI_SCOPE_INSTANCE, ask_instance,
                                               release};
