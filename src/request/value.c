#include "request/value.h"

#include <math.h>
#include <strings.h>
#include <time.h>

#include "base/nearest.h"

_Static_assert(sizeof(enum gsi_verify) == sizeof(unsigned), "a choice is stored as an unsigned");

enum { MAX_DIGITS = 15, MAX_SHARDS = 4096 };

/* Reads digits with an optional fraction, and moves `*at` past them. */
static bool take_number(const char **at, double *number)
{
    size_t whole = strspn(*at, GSI_DIGITS);
    size_t fraction = (*at)[whole] == '.' ? strspn(*at + whole + 1, GSI_DIGITS) : 0;
    if (whole + fraction == 0 || whole + fraction > MAX_DIGITS)
        return false;
    const char *end = *at + whole + (fraction ? fraction + 1 : 0);
    for (*number = 0; *at < end; ++*at)
        if (**at != '.')
            *number = *number * 10 + (**at - '0');
    *number /= pow(10, (double)fraction);
    return true;
}

static bool take_whole(const char **at, double *number)
{
    return (*at)[strspn(*at, GSI_DIGITS)] != '.' && take_number(at, number);
}

static bool read_positive(const char *text, double *number)
{
    return take_number(&text, number) && !*text && *number > 0;
}

static bool expected(struct gsi_error *error, const char *what)
{
    return gsi_fail(error, GSI_E_USAGE, "expected %s", what);
}

static bool suggest(struct gsi_error *error, const struct gsi_nearest *nearest)
{
    return nearest->name && gsi_error_advise(error, "Did you mean %s?", nearest->name);
}

static bool read_percent(const char *text, double *percent, struct gsi_error *error)
{
    return (take_number(&text, percent) && (!*text || strcmp(text, "%") == 0) && *percent > 0 &&
            *percent <= 100) ||
           expected(error, "a percentage above 0 and up to 100, such as 25");
}

static bool read_rate(const char *text, double *rate, struct gsi_error *error)
{
    *rate = INFINITY;
    return strcasecmp(text, "unlimited") == 0 || read_positive(text, rate) ||
           expected(error, "a number of units a second above 0, such as 5000, or unlimited");
}

static bool read_units(const char *text, int64_t *units, struct gsi_error *error)
{
    double number;
    if (!take_whole(&text, &number) || *text || number < 1)
        return expected(error, "a whole number of units from 1, such as 20000");
    *units = (int64_t)number;
    return true;
}

static bool read_few(const char *text, int64_t *count, struct gsi_error *error)
{
    double number;
    if (!take_whole(&text, &number) || *text || number < 1 || number > 1000)
        return expected(error, "a whole number from 1 to 1000");
    *count = (int64_t)number;
    return true;
}

static double take_time_unit_ms(const char **at)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
    for (size_t i = 0; i < GSI_COUNT(units); i++) {
        size_t length = strlen(units[i].name);
        if (strncasecmp(*at, units[i].name, length) == 0) {
            *at += length;
            return units[i].ms;
        }
    }
    return 0;
}

/* A number alone is seconds, as it is for timeout(1). */
static bool read_duration(const char *text, uint64_t *duration_ms, struct gsi_error *error)
{
    double number = 0;
    double total_ms = read_positive(text, &number) ? number * 1e3 : 0;
    for (bool more = total_ms == 0; more; more = *text && total_ms >= 0) {
        double unit_ms = take_number(&text, &number) ? take_time_unit_ms(&text) : 0;
        total_ms = unit_ms > 0 ? total_ms + number * unit_ms : -1;
    }
    if (total_ms < 1 || total_ms > GSI_LONGEST_DURATION_MS)
        return expected(error, "a time above 0 and up to 365d, such as 90s, 14m or 1h30m");
    *duration_ms = (uint64_t)llround(total_ms);
    return true;
}

/* RFC 3339. A time with no offset is refused: taking it for local time or for UTC would be a guess. */
static bool read_moment(const char *text, struct gsi_moment *moment, struct gsi_error *error)
{
    if (*text == '+')
        return read_duration(text + 1, &moment->delay_ms, error);
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    rest = rest && *rest && strchr("Tt ", *rest) ? strptime(rest + 1, "%H:%M:%S", &parts) : NULL;
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, GSI_DIGITS);
    rest = rest ? strptime(strcmp(rest, "z") == 0 ? "Z" : rest, "%z", &parts) : NULL;
    int day = parts.tm_mday;
    long offset_s = parts.tm_gmtoff;
    moment->epoch_s = timegm(&parts) - offset_s;
    return (rest && !*rest && parts.tm_mday == day && moment->epoch_s > 0) ||
           expected(error, "a time with its zone, such as 2027-03-01T02:00:00Z, or a delay, such as +10m");
}

