#include "aws/endpoint.h"

#include <ctype.h>
#include <stdio.h>

#include <curl/curl.h>

#include "net/url.h"

enum { REGION_LIMIT = 63 };

static const struct partition {
    const char *region_prefix;
    const char *suffix;
    const char *dual_stack_suffix;
    const char *dual_stack_streams; /* the host prefix of Streams, if it differs for dual-stack */
} partitions[] = {
    {"cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn", "streams-dynamodb"},
    {"eusc-", "amazonaws.eu", "api.amazonwebservices.eu"},
    {"us-iso-", "c2s.ic.gov", "api.aws.ic.gov"},
    {"us-isob-", "sc2s.sgov.gov", "api.aws.scloud"},
    {"eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"},
    {"us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"},
    {"", "amazonaws.com", "api.aws", "streams-dynamodb"},
};

/* A URL that the user gave, and the setting that gave it. */
struct override {
    const char *url;
    char origin[64];
};

static bool is_under(const char *host, const char *domain)
{
    size_t length = strlen(host), domain_length = strlen(domain);
    length -= length && host[length - 1] == '.';
    return length > domain_length && host[length - domain_length - 1] == '.' &&
           gsi_after(host + length - domain_length, domain);
}

/* An emulator behind a load balancer has a name under amazonaws.com too. */
static bool is_aws_dynamodb(const char *host)
{
    if (!gsi_after(host, "dynamodb.") && !gsi_after(host, "dynamodb-fips.") && !strstr(host, ".dynamodb.") &&
        !strstr(host, ".dynamodb-fips.") && !strstr(host, ".ddb."))
        return false;
    for (size_t i = 0; i < GSI_COUNT(partitions); i++)
        if (is_under(host, partitions[i].suffix) || is_under(host, partitions[i].dual_stack_suffix))
            return true;
    return false;
}

/* Whether the name is safe in a host name and in a signature. */
static bool check_region(const char *region, struct gsi_error *error)
{
    size_t length = strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-");
    if (length && length <= REGION_LIMIT && !region[length] && region[0] != '-' && region[length - 1] != '-')
        return true;
    return gsi_fail(error, GSI_E_USAGE, "\"%.80s\" is not a Region's name. Give one such as us-east-1",
                    region);
}

/* A new string, or NULL if the URL lacks that part. */
static char *url_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    curl_url_get(url, part, &text, CURLU_NO_DEFAULT_PORT);
    char *copy = gsi_strdup(text);
    curl_free(text);
    return copy;
}

