#include "aws/reply.h"

#include <libdeflate.h>

#include "aws/xml.h"

enum { MESSAGE_LIMIT = 1200, SHORTEST_REAL_TOKEN = 8 };

static const struct {
    const char *type;
    enum gsi_fault fault;
} known_errors[] = {
    {"ProvisionedThroughputExceededException", GSI_FAULT_THROTTLE},
    {"ThrottlingException", GSI_FAULT_THROTTLE},
    {"Throttling", GSI_FAULT_THROTTLE},
    {"RequestLimitExceeded", GSI_FAULT_THROTTLE},
    {"TooManyRequestsException", GSI_FAULT_THROTTLE},
    {"TransactionConflictException", GSI_FAULT_CONFLICT},
    {"TransactionInProgressException", GSI_FAULT_CONFLICT},
    {"ReplicatedWriteConflictException", GSI_FAULT_CONFLICT},
    {"ConcurrentUpdateException", GSI_FAULT_CONFLICT},
    {"RequestTimeout", GSI_FAULT_SERVER},
    {"RequestTimeoutException", GSI_FAULT_SERVER},
    {"IDPCommunicationError", GSI_FAULT_SERVER},
    {"ExpiredToken", GSI_FAULT_EXPIRED},
    {"ExpiredTokenException", GSI_FAULT_EXPIRED},
    {"InvalidSignatureException", GSI_FAULT_SIGNATURE},
    {"SignatureDoesNotMatch", GSI_FAULT_SIGNATURE},
    {"RequestExpired", GSI_FAULT_SIGNATURE},
    {"RequestTimeTooSkewed", GSI_FAULT_SIGNATURE},
};

static enum gsi_fault fault_of_refusal(enum gsi_op op, unsigned flags, const struct gsi_error *error)
{
    for (size_t i = 0; i < GSI_COUNT(known_errors); i++)
        if (gsi_error_is(error, known_errors[i].type))
            return known_errors[i].fault;
    if (flags & GSI_CALL_NEW_TABLE && gsi_error_is(error, "ResourceNotFoundException"))
        return GSI_FAULT_TOO_NEW;
    int status = error->http_status;
    if (status == 429 ||
        (gsi_error_is(error, "LimitExceededException") && gsi_op_info(op)->traits & GSI_OP_LIMIT_IS_THROTTLE))
        return GSI_FAULT_THROTTLE;
    if (status == 408 || (status >= 500 && status != 501))
        return error->aws_type[0] ? GSI_FAULT_SERVER : GSI_FAULT_GATEWAY;
    return GSI_FAULT_FINAL;
}

/* Such as "ThrottlingException" from "com.amazon.coral.availability#ThrottlingException:http://...". */
static struct gsi_span type_of(const json_t *body)
{
    const char *type = gsi_json_text(body, json_object_get(body, "__type") ? "__type" : "Code");
    if (!*type && strstr(gsi_json_text(body, "/"), "Exception"))
        type = gsi_json_text(body, "/");
    size_t end = strcspn(type, ":");
    const char *hash = memrchr(type, '#', end);
    return hash ? (struct gsi_span){hash + 1, end - (size_t)(hash + 1 - type)} : (struct gsi_span){type, end};
}

/* A refused signature comes with the request that AWS expected, token included, on further lines. */
static int quotable_length(const char *message, const char *token)
{
    size_t length = GSI_MIN(strcspn(message, "\r\n"), MESSAGE_LIMIT);
    const char *secret = token && strlen(token) >= SHORTEST_REAL_TOKEN ? strstr(message, token) : NULL;
    return (int)(secret ? GSI_MIN(length, (size_t)(secret - message)) : length);
}

static enum gsi_fault judge_refusal(struct gsi_exchange *exchange)
{
    const struct gsi_op_info *op = gsi_op_info(exchange->op);
    struct gsi_error *error = exchange->error;
    json_t *body = gsi_json_parse(gsi_buf_span(exchange->body));
    if (!body)
        body = gsi_xml_flatten(gsi_buf_span(exchange->body));
    struct gsi_span type = type_of(body);
    const char *message = gsi_json_text(body, json_object_get(body, "message") ? "message" : "Message");
    if (type.size && type.size < sizeof error->aws_type) {
        gsi_fail(error, GSI_E_SERVICE, "%s: %.*s%s%.*s", op->name, (int)type.size, type.data,
                 *message ? ": " : "", quotable_length(message, exchange->token), message);
        memcpy(error->aws_type, type.data, type.size);
    } else {
        gsi_fail(error, GSI_E_NETWORK, "%s: %s answered HTTP %d, and not as %s does", op->name, exchange->url,
                 exchange->result->status, gsi_service_info(op->service)->title);
    }
    error->http_status = exchange->result->status;
    json_decref(body);
    return fault_of_refusal(exchange->op, exchange->flags, error);
}

