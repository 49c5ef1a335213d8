#include "console.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "render.h"
#include "render_stack.h"

#define ERASE_LINE "\r\033[K"

enum { INTERVAL_MIN_MS = 5000, INTERVAL_MAX_MS = 60000 };

bool cli_interval_due(struct cli_interval *interval, uint64_t now_ms)
{
    if (!interval->began_ms)
        interval->began_ms = interval->last_ms = now_ms;
    uint64_t since_ms = now_ms - interval->last_ms;
    if (since_ms < INTERVAL_MIN_MS ||
        (since_ms < INTERVAL_MAX_MS && since_ms < (now_ms - interval->began_ms) / 10))
        return false;
    interval->last_ms = now_ms;
    return true;
}

void cli_console_clear(struct cli_console *console)
{
    if (console->drawn)
        cli_output_put(cli_stderr, ERASE_LINE);
    console->drawn = false;
}

/* Takes over `safe`. */
static void say(enum cli_tone tone, const char *label, char *safe)
{
    struct cli_text line;
    cli_text_open(&line);
    cli_put_toned(line.out, cli_look_of(STDERR_FILENO), tone, label, strlen(label));
    fprintf(line.out, "%s\n", safe);
    cli_output_give(cli_stderr, cli_text_close(&line));
    free(safe);
}

void cli_console_error(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(CLI_BAD, "add-gsi: ", cli_safe_list(format, args));
    va_end(args);
}

void cli_console_note(struct cli_console *console, enum gsi_level level, const char *format, ...)
{
    if ((console->quiet && level != GSI_WARNING) || cli_output_is_full(cli_stderr))
        return;
    cli_console_clear(console);
    console->printed = true;
    va_list args;
    va_start(args, format);
    say(CLI_WARN, level == GSI_WARNING ? "warning: " : "", cli_safe_list(format, args));
    va_end(args);
}

/* Every command passes through these in a moment. One that lasts is named by the progress line. */
static bool is_routine(const char *phase)
{
    static const char *const routine[] = {"inspect", "plan", "prepare", "finish"};
    for (size_t i = 0; i < CLI_COUNT(routine); i++)
        if (strcmp(phase, routine[i]) == 0)
            return true;
    return false;
}

/* The user's command may be printing or asking, and a line that is redrawn would wipe that out. */
static bool runs_users_command(const char *phase)
{
    return strcmp(phase, "run --hook") == 0 || strcmp(phase, "run --switch") == 0;
}

void cli_console_plan(struct cli_console *console, const json_t *report)
{
    cli_console_clear(console);
    struct cli_text text;
    cli_text_open(&text);
    fputs(console->printed ? "\n" : "", text.out);
    (cli_is_stack(report) ? cli_render_stack_plan : cli_render_plan)(
        &(struct cli_page){text.out, cli_look_of(STDERR_FILENO)}, report);
    fputc('\n', text.out);
    cli_output_give(cli_stderr, cli_text_close(&text));
    console->printed = false;
}

/* The parts of the progress line in the order shown, and in the order dropped to make it fit. */
enum { PHASE, DONE, RATE, SOURCE, TARGET, LAG, TIME, LIMIT, PART_COUNT };
static const int dropped_first[] = {LIMIT, TARGET, SOURCE, RATE, TIME, LAG};

static char *describe_done(const struct gsi_progress *progress)
{
    if (progress->percent >= 0)
        return cli_safe("%.0f%%", progress->percent);
    if (progress->items < 0)
        return NULL;
    if (progress->total_items < 0 && progress->lag_s >= 0)
        return cli_safe("%s change%s", cli_count(progress->items).text, progress->items == 1 ? "" : "s");
    if (progress->total_items <= 0 || progress->total_items < progress->items)
        return cli_safe("%s items", cli_count(progress->items).text);
    return cli_safe("%s of %s items (%.0f%%)", cli_rough(progress->items).text,
                    cli_rough(progress->total_items).text,
                    floor(100 * progress->items / progress->total_items));
}

/* NULL for a table that is hardly used. */
static char *describe_units(const char *table, double reads, double writes)
{
    if (reads >= 0.5 && writes >= 0.5)
        return cli_safe("%s%s RCU %s WCU", table, cli_rough(reads).text, cli_rough(writes).text);
    if (reads >= 0.5)
        return cli_safe("%s%s RCU", table, cli_rough(reads).text);
    return writes >= 0.5 ? cli_safe("%s%s WCU", table, cli_rough(writes).text) : NULL;
}

