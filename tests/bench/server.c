/* The benchmark's DynamoDB. Prints its port, serves until standard input closes, then prints what it saw. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "https.h"
#include "live.h"
#include "tables.h"

enum { CERTIFICATE = 1, KEY, SHAPE, ITEMS, TARGET, LATENCY_MS, TABLE_UNITS, PARTITION_UNITS, ARGUMENTS };

static void stop(uv_poll_t *input, int status, int events)
{
    (void)status;
    (void)events;
    uv_stop(input->loop);
}

static int usage(void)
{
    fputs("usage: server CERTIFICATE KEY SHAPE ITEMS TARGET LATENCY_MS TABLE_WCU PARTITION_WCU\n"
          "Standard input must be a pipe or a terminal. A capacity of 0 is unlimited.\n"
          "TARGET is 0 for an empty one, 1 complete, 2 stale, or 3 empty and with a new key.\n",
          stderr);
    return 2;
}

int main(int argc, char **argv)
{
    static struct tables tables;
    static struct https_server server = {.answer = answer_live};
    static struct live live = {&tables, &server};
    static uv_poll_t input;
    if (argc != ARGUMENTS || uv_poll_init(uv_default_loop(), &input, STDIN_FILENO) != 0)
        return usage();
    server.user = &live;
    tables.items = (uint32_t)strtoul(argv[ITEMS], NULL, 10);
    tables.write_units = strtod(argv[TABLE_UNITS], NULL);
    tables.partition_write_units = strtod(argv[PARTITION_UNITS], NULL);
    server.latency_ms = strtoul(argv[LATENCY_MS], NULL, 10);
    if (!tables.items ||
        !tables_init(&tables, argv[SHAPE], (enum target_kind)strtoul(argv[TARGET], NULL, 10)))
        return usage();
    int port = https_listen(&server, argv[CERTIFICATE], argv[KEY]);
    if (!port) {
        fprintf(stderr, "cannot listen on 127.0.0.1 with %s and %s\n", argv[CERTIFICATE], argv[KEY]);
        return 1;
    }
    signal(SIGPIPE, SIG_IGN);
    printf("%d\n", port);
    fflush(stdout);

    clock_t started = clock();
    uv_poll_start(&input, UV_READABLE, stop);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    printf("{\"arrived\":%u,\"updated\":%u,\"damaged\":%" PRIu64 ",\"accepted\":%" PRIu64
           ",\"refused\":%" PRIu64
           ",\"read_units\":%.0f,\"units\":%.0f,\"writing_s\":%.3f,\"connections\":%ld,\"cpu_s\":%.3f}\n",
           tables.target.count, tables.source.update_count, tables.damaged, tables.accepted, tables.refused,
           tables.units_read, tables.units_written, tables.last_write_s - tables.first_write_s,
           SSL_CTX_sess_accept_good(server.tls), (double)(clock() - started) / CLOCKS_PER_SEC);
    return 0;
}
