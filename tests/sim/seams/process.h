/* One run of add-gsi, as a process on a machine of its own: it can be signalled, suspended and killed. */
#ifndef SIM_SEAMS_PROCESS_H
#define SIM_SEAMS_PROCESS_H

#include <addgsi/addgsi.h>

#include "scenario.h"

enum { EXIT_DATA = 3, EXIT_REFUSED = 4, EXIT_TIME_LIMIT = 75, EXIT_KILLED = 137 };

struct gsi_process;

struct process_listener {
    void (*on_event)(struct process *process, const struct gsi_event *event);
    void (*on_send)(struct process *process, const struct request *request);
    void (*on_child)(struct process *process, struct gsi_process *child); /* see seams/child.h */
    void (*on_end)(struct process *process); /* also after a kill, once it has freed its memory */
};

struct process {
    uv_loop_t loop; /* never started: it only tells the seams whose call this is */
    int number;
    const char *name;
    struct command command;
    const struct process_listener *listener;
    struct gsi_run *run; /* NULL once it has ended */
    const char *phase;
    micros started, ended; /* the latter is NEVER until then */
    int open_handles;

    micros skew;            /* of its wall clock */
    micros slept;           /* what its monotonic clock has missed */
    micros suspended_until; /* 0 if it never was */
    micros cut_off_until;   /* from the network */
    micros resumed;         /* from its last pause, or 0 */
    bool gate_failed;       /* of its --hook */
    bool killed;
    bool was_held_up; /* a change of policy that it sent met a fault, or it was suspended or cut off */

    int exit_status;
    struct gsi_span report;

    struct evidence *evidence; /* the checker's */
    struct mishap *mishap;
    struct process *older;
};

/* Dummy keys, an empty home and no instance metadata, for the whole simulator. */
void process_prepare_environment(const char *home);

struct process *process_start(struct command command, micros skew, const struct process_listener *listener);
struct process *newest_process(void);

/* Empties that list, for a new migration. None of them is alive. */
void process_forget_all(void);

/* Whether, as far as the operator can tell, it is still there. */
bool process_is_alive(const struct process *process);

/* These do nothing to a process that is not alive. */
void process_terminate(struct process *process);
void process_suspend(struct process *process, micros length, bool clock_stops);
void process_answer(struct process *process, bool consent);

/* What it has sent may still land. It is then cancelled, unseen and unheard, so that it frees its memory. */
void process_kill(struct process *process);

/* For the seams: whether an event for this process may run now. If not, it has been scheduled again. */
bool process_enter(struct process *process, event_fn *handler, void *subject, int64_t tag);

#endif
