/* The settings of a table that DescribeTable does not show. */
#ifndef SIM_SERVICE_SETTINGS_H
#define SIM_SERVICE_SETTINGS_H

#include "service/table.h"

/* A setting that is accepted at once, and may fail a moment later. */
struct slow_setting {
    const char *value; /* NULL if it was never asked for */
    micros settles;
    bool fails;
};

struct settings {
    const struct item *tags;
    int64_t recovery_days;
    struct slow_setting kinesis, insights;
};

struct settings *settings_of(struct table *table);

#endif
