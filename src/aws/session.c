#include "aws/session.h"

#include <curl/curl.h>
#include <math.h>
#include <time.h>

/* Between an answer's arrival and the look at its Date header. */
enum { READING_DELAY_S = 1 };
enum { JUMP_S = 10 };

double gsi_session_time(const struct gsi_session *session)
{
    return gsi_clock_wall_s(session->loop) + session->skew_s;
}

/* A Date header is cut to the second, so it gives only bounds. A clock within them is left alone. */
void gsi_session_set_clock(struct gsi_session *session, const char *date, uint64_t age_ms, bool trusted)
{
    time_t service_s = curl_getdate(date, NULL);
    if (service_s < 0)
        return;
    double behind_s = (double)service_s - gsi_session_time(session);
    bool is_doubted = !trusted && fabs(behind_s) > JUMP_S && fabs(behind_s - session->jump_s) > JUMP_S;
    session->jump_s = is_doubted ? behind_s : 0;
    if (is_doubted)
        return;
    if (behind_s > 0 || -behind_s > 1 + (double)age_ms / 1000 + READING_DELAY_S)
        session->skew_s += behind_s;
}

struct gsi_client *gsi_client_open(struct gsi_task *task, struct gsi_session *session,
                                   struct gsi_identity *identity, const char *region)
{
    struct gsi_client *client = gsi_alloc(1, sizeof *client);
    client->task = task;
    client->session = session;
    client->identity = identity;
    client->region = gsi_strdup(region);
    return client;
}

void gsi_client_close(struct gsi_client *client)
{
    for (size_t i = 0; i < GSI_SERVICE_COUNT; i++) {
        gsi_endpoint_free(&client->routes[i].endpoint);
        gsi_signer_free(client->routes[i].signer);
    }
    free(client->place);
    free(client->agent_header);
    free(client->region);
    free(client);
}

struct gsi_service_route *gsi_client_route(struct gsi_client *client, enum gsi_service service,
                                           struct gsi_error *error)
{
    struct gsi_service_route *route = &client->routes[service];
    if (route->endpoint.url)
        return route;
    const struct gsi_session *session = client->session;
    struct gsi_endpoint_query query = {.config = &session->config,
                                       .flag_url = session->flag_url,
                                       .region = client->region,
                                       .is_replica = strcmp(client->region, session->region) != 0};
    if (!gsi_endpoint_resolve(&route->endpoint, &query, service, error))
        return NULL;
    const struct gsi_service_route *tables = &client->routes[GSI_SERVICE_DYNAMODB];
    route->reached = tables->reached && gsi_text_equal(route->endpoint.url, tables->endpoint.url);
    return route;
}

const char *gsi_client_timestamp(struct gsi_client *client)
{
    time_t now_s = (time_t)gsi_session_time(client->session);
    struct tm parts;
    if (now_s != client->stamped_s && gmtime_r(&now_s, &parts) &&
        strftime(client->timestamp, sizeof client->timestamp, "%Y%m%dT%H%M%SZ", &parts))
        client->stamped_s = now_s;
    return client->timestamp;
}
