#include "engine/findings_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dataio/idmap.h"
#include "dataio/spool.h"
#include "engine/report.h"
#include "item/hash.h"

#define LINE_START "{\"code\":\""

/* A resumed run meets some items again. Past this many keys of one finding, a repeat is let through. */
enum { REMEMBERED_KEYS = 250000 };

/* A new string. Workers may share a folder, so each has a file of its own. */
static char *path_of(const struct gsi_request *request)
{
    return request->share.count ? gsi_format("%s.%u", request->findings, request->share.index)
                                : gsi_strdup(request->findings);
}

static bool holds_findings(const char *path, const struct stat *status)
{
    char start[sizeof LINE_START] = "";
    int file = S_ISREG(status->st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return false;
    bool holds = read(file, start, sizeof start - 1) == 0 || strcmp(start, LINE_START) == 0;
    close(file);
    return holds;
}

static bool clear_path(const char *path, struct gsi_error *error)
{
    struct stat status;
    if (lstat(path, &status) == 0 && !holds_findings(path, &status))
        return gsi_fail(error, GSI_E_USAGE,
                        "--findings would replace %s, which is not a file of findings. Name another", path);
    return unlink(path) == 0 || errno == ENOENT ||
           gsi_fail(error, GSI_E_USAGE, "--findings %s: %s", path, strerror(errno));
}

void gsi_findings_file_begin(struct gsi_run *run)
{
    if (!run->request->findings)
        return;
    struct gsi_error fault = {0};
    char *path = path_of(run->request), *folder = gsi_format("%s.parts", run->request->findings);
    if (clear_path(path, &fault) && !(run->task.spool = gsi_spool_open(folder, &fault)))
        gsi_error_wrap(&fault, "--findings");
    if (fault.code)
        gsi_fail_with(&run->task.error, &fault);
    free(path);
    free(folder);
}

struct listing {
    struct gsi_spool *spool;
    FILE *file;
    int failure; /* an errno value */
    uint64_t keys;
    uint64_t unlisted;

    /* Of the current finding. */
    struct gsi_buf start; /* of each line */
    struct gsi_idmap seen;
};

/* `entry` is an object with the key, and a line feed. */
static void write_line(void *user, struct gsi_span entry)
{
    struct listing *listing = user;
    struct gsi_digest id = gsi_hash(entry, GSI_SEED_STRING);
    if (listing->failure || gsi_idmap_find(&listing->seen, id) != GSI_NO_ID)
        return;
    if (listing->seen.count < REMEMBERED_KEYS)
        gsi_idmap_add(&listing->seen, id, 0);
    listing->keys++;
    if (!fwrite(listing->start.data, listing->start.size, 1, listing->file) ||
        !fwrite(entry.data + 1, entry.size - 1, 1, listing->file))
        listing->failure = errno;
}

/* These are known even if the run that found them kept no list. */
static void write_named(struct listing *listing, const json_t *items)
{
    struct gsi_buf entry = {0};
    for (size_t i = 0; i < json_array_size(items); i++, entry.size = 0) {
        gsi_problem_line(json_array_get(items, i), &entry);
        write_line(listing, gsi_buf_span(&entry));
    }
    gsi_buf_free(&entry);
}

static void write_finding(struct listing *listing, const json_t *finding, json_t *table)
{
    uint64_t count = (uint64_t)gsi_json_integer(finding, "count"), before = listing->keys;
    gsi_buf_printf(&listing->start, LINE_START "%s\",", gsi_json_text(finding, "code"));
    json_t *place = json_pack("{s:O*,s:O*}", "table", table, "index", json_object_get(finding, "index"));
    const char *name;
    json_t *value;
    json_object_foreach (place, name, value) {
        gsi_buf_printf(&listing->start, "\"%s\":", name);
        gsi_buf_add_quoted(&listing->start, gsi_span_of(json_string_value(value)));
        gsi_buf_add_text(&listing->start, ",");
    }
    write_named(listing, json_object_get(finding, "items"));
    uint64_t kept = gsi_spool_read(listing->spool, json_object_get(finding, "parts"), write_line, listing);
    listing->unlisted += count - GSI_MIN(count, GSI_MAX(kept, listing->keys - before));
    json_decref(place);
    gsi_idmap_free(&listing->seen);
    gsi_buf_free(&listing->start);
}

static void write_report(struct listing *listing, const json_t *report, json_t *table)
{
    size_t i;
    json_t *finding;
    json_array_foreach (json_object_get(report, "findings"), i, finding)
        write_finding(listing, finding, table);
}

/* Under another name until it is whole. */
static void write_file(struct listing *listing, const json_t *report, const char *path)
{
    char *draft = gsi_format("%s.XXXXXX", path);
    int descriptor = mkostemp(draft, O_CLOEXEC);
    listing->file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (listing->file) {
        size_t i;
        json_t *member;
        write_report(listing, report, NULL);
        json_array_foreach (json_object_get(report, "tables"), i, member)
            write_report(listing, member, json_object_get(member, "table"));
        if (fclose(listing->file) != 0 || (!listing->failure && rename(draft, path) != 0))
            listing->failure = errno;
        if (listing->failure)
            unlink(draft);
    } else {
        listing->failure = errno;
    }
    free(draft);
}

/* Otherwise the run was cut short, and an empty file would pass for a clean result. */
static bool is_verdict(enum gsi_code code)
{
    return !code || code == GSI_E_DATA || code == GSI_E_REFUSED || code == GSI_E_CONSENT ||
           code == GSI_E_PENDING;
}

static void report_failure(struct gsi_run *run, const char *path, int failure, struct gsi_error *outcome)
{
    struct gsi_error error = {0};
    gsi_fail(&error, GSI_E_SYSTEM,
             "the keys for --findings %s could not be written: %s. Make room there, or name another file",
             path, strerror(failure));
    if (outcome->code && outcome->code != GSI_E_TIME_LIMIT) {
        gsi_report_finding(run, "error", "findings_not_written", NULL, "%s", error.message);
        return;
    }
    *outcome = error;
    gsi_report_end(run, outcome);
}

static void report_listing(struct gsi_run *run, const char *path, const struct listing *listing)
{
    if (listing->keys)
        gsi_report_finding(run, "note", "findings_listed", NULL, "%s lists %" PRIu64 " %s", path,
                           listing->keys, listing->keys == 1 ? "key" : "keys");
    if (listing->unlisted)
        gsi_report_finding(run, "warning", "findings_incomplete", NULL,
                           "%s lacks %" PRIu64
                           " of the keys: they were only counted, or were found by a run that did not share "
                           "%s.parts with this one",
                           path, listing->unlisted, run->request->findings);
}

void gsi_findings_file_end(struct gsi_run *run, struct gsi_error *outcome)
{
    struct gsi_spool *spool = run->task.spool;
    if (!run->request->findings || !spool)
        return;
    char *path = path_of(run->request);
    struct listing listing = {spool, .failure = gsi_spool_failure(spool)};
    bool is_over = is_verdict(outcome->code);
    if (is_over && !listing.failure)
        write_file(&listing, run->report, path);
    if (listing.failure)
        report_failure(run, path, listing.failure, outcome);
    else
        report_listing(run, path, &listing);
    /* The job's last run reads the workers' lists. */
    gsi_spool_close(spool, is_over && !run->request->share.count);
    run->task.spool = NULL;
    free(path);
}
