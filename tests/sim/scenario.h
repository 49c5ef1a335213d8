/* What a seed is about: the tables, the migration, and the commands that there are for it. */
#ifndef SIM_SCENARIO_H
#define SIM_SCENARIO_H

#include "service/table.h"

#define SOURCE "orders"
#define TARGET "orders_v2"
#define TTL_ATTRIBUTE "expires"

/* Every value that is not a primary key holds one of these. */
#define SECRET_TEXT "s3cr3t"
#define SECRET_DIGITS "73556081"

enum route { REBUILD, IN_PLACE, PLAIN_COPY };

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

struct scenario {
    const struct migration *migration;
    bool offline;
    bool fenced;            /* a rebuild without --no-fence */
    int shares;             /* of --shard, or 0 */
    bool adopts;            /* the target exists beforehand */
    bool unverified;        /* apply leaves the comparison to cutover */
    int load_wcu, max_rate; /* or 0 */

    int items;
    bool has_sort_key, has_gsi;
    const char *owner_view; /* of the source's own stream, or NULL */
    bool source_ttl, target_ttl;
    int capacity; /* 0 on demand */
    bool has_settings;
};

extern struct scenario scenario;

/* Also the service's habits. */
void scenario_choose(void);

/* What the migration should make of a source item. NULL stays NULL. */
const struct item *migrated(const struct item *item);

enum verb { APPLY, SYNC, CUTOVER, ABORT, STATUS, VERIFY, COPY, VERB_COUNT };

struct command {
    enum verb verb;
    int share; /* from 1; 0 without --shard */
    bool overwrite, keep_target, follow, repair;
    bool asks; /* no --yes */
    micros time_limit;
};

const char *verb_name(enum verb verb);

/* Words between single spaces, without the program's name. */
const char *command_line(const struct command *command);

#endif
