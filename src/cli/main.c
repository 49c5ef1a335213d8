/* The add-gsi command: a front end to the library, of which it uses only include/addgsi. */
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "help.h"
#include "output.h"
#include "result.h"
#include "session.h"

static void prepare_process(void)
{
    /* A socket must never take the number of a closed standard stream. Writes to this /dev/null fail. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);

    /* A closed pipe or a full file is then an error that can be reported, and the run is not cut off. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    /* Each request in flight has a connection of its own. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }

#ifdef __GLIBC__
    /* Pages of items come and go. By default their memory would be unmapped and faulted in again. */
    mallopt(M_MMAP_THRESHOLD, 2 * 1024 * 1024);
    mallopt(M_TRIM_THRESHOLD, 16 * 1024 * 1024);
#endif

    /* DynamoDB's text is UTF-8, whatever the user's locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
}

/* Looks at the words alone, so that it also works on a command line that is wrong. */
static bool has_option(char *const *words, const char *option)
{
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, option) == 0)
            return true;
    return false;
}

static int show_help(char *const *words)
{
    const struct gsi_command_info *command = NULL;
    for (; *words && !command; words++)
        command = gsi_command_find(*words);
    return cli_result_deliver(cli_help(command, cli_look_of(STDOUT_FILENO)), 0);
}

/* `add-gsi help WORD`, unlike --help on a command line that may be wrong, asks for one command. */
static int show_topic(char *const *words)
{
    const char *topic = words[1];
    if (!topic || *topic == '-' || strcmp(topic, "help") == 0 || gsi_command_find(topic))
        return show_help(words);
    struct gsi_error error = {0};
    gsi_request_free(gsi_request_new(topic, &error));
    return cli_session_refuse(false, error.code, error.message);
}

static int show_version(void)
{
    struct cli_text text;
    cli_text_open(&text);
    fprintf(text.out, "add-gsi %s\n", gsi_version());
    return cli_result_deliver(cli_text_close(&text), 0);
}

static int run_command(int argc, char **argv)
{
    if (argc < 2) {
        cli_output_give(cli_stderr, cli_help(NULL, cli_look_of(STDERR_FILENO)));
        return gsi_code_exit_status(GSI_E_USAGE);
    }
    char *const *words = argv + 1;
    if (strcmp(words[0], "help") == 0)
        return show_topic(words);
    if (has_option(words, "--help") || has_option(words, "-h"))
        return show_help(words);
    if (has_option(words, "--version"))
        return show_version();

    struct gsi_error error = {0};
    struct gsi_request *request = gsi_request_parse((size_t)argc - 1, words, &error);
    return request ? cli_session_run(request)
                   : cli_session_refuse(has_option(words, "--json"), error.code, error.message);
}

int main(int argc, char **argv)
{
    prepare_process();
    int status = run_command(argc, argv);
    cli_output_flush_all();
    return status;
}
