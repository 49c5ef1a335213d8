/* The state of a rebuild. Only its load and save know JSON (schemas/state.schema.json).
 *
 * Its stage and its evidence change only by events. A zeroed state has no evidence of anything. */
#ifndef GSI_REBUILD_STATE_H
#define GSI_REBUILD_STATE_H

#include "engine/late_writes.h"
#include "load/copier.h"
#include "load/transfer.h"
#include "replicate/ahead.h"
#include "table/policy_editor.h"

enum gsi_stage {
    GSI_STAGE_NONE,
    GSI_STAGE_CREATING,
    GSI_STAGE_COPYING,
    GSI_STAGE_VERIFYING,
    GSI_STAGE_IN_SYNC,
    GSI_STAGE_CUTTING_OVER, /* the target is the application's from here on */
    GSI_STAGE_DONE,
    GSI_STAGE_ABORTING,
    GSI_STAGE_ABORTED, /* kept so that a repeated abort has evidence of the first */
    GSI_STAGE_COUNT
};

enum gsi_rebuild_event {
    /* These move the stage. */
    GSI_ON_BEGUN,
    GSI_ON_REVERT_BEGUN, /* the target is full already, but out of date */
    GSI_ON_TARGET_READY,
    GSI_ON_COPIED,
    GSI_ON_IMPORTED, /* the target is full, but has stood open, and may lack items */
    GSI_ON_CAUGHT_UP,
    GSI_ON_PROVED,
    GSI_ON_TARGET_KEPT,  /* cut over without proof */
    GSI_ON_PROOF_LAPSED, /* the run that made the proof ended before the hand-over did */
    GSI_ON_HANDED_OVER,
    GSI_ON_ABORT_BEGUN,
    GSI_ON_ABORT_WITHDRAWN, /* before it had undone anything */
    GSI_ON_ABORTED,

    /* These change only the evidence. */
    GSI_ON_SOURCE_GAP,       /* the source's stream has missed changes */
    GSI_ON_ITEMS_SKIPPED,    /* the target could not take some, and the stream will not bring them again */
    GSI_ON_TARGET_GAP,       /* the target has stood unguarded */
    GSI_ON_FOREIGN_WRITES,   /* someone else has written to the target */
    GSI_ON_OVERWRITE,        /* the user gives up whatever others have written there */
    GSI_ON_TARGET_CLEARED,   /* a comparison found nothing of anyone else's in it */
    GSI_ON_COMPARED_EQUAL,   /* or made equal by a repair */
    GSI_ON_COMPARED_UNEQUAL, /* see `differed` */
    GSI_ON_INDEXED,          /* the deferred indexes are built and counted */
    GSI_ON_IMPORT_CHECKED,   /* a repair that only inserts has put in what the import lost */
    GSI_ON_PROOF_WAIVED,     /* by --verify none */
    GSI_ON_WINDOW_SET,       /* the target is about to stand open */
    GSI_ON_WINDOW_WITHDRAWN,
    GSI_ON_COUNT
};

enum gsi_target_evidence {
    GSI_TARGET_UNKNOWN,
    GSI_TARGET_OURS, /* a comparison found nothing of anyone else's, and it has been guarded ever since */
    GSI_TARGET_FOREIGN,
};

/* One table, as distinct from any other of its name. */
struct gsi_tied_table {
    char *name;
    char *label;        /* for messages */
    char *identity;     /* NULL until the table has been seen */
    int64_t created_ms; /* or 0; two emulators may give out the same identity */
};

/* The source's stream, or the target's, which is the watch. */
struct gsi_stream_state {
    char *intended_view; /* saved before add-gsi turns the stream on */
    int64_t intended_s;  /* when a run last tried to turn it on */
    int64_t asked_s;     /* the same, without a request that is under way; not saved */
    char *arn;
    bool own;            /* add-gsi turned it on */
    bool closing;        /* add-gsi is turning it off, or has */
    int64_t off_since_s; /* when it was first found turned off by someone else, or 0 */
    json_t *position;
};

/* The time for which a cutover has the source closed and the target open. Zeroed if there is none. */
struct gsi_window {
    int64_t falls_s;
    int64_t enforced_s; /* by when the source is sure to be closed; 0 until its fence has been accepted */
    int64_t lapses_s;
    int64_t target_skew_s; /* the target's clock minus the source's; the times above are the source's */
    bool proved;           /* by a comparison, with the source closed */
};

struct gsi_fence_state {
    char *token; /* NULL for a rebuild without fences */
    uint64_t lead_ms;
    struct gsi_policy_revision source;
    struct gsi_policy_revision target;
    struct gsi_window window;
    json_t *carried; /* a policy with every statement of the source's that the target has been given */
};

