#include "text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

void *cli_checked(void *memory)
{
    if (!memory) {
        fputs("add-gsi: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void cli_text_open(struct cli_text *text)
{
    text->out = cli_checked(open_memstream(&text->data, &text->size));
}

char *cli_text_close(struct cli_text *text)
{
    return cli_checked(fclose(text->out) == 0 ? text->data : NULL);
}

/* Reads one character and returns its size. A byte that is not UTF-8 gives WEOF. */
static size_t decode(const char *text, wint_t *character)
{
    mbstate_t state = {0};
    wchar_t wide;
    size_t size = mbrtowc(&wide, text, strnlen(text, 4), &state);
    bool valid = size >= 1 && size <= 4;
    *character = valid ? (wint_t)wide : WEOF;
    return valid ? size : 1;
}

/* The C library calls these printable, but they reorder or hide the text around them. */
static bool misleads(wint_t c)
{
    return c == 0x061C || c == 0x200B || c == 0x200E || c == 0x200F || (c >= 0x2028 && c <= 0x202E) ||
           (c >= 0x2060 && c <= 0x2069) || c == 0xFEFF;
}

char *cli_safe_list(const char *format, va_list args)
{
    char *raw = NULL;
    cli_checked(vasprintf(&raw, format, args) >= 0 ? raw : NULL);
    struct cli_text safe;
    cli_text_open(&safe);
    for (const char *at = raw; *at;) {
        wint_t c;
        size_t size = decode(at, &c);
        if (c == WEOF)
            fprintf(safe.out, "\\x%02x", (unsigned char)*at);
        else if (c == '\n' || c == '\r' || c == '\t')
            fputs(c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t", safe.out);
        else if (!iswprint(c) || misleads(c))
            fprintf(safe.out, c > 0xFFFF ? "\\U%08x" : "\\u%04x", (unsigned)c);
        else
            fwrite(at, 1, size, safe.out);
        at += size;
    }
    free(raw);
    return cli_text_close(&safe);
}

char *cli_safe(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *safe = cli_safe_list(format, args);
    va_end(args);
    return safe;
}

static size_t take_columns(const char **at)
{
    wint_t c;
    *at += decode(*at, &c);
    int columns = c == WEOF ? 1 : wcwidth((wchar_t)c);
    return columns < 0 ? 1 : (size_t)columns;
}

size_t cli_columns(const char *text, size_t size)
{
    size_t columns = 0;
    for (const char *at = text; at < text + size;)
        columns += take_columns(&at);
    return columns;
}

size_t cli_fit(const char *text, size_t columns)
{
    size_t used = 0;
    const char *end = text;
    for (const char *at = text; *at && (used += take_columns(&at)) <= columns;)
        end = at;
    return (size_t)(end - text);
}

struct cli_look cli_look_of(int fd)
{
    if (!isatty(fd))
        return (struct cli_look){0};
    struct winsize size = {0};
    ioctl(fd, TIOCGWINSZ, &size);
    const char *term = getenv("TERM");
    const char *no_colour = getenv("NO_COLOR");
    bool live = term && term[0] && strcmp(term, "dumb") != 0;
    return (struct cli_look){size.ws_col ? size.ws_col : 80, live, live && !(no_colour && no_colour[0])};
}

void cli_put_toned(FILE *out, struct cli_look look, enum cli_tone tone, const char *text, size_t size)
{
    static const char *const codes[] = {
        [CLI_STRONG] = "1", [CLI_FAINT] = "2", [CLI_GOOD] = "32", [CLI_WARN] = "33", [CLI_BAD] = "1;31"};
    if (look.colour && tone != CLI_PLAIN && size)
        fprintf(out, "\033[%sm%.*s\033[0m", codes[tone], (int)size, text);
    else
        fwrite(text, 1, size, out);
}

CLI_PRINTF(1, 2) static struct cli_figure figure(const char *format, ...)
{
    struct cli_figure result;
    va_list args;
    va_start(args, format);
    vsnprintf(result.text, sizeof result.text, format, args);
    va_end(args);
    return result;
}

struct cli_figure cli_count(double count)
{
    long long whole = llround(fmin(fmax(count, 0), 1e18));
    if (whole < 1000)
        return figure("%lld", whole);
    long long thousands = whole / 1000;
    return figure("%s,%03lld", cli_count((double)thousands).text, whole % 1000);
}

/* Three digits and a unit. */
static struct cli_figure scaled(double amount, double step, const char *const units[5])
{
    size_t unit = 0;
    for (; amount >= 999.5 && unit < 4; unit++)
        amount /= step;
    int decimals = !unit || amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2;
    return figure("%.*f%s", decimals, amount, units[unit]);
}

struct cli_figure cli_rough(double count)
{
    return scaled(count, 1000, (const char *const[]){"", "k", "M", "G", "T"});
}

struct cli_figure cli_bytes(double bytes)
{
    return scaled(bytes, 1024, (const char *const[]){" bytes", " KB", " MB", " GB", " TB"});
}

struct cli_figure cli_duration(double seconds)
{
    long long whole = llround(fmin(seconds, 1e15));
    if (seconds > 0 && seconds < 0.95)
        return figure("%.1fs", fmax(seconds, 0.1));
    if (whole < 60)
        return figure("%llds", whole);
    if (whole < 3600)
        return figure("%lldm%02llds", whole / 60, whole % 60);
    if (whole < 48 * 3600)
        return figure("%lldh%02lldm", whole / 3600, whole / 60 % 60);
    return figure("%lldd%02lldh", whole / 86400, whole / 3600 % 24);
}