static enum gsi_fault reject(struct gsi_exchange *exchange, enum gsi_fault fault, const char *cause)
{
    gsi_fail(exchange->error, GSI_E_NETWORK, "%s: %s: %s", gsi_op_name(exchange->op), exchange->url, cause);
    exchange->error->http_status = exchange->result->status;
    return fault;
}

/* A caller that asks for the raw reply checks the rest of it while reading. */
static bool looks_like_object(const struct gsi_buf *reply)
{
    size_t end = reply->size;
    while (end && strchr(" \t\r\n", reply->data[end - 1]))
        end--;
    return end && reply->data[strspn(reply->data, " \t\r\n")] == '{' && reply->data[end - 1] == '}';
}

static enum gsi_fault judge_success(struct gsi_exchange *exchange)
{
    const struct gsi_op_info *op = gsi_op_info(exchange->op);
    if (!op->target)
        exchange->json = gsi_xml_flatten(gsi_buf_span(exchange->body));
    else if (exchange->flags & GSI_CALL_RAW && looks_like_object(exchange->body))
        return GSI_FAULT_NONE;
    else if (exchange->op == GSI_OP_TAG_RESOURCE)
        exchange->json = json_object(); /* it has no output: AWS sends nothing, and dynalite "" */
    else
        exchange->json = gsi_json_parse(gsi_buf_span(exchange->body));
    if (json_is_object(exchange->json))
        return GSI_FAULT_NONE;
    gsi_json_replace(&exchange->json, NULL);
    return reject(exchange, GSI_FAULT_GARBLED, op->target ? "the reply is not JSON" : "the reply is not XML");
}

enum gsi_fault gsi_reply_judge(struct gsi_exchange *exchange)
{
    const struct gsi_http_result *result = exchange->result;
    switch (result->outcome) {
    case GSI_HTTP_ANSWERED:
        break;
    case GSI_HTTP_TOO_LARGE:
        return reject(exchange, GSI_FAULT_FINAL, result->failure);
    case GSI_HTTP_UNTRUSTED:
        return reject(exchange, GSI_FAULT_UNTRUSTED, result->failure);
    case GSI_HTTP_STALLED:
        return reject(exchange, GSI_FAULT_STALLED, result->failure);
    default:
        return reject(exchange, result->status ? GSI_FAULT_GARBLED : GSI_FAULT_NETWORK, result->failure);
    }
    if (result->has_crc32 && libdeflate_crc32(0, exchange->body->data, exchange->body->size) != result->crc32)
        return reject(exchange, GSI_FAULT_GARBLED, "the reply does not match its CRC-32 checksum");
    return result->status == 200 ? judge_success(exchange) : judge_refusal(exchange);
}

bool gsi_denied_by_table_policy(const struct gsi_error *error)
{
    return gsi_error_is(error, "AccessDeniedException") &&
           strcasestr(error->message, "explicit deny in a resource-based policy");
}

void gsi_reply_advise(struct gsi_error *error, enum gsi_op op, enum gsi_fault fault, bool reached,
                      const char *identity)
{
    if (gsi_denied_by_table_policy(error))
        gsi_error_advise(error, "Check the table's resource policy, which no IAM policy overrides. If it has "
                                "just changed, as in a cutover or a revert, try again in five minutes");
    else if (gsi_error_is(error, "AccessDeniedException") || gsi_error_is(error, "AccessDenied"))
        gsi_error_advise(error, "Allow the IAM action %s:%s for the credentials from %s",
                         gsi_op_iam_prefix(op), gsi_op_iam_action(op), identity);
    else if (fault == GSI_FAULT_EXPIRED)
        gsi_error_advise(error, "Renew the credentials from %s, then run the same command again", identity);
    else if (fault == GSI_FAULT_SIGNATURE)
        gsi_error_advise(error, "Check the secret key from %s, the Region and this machine's clock",
                         identity);
    else if (gsi_error_is(error, "UnrecognizedClientException") ||
             gsi_error_is(error, "InvalidClientTokenId"))
        gsi_error_advise(error, "Check that the credentials from %s are valid, and in this Region", identity);
    else if (fault == GSI_FAULT_UNTRUSTED)
        gsi_error_advise(error, "Check the endpoint, or name a file with its certificate authority by "
                                "--ca-bundle or AWS_CA_BUNDLE");
    else if (error->code == GSI_E_NETWORK && (!reached || fault == GSI_FAULT_FINAL))
        gsi_error_advise(error, "Check the Region, the endpoint URL and any proxy");
    else if (fault == GSI_FAULT_THROTTLE)
        gsi_error_advise(error, "Raise the capacity or wait, then run the same command again");
    else if (fault != GSI_FAULT_FINAL && fault != GSI_FAULT_TOO_NEW)
        gsi_error_advise(error, "Run the same command again once the service is answering");
}
