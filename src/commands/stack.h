/* The data of plan --all and apply --all, which stack.c drives and stack_report.c puts into one report. */
#ifndef GSI_COMMANDS_STACK_H
#define GSI_COMMANDS_STACK_H

#include "engine/child_run.h"
#include "engine/turn.h"

/* What apply has to do to a table, in the order in which it starts them. */
enum gsi_member_work {
    GSI_WORK_INDEXES, /* DynamoDB builds or drops them, so these start first and then only wait */
    GSI_WORK_REBUILD,
    GSI_WORK_DERIVE,
    GSI_WORK_COUNT,
    GSI_WORK_NONE,
};

/* One table. */
struct gsi_member {
    struct gsi_run *whole;
    struct gsi_stack_entry *entry;
    struct gsi_turn turn;
    struct gsi_child_run *child; /* while it is being planned or applied */
    bool waits_to_start;
    bool under_way; /* its apply has got past planning */
    enum gsi_member_work work;

    json_t *plan;   /* the report of its plan, once there is one */
    json_t *result; /* and of its apply */
    struct gsi_error outcome;
};

struct gsi_stack_run {
    struct gsi_member *members;
    size_t count;
    struct gsi_turns turns;
    struct gsi_pool *pools;
    bool applying;
    bool connected; /* one table's plan has shown that the credentials and the endpoint work */
    bool out_of_time;
    size_t open;  /* members with a child */
    size_t left;  /* members that have yet to end this pass */
    size_t total; /* of this pass */
    size_t shown; /* whose progress */
    uint64_t shown_until_ms;
};

/* The table's name, or else what the file calls it. */
const char *gsi_member_name(const struct gsi_member *member);

/* Appends the names of such members, as many as suit a message, and returns their number. */
size_t gsi_stack_list(const struct gsi_stack_run *stack, bool (*is_meant)(const struct gsi_member *member),
                      const struct gsi_member *except, struct gsi_buf *names);

/* Sets the report's "tables" to how each stands. */
void gsi_stack_report_tables(struct gsi_run *run);

/* The machine's `conclude` hook: completes the report, and gives the run the worst of the outcomes. */
void gsi_stack_report_conclude(struct gsi_run *run);

#endif