/* How the target is loaded. Zeroed in a revert, and in state from 0.1.0. */
struct gsi_load_state {
    struct gsi_load_route route;
    struct gsi_table *planned; /* the target as it will be once it is loaded */
    int64_t write_units;       /* of a provisioned load; 0 until they are chosen */

    /* Evidence. */
    bool indexes_pending;  /* the deferred indexes have yet to be built and counted */
    bool import_unchecked; /* no comparison has yet put in what the import lost */

    json_t *count; /* how far the count of the deferred indexes has come, or NULL */

    int64_t followed_since_s; /* from when no write to the source goes unnoticed, or 0 */
    struct gsi_transfer_state export, import;
    int64_t exported_items;
    json_t *left_in_bucket; /* an array of the address of each export, or NULL */
};

/* Whether a run's --target-... options lead to the place of a rebuild's target. */
enum gsi_direction {
    GSI_DIRECTED,
    GSI_MISDIRECTED,
    GSI_UNCONFIRMED, /* they are those of the move, but no such table shows; the profile may have changed */
};

struct gsi_rebuild_state {
    enum gsi_stage stage;

    /* What was asked for. */
    char *fingerprint;
    char *command;
    int64_t begun_s; /* 0 in state from 0.1.0 */
    bool live;
    bool promised_offline; /* by --offline, not by a service without streams */
    bool new_key;
    bool allows_signed;       /* any of its runs has had --allow-signed */
    bool allows_index_in_use; /* it was begun with --allow-index-in-use */
    bool reverts;             /* the target is the table that the source once replaced */
    json_t *derivation;       /* see gsi_rebuild_state_route */
    /* Arrays of the names of indexes. NULL in state from 0.1.0, and in a revert of that. */
    json_t *added_indexes, *dropped_indexes;

    struct gsi_tied_table source;
    struct gsi_tied_table target;
    bool created_target;
    int64_t creating_s;           /* when a run last tried to create the target, or 0 */
    json_t *move;                 /* where the target is: see move.h. NULL if it is beside the source */
    enum gsi_direction direction; /* found out by each run, and not saved */
    bool target_is_gone;          /* deleted or replaced; found out by each run, and not saved */
    const char *successor; /* in place of that, the label of the table that took over from it; borrowed */

    /* Evidence. */
    bool has_every_change;  /* what the target lacks lies after the position in the source's stream */
    bool skipped_items;     /* see GSI_ON_ITEMS_SKIPPED */
    struct gsi_ahead ahead; /* of that position */
    bool outdated;          /* a revert has yet to carry the writes since the cutover, which is its copy */
    enum gsi_target_evidence target_evidence;
    json_t *foreign_writes;   /* a saved problem list */
    char *target_ttl;         /* the attribute by which a run has seen the target expire items, or NULL */
    int64_t target_expired_s; /* when it last may have expired items that the source keeps, or 0 */
    bool compared;            /* a comparison found the tables equal, or made them so */
    json_t *verification;     /* that comparison's figures */
    bool differed;            /* an offline rebuild, or the check of an import, has reported a difference */
    bool aborted_set_up;      /* the abort began before the copy did */
    bool switch_pending;      /* a cutover was given --switch, and that command has not succeeded */
    bool kept_target;         /* cut over by --keep-target */

    /* Writes that got no answer. */
    struct gsi_late_writes late_writes;
    json_t *doubts;

    /* Progress. */
    bool was_busy;        /* the source was being written to when a run last followed it */
    bool proof_timed_out; /* the last cutover that began its proof ran out of time */
    struct gsi_stream_state stream;
    struct gsi_stream_state watch;
    char *closed_view;  /* of the owner's stream, once --close-stream is to turn it off */
    char *ended_stream; /* the ARN of add-gsi's stream in the last rebuild that ended; it outlives a reset */
    struct gsi_fence_state fences;
    struct gsi_load_state load;
    struct gsi_copy_progress copy;
    json_t *comparison;
    json_t *capacity_before;
};

/* Replaces what `state` held. `document` may be NULL. */
void gsi_rebuild_state_load(struct gsi_rebuild_state *state, const json_t *document);
/* Adds its members to `document`. */
void gsi_rebuild_state_save(const struct gsi_rebuild_state *state, json_t *document);
/* Leaves it zeroed. */
void gsi_rebuild_state_free(struct gsi_rebuild_state *state);
/* For the next rebuild of its table. */
void gsi_rebuild_state_reset(struct gsi_rebuild_state *state);

/* Whether the event is a legal move in the present stage. */
bool gsi_rebuild_state_allows(const struct gsi_rebuild_state *state, enum gsi_rebuild_event event);

/* False, changing nothing, if it is not. Takes the reference to `detail`: the saved keys of foreign writes,
 * the figures of an equal comparison, or else NULL. */
