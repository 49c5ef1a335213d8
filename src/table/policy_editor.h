/* Reads one table's resource policy and changes the fence in it, leaving other people's statements alone.
 *
 * Every change is conditional on the revision that was last seen, so nobody else's change goes unnoticed. */
#ifndef GSI_TABLE_POLICY_EDITOR_H
#define GSI_TABLE_POLICY_EDITOR_H

#include "aws/client.h"
#include "table/fence.h"

/* The last revision that was seen. Times are seconds since 1970, by the service's clock. */
struct gsi_policy_revision {
    char *id; /* NULL before the first */
    int64_t seen_s;
    int64_t enforced_s; /* by when it is sure to be enforced; the owner may zero this once it is */
};

struct gsi_policy_editor_spec {
    struct gsi_client *client;
    const char *table_arn;                /* copied */
    struct gsi_policy_revision *revision; /* borrowed, and kept up to date */
    uint64_t lead_ms;                     /* how long the service may take to enforce a change */

    /* Someone else has changed the policy since that revision. The editor drops what was wanted of it. */
    void (*on_foreign_change)(void *user);
    void *user;
};

struct gsi_policy_editor;

struct gsi_policy_editor *gsi_policy_editor_new(const struct gsi_policy_editor_spec *spec);
void gsi_policy_editor_free(struct gsi_policy_editor *editor);

/* Has the policy read again. */
void gsi_policy_editor_refresh(struct gsi_policy_editor *editor);

/* Has this fence put in place of any other, and the statements of `carried`, which may be NULL, added. The
 * token is borrowed. */
void gsi_policy_editor_want(struct gsi_policy_editor *editor, struct gsi_fence fence, json_t *carried);

/* After gsi_policy_editor_want: also has the statements of `revoked`, which may be NULL, taken out. */
void gsi_policy_editor_revoke(struct gsi_policy_editor *editor, json_t *revoked);

/* After gsi_policy_editor_want: drops the change unless it is sent by `at_s` on the service's clock. If a
 * dropped change turns out to have landed, it counts as someone else's. */
void gsi_policy_editor_send_by(struct gsi_policy_editor *editor, double at_s);

/* Sends nothing more for what was wanted so far. */
void gsi_policy_editor_cancel(struct gsi_policy_editor *editor);

/* Whether a change that got no answer may yet be applied. */
bool gsi_policy_editor_may_change(const struct gsi_policy_editor *editor);

/* A step: true while the policy has been read, and nothing is left to change. */
bool gsi_policy_editor_step(struct gsi_policy_editor *editor);

/* A step that returns true once, with the editor idle: fails the task if the caller may not put or delete the
 * policy. It asks for both on a revision that does not exist. */
bool gsi_policy_editor_check_permissions(struct gsi_policy_editor *editor);

/* The bytes that the policy, as last seen, would take with this fence. */
size_t gsi_policy_editor_size_with(const struct gsi_policy_editor *editor, struct gsi_fence fence);

/* gsi_fence_shows_retired, of the policy as last seen. */
bool gsi_policy_editor_shows_retired(const struct gsi_policy_editor *editor, const char *own_token);

/* Whether the policy, as last seen, has this fence and no other. */
bool gsi_policy_editor_has(const struct gsi_policy_editor *editor, struct gsi_fence fence);

#endif
