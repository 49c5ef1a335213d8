/* Runs one add-gsi command through the library, on this program's own libuv loop.
 *
 *   cc embed.c -o embed $(pkg-config --cflags --libs addgsi)
 *   ./embed apply orders --gsi by-customer=customer,created:N
 *
 * SIGINT stops the run. SIGUSR1 pauses it, and resumes it again.
 */
#include <addgsi/addgsi.h>
#include <signal.h>
#include <stdio.h>

struct program {
    uv_signal_t interrupt, toggle;
    bool paused;
    struct gsi_run *run;
    int exit_status;
};

static void on_interrupt(uv_signal_t *watcher, int number)
{
    (void)number;
    struct program *program = watcher->data;
    gsi_run_cancel(program->run);
}

static void on_toggle(uv_signal_t *watcher, int number)
{
    (void)number;
    struct program *program = watcher->data;
    program->paused = !program->paused;
    if (program->paused)
        gsi_run_pause(program->run);
    else
        gsi_run_resume(program->run);
}

static void on_event(void *user, struct gsi_run *run, const struct gsi_event *event)
{
    struct program *program = user;
    switch (event->kind) {
    case GSI_EVENT_PHASE:
        fprintf(stderr, "%s\n", event->phase);
        break;
    case GSI_EVENT_QUESTION:
        gsi_run_answer(run, false); /* consent comes from --yes */
        break;
    case GSI_EVENT_DONE:
        puts(event->report);
        program->exit_status = gsi_code_exit_status(event->error ? event->error->code : GSI_OK);
        uv_close((uv_handle_t *)&program->interrupt, NULL);
        uv_close((uv_handle_t *)&program->toggle, NULL);
        break;
    default:
        break;
    }
}

int main(int argc, char **argv)
{
    struct gsi_error error = {0};
    struct gsi_request *request = gsi_request_parse((size_t)argc - 1, argv + 1, &error);
    if (!request) {
        fprintf(stderr, "%s\n", error.message);
        return gsi_code_exit_status(error.code);
    }

    signal(SIGPIPE, SIG_IGN);
    uv_loop_t *loop = uv_default_loop();
    struct program program = {.interrupt.data = &program, .toggle.data = &program};
    program.run = gsi_run_start(loop, request, on_event, &program);
    uv_signal_init(loop, &program.interrupt);
    uv_signal_start(&program.interrupt, on_interrupt, SIGINT);
    uv_signal_init(loop, &program.toggle);
    uv_signal_start(&program.toggle, on_toggle, SIGUSR1);
    uv_run(loop, UV_RUN_DEFAULT);
    return uv_loop_close(loop) == 0 ? program.exit_status : 1;
}
