#include "service/request.h"

#include <stdio.h>

#include "base/json.h"
#include "service/observer.h"

enum { LONGEST_FORM = 512 };

const char *author_name(enum author author)
{
    static const char *const names[] = {"owner", "application", "stranger", "expiry", "add-gsi"};
    return names[author];
}

const char *principal_of(const struct request *request)
{
    return format("arn:aws:iam::" ACCOUNT ":role/%s", author_name(request->from.author));
}

void reply(struct request *request, const char *form, ...)
{
    char json_form[LONGEST_FORM];
    size_t length = strlen(form);
    if (length >= sizeof json_form)
        abort();
    for (size_t i = 0; i <= length; i++)
        json_form[i] = form[i] == '\'' ? '"' : form[i];
    for (size_t room = 0; length >= room;) {
        va_list args;
        va_start(args, form);
        room = length + LONGEST_FORM;
        length = (size_t)vsnprintf(gsi_buf_reserve(&request->reply, room), room, json_form, args);
        va_end(args);
    }
    request->reply.size += length;
}

bool refuse(struct request *request, const char *type, const char *form, ...)
{
    va_list args;
    va_start(args, form);
    request->error = type;
    request->reply.size = 0;
    reply(request, "{'__type':'com.amazonaws.dynamodb.v20120810#%s','message':", type);
    gsi_buf_add_quoted(&request->reply, gsi_span_of(format_list(form, args)));
    reply(request, "}");
    va_end(args);
    return false;
}

bool refuse_as_throttled(struct request *request)
{
    return refuse(request, "ThrottlingException", "Rate of requests exceeds the allowed throughput.");
}

bool refuse_unmodelled(struct request *request, const char *what)
{
    observe_unmodelled(request, what);
    return refuse(request, "ValidationException", "The simulator does not model %s", what);
}