static void fill_endpoint(struct gsi_endpoint *endpoint, CURLU *url, const char *scheme)
{
    char *port = url_part(url, CURLUPART_PORT), *path = url_part(url, CURLUPART_PATH);
    endpoint->host = url_part(url, CURLUPART_HOST);
    for (char *at = endpoint->host; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    char *authority = port ? gsi_format("%s:%s", endpoint->host, port) : gsi_strdup(endpoint->host);
    endpoint->url = gsi_format("%s://%s%s", scheme, authority, strcmp(path, "/") == 0 ? "" : path);
    endpoint->host_header = gsi_format("Host: %s", authority);
    struct gsi_buf signed_path = {0};
    gsi_buf_add_escaped(&signed_path, path, "/");
    endpoint->signed_path = gsi_buf_text(&signed_path);
    endpoint->is_aws = is_aws_dynamodb(endpoint->host);
    free(authority);
    free(port);
    free(path);
}

bool gsi_endpoint_parse(struct gsi_endpoint *endpoint, const char *url, const char *origin,
                        struct gsi_error *error)
{
    CURLU *parsed = curl_url();
    bool ok = gsi_http_is_word(url) && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
    char *scheme = url_part(parsed, CURLUPART_SCHEME);
    ok = ok && scheme && (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0);
    if (ok)
        fill_endpoint(endpoint, parsed, scheme);
    free(scheme);
    curl_url_cleanup(parsed);
    /* The text is not quoted, since it may hold a password. */
    return ok || gsi_fail(error, GSI_E_USAGE, "%s is not a URL. Write it as https://HOST or http://HOST:PORT",
                          origin);
}

void gsi_endpoint_free(struct gsi_endpoint *endpoint)
{
    free(endpoint->url);
    free(endpoint->host);
    free(endpoint->host_header);
    free(endpoint->signed_path);
    *endpoint = (struct gsi_endpoint){0};
}

/* With `own_only`, the settings that cover every service are passed over. */
static struct override configured_url(const struct gsi_config *config, enum gsi_service service,
                                      bool own_only)
{
    if (gsi_config_flag(config, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "ignore_configured_endpoint_urls"))
        return (struct override){0};
    const char *setting = gsi_service_info(service)->setting;
    struct override variable = {0};
    (void)snprintf(variable.origin, sizeof variable.origin, "AWS_ENDPOINT_URL_%s", setting);
    for (char *at = variable.origin; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    variable.url = gsi_env(variable.origin);
    const char *section = gsi_config_text(config, NULL, "services");
    const json_t *services = section ? json_object_get(config->services, section) : NULL;
    const struct override candidates[] = {
        variable,
        {own_only ? NULL : gsi_env("AWS_ENDPOINT_URL"), "AWS_ENDPOINT_URL"},
        {gsi_section_text(json_object_get(services, setting), "endpoint_url"), "endpoint_url in [services]"},
        {own_only ? NULL : gsi_config_text(config, NULL, "endpoint_url"), "the profile's endpoint_url"},
    };
    for (size_t i = 0; i < GSI_COUNT(candidates); i++)
        if (candidates[i].url)
            return candidates[i];
    return (struct override){0};
}

static bool names_aws(struct override override)
{
    struct gsi_endpoint endpoint = {0};
    struct gsi_error reported_later = {0};
    bool is_aws =
        override.url && gsi_endpoint_parse(&endpoint, override.url, "", &reported_later) && endpoint.is_aws;
    gsi_endpoint_free(&endpoint);
    return is_aws;
}

/* If DynamoDB is pointed at an emulator, calls to Streams, auto scaling and CloudWatch must not go to a real
 * account. STS belongs to the identity rather than to the tables, so its endpoint is separate. */
static struct override choose_override(const struct gsi_endpoint_query *query, enum gsi_service service)
{
    if (service == GSI_SERVICE_STS)
        return configured_url(query->config, service, false);
    struct override tables = query->flag_url ? (struct override){query->flag_url, "--endpoint-url"}
                                             : configured_url(query->config, GSI_SERVICE_DYNAMODB, false);
    bool on_aws = names_aws(tables);
    if (on_aws && query->is_replica)
        return (struct override){0};
    if (service == GSI_SERVICE_DYNAMODB)
        return tables;
    struct override own = configured_url(query->config, service, query->flag_url || on_aws);
    return own.url || on_aws ? own : tables;
}

static char *standard_url(const char *region, enum gsi_service service, bool fips, bool dual_stack)
{
    const struct partition *partition = partitions;
    while (!gsi_after(region, partition->region_prefix))
        partition++;
    const char *prefix = gsi_service_info(service)->host_prefix;
    if (service == GSI_SERVICE_STREAMS && dual_stack && partition->dual_stack_streams)
        prefix = partition->dual_stack_streams;
    if (gsi_after(region, "us-gov-") && (!dual_stack || service == GSI_SERVICE_CLOUDWATCH))
        fips = false; /* GovCloud's standard names are its FIPS ones */
    return gsi_format("https://%s%s.%s.%s", prefix, fips ? "-fips" : "", region,
                      dual_stack ? partition->dual_stack_suffix : partition->suffix);
}

bool gsi_endpoint_resolve(struct gsi_endpoint *endpoint, const struct gsi_endpoint_query *query,
                          enum gsi_service service, struct gsi_error *error)
{
    const struct gsi_config *config = query->config;
    if (!check_region(query->region, error))
        return false;
    const char *services = gsi_config_text(config, NULL, "services");
    if (services && !json_object_get(config->services, services))
        return gsi_fail(error, GSI_E_CREDENTIALS,
                        "profile \"%s\" names [services %s], which is not in the AWS config file. Add it",
                        config->profile_name, services);
    bool fips = gsi_config_flag(config, "AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint");
    bool dual_stack = gsi_config_flag(config, "AWS_USE_DUALSTACK_ENDPOINT", "use_dualstack_endpoint");
    struct override override = choose_override(query, service);
    if (!override.url) {
        char *url = standard_url(query->region, service, fips, dual_stack);
        bool ok = gsi_endpoint_parse(endpoint, url, url, error);
        free(url);
        return ok;
    }
    if (fips || dual_stack)
        return gsi_fail(error, GSI_E_USAGE, "%s cannot be combined with %s. Unset one of them",
                        override.origin,
                        fips ? "AWS_USE_FIPS_ENDPOINT or use_fips_endpoint"
                             : "AWS_USE_DUALSTACK_ENDPOINT or use_dualstack_endpoint");
    return gsi_endpoint_parse(endpoint, override.url, override.origin, error);
}