bool gsi_rebuild_state_apply(struct gsi_rebuild_state *state, enum gsi_rebuild_event event, json_t *detail);

/* As in saved state and reports. */
const char *gsi_stage_name(enum gsi_stage stage);

/* Whether it was never begun, or has been aborted. */
static inline bool gsi_rebuild_is_absent(const struct gsi_rebuild_state *state)
{
    return state->stage == GSI_STAGE_NONE || state->stage == GSI_STAGE_ABORTED;
}

static inline bool gsi_rebuild_is_cut_over(const struct gsi_rebuild_state *state)
{
    return state && (state->stage == GSI_STAGE_CUTTING_OVER || state->stage == GSI_STAGE_DONE);
}

/* The label of the table to which a finished rebuild has led. */
static inline const char *gsi_rebuild_successor(const struct gsi_rebuild_state *state)
{
    return state->successor ? state->successor : state->target.label;
}

/* Whether a cutover or an abort has gone so far that waiting would leave the application or a table in
 * between. */
static inline bool gsi_rebuild_must_finish(const struct gsi_rebuild_state *state)
{
    return gsi_rebuild_is_cut_over(state) || state->fences.window.falls_s ||
           state->stage == GSI_STAGE_ABORTING;
}

/* Whether only a comparison of content can find all that the target lacks. */
static inline bool gsi_rebuild_needs_repair(const struct gsi_rebuild_state *state)
{
    return !state->has_every_change || state->skipped_items;
}

static inline bool gsi_rebuild_target_is_ours(const struct gsi_rebuild_state *state)
{
    return state->target_evidence == GSI_TARGET_OURS;
}

/* Whether add-gsi gives the target the source's capacity and settings. */
static inline bool gsi_rebuild_manages_target(const struct gsi_rebuild_state *state)
{
    return state->created_target || state->reverts;
}

/* `state` may be NULL. */
static inline enum gsi_role gsi_rebuild_target_role(const struct gsi_rebuild_state *state)
{
    return state && state->created_target && !gsi_rebuild_is_cut_over(state) ? GSI_ROLE_OWN_TARGET
                                                                             : GSI_ROLE_TARGET;
}

/* How long after a run last meant to make a change the change may still be that run's. */
enum { GSI_INTENT_LIFE_S = 120 };

/* For a target that is not tied yet: one that was made after add-gsi had stopped trying is someone else's. */
void gsi_rebuild_state_disown_late_target(struct gsi_rebuild_state *state, const struct gsi_table *target);

/* What the target may have expired and the source keeps is in no stream, so that is a gap. */
void gsi_rebuild_state_note_expiry(struct gsi_rebuild_state *state, int64_t at_s);

/* Takes each table's attribute for time to live, or NULL. Notes an expiry if the target's differs, and once
 * more when that has been turned off. */
void gsi_rebuild_state_heed_ttl(struct gsi_rebuild_state *state, const char *of_source, const char *of_target,
                                int64_t now_s);

void gsi_table_tie(struct gsi_tied_table *tied, const struct gsi_table *table);

/* The ARN of a table that has been tied. */
struct gsi_span gsi_tied_arn(const struct gsi_tied_table *tied);
/* Whether `table`, which may be NULL, has that name in another account or Region. */
bool gsi_table_is_namesake(const struct gsi_tied_table *tied, const struct gsi_table *table);
/* Whether `table`, which may be NULL, is that very one. */
bool gsi_table_is_tied(const struct gsi_tied_table *tied, const struct gsi_table *table);

/* Whether `state`, which may be NULL, is of a rebuild that is still filling that very table. */
static inline bool gsi_rebuild_is_open_into(const struct gsi_rebuild_state *state,
                                            const struct gsi_table *table)
{
    return state && !gsi_rebuild_is_cut_over(state) && gsi_table_is_tied(&state->target, table);
}

/* Whether the stream of `table`, which may be NULL, is on and is the recorded one. */
bool gsi_stream_is_current(const struct gsi_stream_state *stream, const struct gsi_table *table);
/* Leaves it zeroed. */
void gsi_stream_state_free(struct gsi_stream_state *stream);

void gsi_fence_state_free(struct gsi_fence_state *fences);

/* Keeps the way of loading in the state, with what it needs of the table that the load is to end in. */
void gsi_rebuild_state_plan_load(struct gsi_rebuild_state *state, const struct gsi_load_route *route,
                                 const struct gsi_table *planned);

/* The first keeps the derivation in the state. The second gives it to a route, with any consent for signed
 * items, and fails if it cannot be read. */
void gsi_rebuild_state_derive(struct gsi_rebuild_state *state, const struct gsi_derivation *derivation,
                              bool overwrite);
bool gsi_rebuild_state_route(const struct gsi_rebuild_state *state, struct gsi_route *route,
                             struct gsi_error *error);

#endif
