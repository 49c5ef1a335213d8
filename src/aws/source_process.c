/* Keys that a program prints: the profile's credential_process or, where signing in takes a browser or a
 * code, the AWS CLI. What the program prints on standard output is never quoted. */
#include "aws/source.h"

#include "net/process.h"

#define SPACES " \t\r\n"

enum {
    RUN_LIMIT_MS = 5 * 60 * 1000, /* the program may be waiting for an MFA code */
    COMPLAINT_LIMIT = 400,
};

static void release(void *state)
{
    gsi_process_free(state);
}

/* Takes the next word off `*text`, unquoting it in place as a POSIX shell would. Nothing is expanded. */
static bool take_word(char **text)
{
    char *in = *text, *out = *text, quote = '\0';
    for (; *in && (quote || !strchr(SPACES, *in)); in++) {
        if (*in == '\\' && in[1] && (!quote || (quote == '"' && strchr("\"\\", in[1]))))
            *out++ = *++in;
        else if (*in == quote)
            quote = '\0';
        else if (!quote && (*in == '"' || *in == '\''))
            quote = *in;
        else
            *out++ = *in;
    }
    *text = in + strspn(in, SPACES);
    *out = '\0';
    return !quote;
}

static bool start_command(struct gsi_credential_lookup *lookup, const char *command)
{
    char *words = gsi_strdup(command);
    char **argv = gsi_alloc(strlen(command) + 1, sizeof *argv);
    bool ok = true;
    size_t count = 0;
    for (char *rest = words; ok && *rest;) {
        argv[count++] = rest;
        ok = take_word(&rest);
    }
    if (ok)
        lookup->state = gsi_process_start(lookup->task, argv, RUN_LIMIT_MS);
    free(argv);
    free(words);
    return ok;
}

/* The last line of standard error, unless it might be the credentials themselves. */
static const char *complaint_of(struct gsi_buf *err)
{
    while (err->size && strchr(SPACES, err->data[err->size - 1]))
        err->size--;
    const char *text = gsi_buf_text(err), *last_break = strrchr(text, '\n');
    if (strcasestr(text, "SecretAccessKey") || strcasestr(text, "secret_access_key"))
        return "";
    return last_break ? last_break + 1 : text;
}

static enum gsi_answer read_output(struct gsi_credential_lookup *lookup, const struct gsi_buf *out)
{
    json_t *document = gsi_json_parse(gsi_buf_span(out));
    enum gsi_answer answer =
        gsi_json_integer(document, "Version") == 1
            ? gsi_source_found_in(lookup, document, "SessionToken")
            : gsi_source_fail(
                  lookup,
                  "the program's output is not a JSON object with \"Version\": 1. Run it by hand to see why");
    json_decref(document);
    return answer;
}

static enum gsi_answer await_keys(struct gsi_credential_lookup *lookup, const char *program,
                                  const char *if_missing, const char *if_failed)
{
    struct gsi_process_result *result = gsi_process_poll(lookup->state);
    if (!result)
        return GSI_PENDING;
    if (!result->failure[0])
        return read_output(lookup, &result->out);
    const char *complaint = complaint_of(&result->err);
    gsi_source_fail(lookup, "%s %s%s%.*s", program, result->failure, *complaint ? ": " : "", COMPLAINT_LIMIT,
                    complaint);
    gsi_error_advise(&lookup->task->error, "%s", result->started ? if_failed : if_missing);
    return GSI_BROKEN;
}

static enum gsi_answer ask_process(struct gsi_credential_lookup *lookup)
{
    const char *command = gsi_section_text(lookup->profile, "credential_process");
    if (!command)
        return GSI_ABSENT;
    if (!lookup->state && !start_command(lookup, command))
        return gsi_source_fail(lookup, "the command has a quote that is never closed. Close it");
    return await_keys(lookup, "the program", "Give its full path, in quotes if it has spaces",
                      "Run it by hand to see why");
}

static enum gsi_answer ask_cli(struct gsi_credential_lookup *lookup, const char *if_failed)
{
    if (!lookup->state) {
        char *profile = gsi_format("--profile=%s", lookup->profile_name);
        char *argv[] = {"aws", "configure", "export-credentials", profile, "--format=process", NULL};
        lookup->state = gsi_process_start(lookup->task, argv, RUN_LIMIT_MS);
        free(profile);
    }
    return await_keys(lookup, "`aws configure export-credentials`",
                      "Install the AWS CLI, version 2.9 or later", if_failed);
}

static enum gsi_answer ask_sso(struct gsi_credential_lookup *lookup)
{
    /* As for the AWS CLI, sso_session alone is a profile for bearer tokens, which has no keys. */
    if (!gsi_section_text(lookup->profile, "sso_account_id") &&
        !gsi_section_text(lookup->profile, "sso_role_name"))
        return GSI_ABSENT;
    return ask_cli(lookup, "Run `aws sso login` with that profile");
}

static enum gsi_answer ask_login(struct gsi_credential_lookup *lookup)
{
    if (!gsi_section_text(lookup->profile, "login_session"))
        return GSI_ABSENT;
    return ask_cli(lookup, "Run `aws login` with that profile");
}

static enum gsi_answer ask_mfa(struct gsi_credential_lookup *lookup)
{
    if (!gsi_section_text(lookup->profile, "role_arn") || !gsi_section_text(lookup->profile, "mfa_serial"))
        return GSI_ABSENT;
    return ask_cli(lookup, "Run the command on a terminal, where the AWS CLI can ask for the code");
}

const struct gsi_source gsi_source_process = {"credential_process", GSI_SCOPE_PROFILE, ask_process, release};
const struct gsi_source gsi_source_sso = {"IAM Identity Center", GSI_SCOPE_PROFILE, ask_sso, release};
const struct gsi_source gsi_source_login = {"a console login", GSI_SCOPE_PROFILE, ask_login, release};
const struct gsi_source gsi_source_mfa = {"a role with MFA", GSI_SCOPE_ROLE, ask_mfa, release};