static char *describe_phase(const struct gsi_event *event)
{
    char pass[32] = "";
    if (event->progress.pass > 1)
        snprintf(pass, sizeof pass, ", pass %u", event->progress.pass);
    return cli_safe("%s%s%s%s", event->table ? event->table : "", event->table ? ": " : "", event->phase,
                    pass);
}

static void describe(const struct gsi_event *event, char *parts[PART_COUNT])
{
    const struct gsi_progress *progress = &event->progress;
    parts[PHASE] = describe_phase(event);
    parts[DONE] = describe_done(progress);
    if (progress->items_per_s >= 0.5)
        parts[RATE] = cli_safe("%s/s", cli_rough(progress->items_per_s).text);
    parts[SOURCE] = describe_units(progress->target_read_units_per_s >= 0 ? "source " : "",
                                   progress->source_read_units_per_s, progress->source_write_units_per_s);
    parts[TARGET] =
        describe_units("target ", progress->target_read_units_per_s, progress->target_write_units_per_s);
    if (progress->lag_s >= 0)
        parts[LAG] = cli_safe("lag %s", cli_duration(progress->lag_s).text);
    if (progress->eta_s >= 0)
        parts[TIME] = cli_safe("ETA %s", cli_duration(ceil(progress->eta_s)).text);
    else if (progress->elapsed_s >= 1)
        parts[TIME] = cli_safe("%s so far", cli_duration(progress->elapsed_s).text);
    if (progress->limit)
        parts[LIMIT] = cli_safe("limit: %s", progress->limit);
}

static char *join(char *const parts[PART_COUNT])
{
    struct cli_text line;
    cli_text_open(&line);
    for (size_t i = 0; i < PART_COUNT; i++)
        if (parts[i])
            fprintf(line.out, "%s%s", i ? "  " : "", parts[i]);
    return cli_text_close(&line);
}

/* The line must not wrap, or it could not be redrawn. */
static void draw(char *parts[PART_COUNT], struct cli_look look)
{
    size_t room = look.columns - 1;
    char *line = join(parts);
    for (size_t i = 0; i < CLI_COUNT(dropped_first) && line[cli_fit(line, room)]; i++) {
        free(line);
        free(parts[dropped_first[i]]);
        parts[dropped_first[i]] = NULL;
        line = join(parts);
    }
    size_t size = cli_fit(line, room);
    size_t phase_size = cli_fit(parts[PHASE], room);
    struct cli_text text;
    cli_text_open(&text);
    fputs(ERASE_LINE, text.out);
    cli_put_toned(text.out, look, CLI_STRONG, line, phase_size);
    fwrite(line + phase_size, 1, size - phase_size, text.out);
    cli_output_give(cli_stderr, cli_text_close(&text));
    free(line);
}

static bool may_draw(const struct cli_console *console)
{
    return !console->quiet && !console->asking && cli_output_is_idle(cli_stderr);
}

void cli_console_phase(struct cli_console *console, const struct gsi_event *event)
{
    struct cli_look look = cli_look_of(STDERR_FILENO);
    if (is_routine(event->phase))
        return;
    char *parts[PART_COUNT] = {[PHASE] = describe_phase(event)};
    if (!look.live || runs_users_command(event->phase)) {
        cli_console_note(console, GSI_INFO, "%s ...", parts[PHASE]);
    } else if (may_draw(console)) {
        draw(parts, look);
        console->drawn = true;
    }
    free(parts[PHASE]);
}

void cli_console_progress(struct cli_console *console, const struct gsi_event *event, uint64_t now_ms)
{
    if (!may_draw(console))
        return;
    struct cli_look look = cli_look_of(STDERR_FILENO);
    if (look.live ? runs_users_command(event->phase) : !cli_interval_due(&console->interval, now_ms))
        return;
    char *parts[PART_COUNT] = {0};
    describe(event, parts);
    if (look.live) {
        draw(parts, look);
        console->drawn = true;
    } else if (parts[DONE] || parts[LAG] || parts[TIME]) { /* or it would only repeat the phase's own line */
        say(CLI_PLAIN, "", join(parts));
    }
    for (size_t i = 0; i < PART_COUNT; i++)
        free(parts[i]);
}
