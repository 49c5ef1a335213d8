/* What a seed is about: the tables, the migration, and the commands that there are for it. */
#ifndef SIM_SCENARIO_H
#define SIM_SCENARIO_H

#include "service/table.h"

#define FIRST_TABLE "orders"
#define SECOND_TABLE "orders_v2"
#define TTL_ATTRIBUTE "expires"
#define SIGNATURE "aws_dbe_foot"

/* Every value that is not a primary key holds one of these. */
#define SECRET_TEXT "s3cr3t"
#define SECRET_DIGITS "73556081"

enum route { REBUILD, IN_PLACE, PLAIN_COPY };

enum load { DIRECT, PROVISIONED, THROUGH_S3 };

struct migration {
    const char *name;
    int weight;
    enum route route;
    const char *options; /* of apply */
    bool needs_sort_key;
    bool derives; /* label, from group */
    bool new_key; /* ref */
    /* The index that it adds, for a target that exists already. */
    const char *index, *index_attribute, *index_type;
    bool index_is_local;
};

/* At a real table's scale: thousands of shards, or a copy that takes days. */
enum scale { SMALL, WIDE, LONG };

struct scenario {
    enum scale scale;
    const struct migration *migration;
    const char *source, *target; /* a revert swaps them */
    bool reverts;
    int reverts_left;
    bool offline;
    bool fenced;            /* a rebuild without --no-fence */
    micros lead;            /* of its fences */
    int shares;             /* of --shard, or 0 */
    bool adopts;            /* the target exists beforehand */
    bool unverified;        /* apply leaves the comparison to cutover */
    int load_wcu, max_rate; /* or 0 */
    enum load load;
    bool defers_indexes;

    int items;
    bool has_sort_key, has_gsi;
    const char *owner_view; /* of the source's own stream, or NULL */
    bool source_ttl, target_ttl;
    bool target_ttl_is_late; /* it comes once the rebuild is in sync, and goes when add-gsi objects */
    int capacity;            /* 0 on demand */
    bool has_settings;
};

extern struct scenario scenario;

/* Also the service's habits. */
void scenario_choose(enum scale scale);

/* From here on the migration is the revert of the one that has just finished. */
void scenario_turn_around(void);

/* What the migration should make of a source item. NULL stays NULL. */
const struct item *migrated(const struct item *item);

enum verb { APPLY, SYNC, CUTOVER, ABORT, STATUS, VERIFY, COPY, REVERT, PAUSE, RESUME, PACE, VERB_COUNT };

static inline bool only_steers(enum verb verb)
{
    return verb == STATUS || verb == PAUSE || verb == RESUME || verb == PACE;
}

struct command {
    enum verb verb;
    int share; /* from 1; 0 without --shard */
    bool overwrite, keep_target, refill, follow, repair, allow_signed;
    bool asks;         /* no --yes */
    bool names_target; /* by mistake, in place of the source */
    bool names_no_table;
    bool hook;
    int rate; /* of pace; 0 for --reset */
    micros time_limit;

    /* Of cutover. */
    bool switches, close_stream;
    micros at; /* from the run's start, or 0 */
    bool at_is_a_date;
    micros max_pause; /* or 0 */
};

/* The value of --load. */
const char *load_text(void);

/* apply, copy or revert. */
enum verb main_verb(void);

/* Whether it may fence the application out while that runs. */
bool interrupts(const struct command *command);

/* The longest pause that it plans for. */
micros max_pause_of(const struct command *command);

const char *verb_name(enum verb verb);

/* Words between single spaces, without the program's name. */
const char *command_line(const struct command *command);

#endif