static bool read_shard(const char *text, struct gsi_worker_share *share, struct gsi_error *error)
{
    double index;
    double count;
    if (!take_whole(&text, &index) || *text++ != '/' || !take_whole(&text, &count) || *text)
        return expected(error, "I/N, such as 0/8 for the first of eight shards");
    if (count < 1 || count > MAX_SHARDS)
        return gsi_fail(error, GSI_E_USAGE, "there can be 1 to %d shards", MAX_SHARDS);
    if (index >= count)
        return gsi_fail(error, GSI_E_USAGE, "shards count from 0, so the last is %.0f/%.0f", count - 1,
                        count);
    *share = (struct gsi_worker_share){(unsigned)index, (unsigned)count};
    return true;
}

static bool read_price(const char *text, struct gsi_prices *prices, struct gsi_error *error)
{
    const struct {
        const char *name;
        double *dollars;
    } rows[] = {{"million-reads", &prices->million_reads},
                {"million-writes", &prices->million_writes},
                {"rcu-hour", &prices->rcu_hour},
                {"wcu-hour", &prices->wcu_hour},
                {"million-stream-calls", &prices->million_stream_calls},
                {"export-gb", &prices->export_gb},
                {"import-gb", &prices->import_gb}};
    size_t length = strcspn(text, "=");
    char *name = gsi_format("%.*s", (int)length, text);
    struct gsi_nearest nearest = {.typed = name};
    double *dollars = NULL;
    for (size_t i = 0; i < GSI_COUNT(rows); i++) {
        gsi_nearest_offer(&nearest, rows[i].name);
        if (strcasecmp(rows[i].name, name) == 0)
            dollars = rows[i].dollars;
    }
    free(name);
    if (!dollars)
        return expected(error, "million-reads, million-writes, rcu-hour, wcu-hour, million-stream-calls, "
                               "export-gb or import-gb before the =") ||
               suggest(error, &nearest);
    if (*dollars > 0)
        return gsi_fail(error, GSI_E_USAGE, "this price is given twice");
    return (text[length] && read_positive(text + length + 1, dollars)) ||
           expected(error, "a number of dollars above 0 after the =, such as 0.625");
}

/* Finds `text`, in any letter case, among the option's choices. */
static bool read_choice(const struct gsi_option_info *option, const char *text, unsigned *choice,
                        struct gsi_error *error)
{
    char *choices = gsi_strdup(option->value);
    struct gsi_nearest nearest = {.typed = text};
    char *rest = choices;
    const char *name;
    for (*choice = 0; (name = strsep(&rest, "|")) && strcasecmp(name, text) != 0; ++*choice)
        gsi_nearest_offer(&nearest, name);
    bool found =
        name || gsi_fail(error, GSI_E_USAGE, "expected one of %s", option->value) || suggest(error, &nearest);
    free(choices);
    return found;
}

bool gsi_value_store(struct gsi_request *request, const struct gsi_option_row *option, const char *text,
                     struct gsi_error *error)
{
    void *member = (char *)request + option->offset;
    unsigned choice = 0;
    if (option->info.is_choice && !read_choice(&option->info, text, &choice, error))
        return false;
    switch (option->kind) {
    case GSI_VALUE_KEPT:
        break;
    case GSI_VALUE_SWITCH:
        *(bool *)member = true;
        break;
    case GSI_VALUE_TEXT:
        *(char **)member = gsi_strdup(text);
        break;
    case GSI_VALUE_CHOICE:
        memcpy(member, &choice, sizeof choice);
        break;
    case GSI_VALUE_PERCENT:
        return read_percent(text, member, error);
    case GSI_VALUE_RATE:
        return read_rate(text, member, error);
    case GSI_VALUE_UNITS:
        return read_units(text, member, error);
    case GSI_VALUE_FEW:
        return read_few(text, member, error);
    case GSI_VALUE_DURATION:
        return read_duration(text, member, error);
    case GSI_VALUE_MOMENT:
        return read_moment(text, member, error);
    case GSI_VALUE_SHARD:
        return read_shard(text, member, error);
    case GSI_VALUE_PRICE:
        return read_price(text, member, error);
    }
    return true;
}
