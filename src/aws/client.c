#include "aws/client.h"

#include <sys/stat.h>

#include "aws/credentials.h"
#include "aws/pools.h"
#include "aws/session.h"

static void free_session(struct gsi_session *session)
{
    gsi_pools_free(session->own_pool);
    gsi_config_free(&session->config);
    free(session->flag_url);
    free(session->region);
    free(session);
}

/* libcurl reads the bundle on the loop, and with no limit. It reports one that is missing. */
static bool check_ca_bundle(const char *path, struct gsi_error *error)
{
    struct stat file;
    return !path || stat(path, &file) != 0 ||
           (S_ISREG(file.st_mode) && (uint64_t)file.st_size <= GSI_AWS_FILE_MAX_MB * GSI_MB) ||
           gsi_fail(error, GSI_E_USAGE, "the CA bundle %s must be a regular file within the limit of %d MB",
                    path, GSI_AWS_FILE_MAX_MB);
}

static bool load_session(struct gsi_session *session, struct gsi_task *task,
                         const struct gsi_aws_options *options)
{
    struct gsi_config *config = &session->config;
    if (!gsi_config_load(config, options->profile, &task->error))
        return false;
    const char *region = options->region ? options->region : gsi_env("AWS_REGION");
    session->region = gsi_strdup(region ? region : gsi_config_text(config, "AWS_DEFAULT_REGION", "region"));
    if (!session->region)
        return gsi_fail(&task->error, GSI_E_CREDENTIALS,
                        "no Region is set. Give --region, set AWS_REGION, or add a region to profile \"%s\"",
                        config->profile_name);
    session->assume_aws = gsi_text_equal(gsi_env("ADD_GSI_SERVICE"), "aws");
    session->loop = task->loop;
    session->flag_url = gsi_strdup(options->endpoint_url);
    char *ca_bundle = gsi_config_path(
        options->ca_bundle ? options->ca_bundle : gsi_config_text(config, "AWS_CA_BUNDLE", "ca_bundle"));
    if (check_ca_bundle(ca_bundle, &task->error))
        session->multi = gsi_pool_for(options->shared_pools ? options->shared_pools : &session->own_pool,
                                      task->loop, ca_bundle);
    free(ca_bundle);
    return session->multi != NULL;
}

struct gsi_client *gsi_client_new(struct gsi_task *task, const struct gsi_aws_options *options)
{
    struct gsi_session *session = gsi_alloc(1, sizeof *session);
    if (!load_session(session, task, options)) {
        free_session(session);
        return NULL;
    }
    struct gsi_client *client =
        gsi_client_open(task, session, gsi_credentials_new(task, session), session->region);
    client->is_root = true;
    if (gsi_client_route(client, GSI_SERVICE_DYNAMODB, &task->error))
        return client;
    gsi_client_free(client);
    return NULL;
}

struct gsi_client *gsi_client_in_region(struct gsi_client *client, const char *region)
{
    struct gsi_client *replica = gsi_client_open(client->task, client->session, client->identity, region);
    struct gsi_error reported_by_its_first_call = {0};
    gsi_client_route(replica, GSI_SERVICE_DYNAMODB, &reported_by_its_first_call);
    return replica;
}

void gsi_client_free(struct gsi_client *client)
{
    if (!client)
        return;
    if (client->is_root) {
        gsi_credentials_free(client->identity);
        free_session(client->session);
    }
    gsi_client_close(client);
}

void gsi_client_set_token(struct gsi_client *client, const char *token)
{
    if (!client->agent_header)
        client->agent_header = gsi_format("User-Agent: add-gsi/" GSI_VERSION " migration/%s", token);
}

void gsi_client_set_place(struct gsi_client *client, const char *place)
{
    free(client->place);
    client->place = gsi_strdup(place);
}

const char *gsi_client_place(const struct gsi_client *client)
{
    return client->place ? client->place : "";
}

struct gsi_task *gsi_client_task(const struct gsi_client *client)
{
    return client->task;
}

const char *gsi_client_region(const struct gsi_client *client)
{
    return client->region;
}

const char *gsi_client_endpoint(const struct gsi_client *client)
{
    const char *url = client->routes[GSI_SERVICE_DYNAMODB].endpoint.url;
    return url ? url : "";
}

const struct gsi_service_traits *gsi_client_service(const struct gsi_client *client)
{
    return gsi_session_traits(client);
}

uint64_t gsi_client_round_trip_us(const struct gsi_client *client)
{
    return client->fastest_us;
}

double gsi_client_time(const struct gsi_client *client)
{
    return gsi_session_time(client->session);
}
