/* A scratch home and an environment that knows nothing else, for tests of AWS's settings. */
#ifndef GSI_TESTS_AWS_HOME_H
#define GSI_TESTS_AWS_HOME_H

#include "unit.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aws/config.h"

static inline int enter_home(void **state)
{
    char *home = gsi_strdup("/tmp/add-gsi-home-XXXXXX");
    *state = home;
    return !mkdtemp(home) || chdir(home) || mkdir(".aws", 0700) || clearenv() || setenv("HOME", home, 1) ||
           setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
}

static inline int leave_home(void **state)
{
    unlink(".aws/config");
    unlink(".aws/credentials");
    int failed = rmdir(".aws") || chdir("/") || rmdir(*state);
    free(*state);
    return failed;
}

#define HOME_TEST(test) cmocka_unit_test_setup_teardown(test, enter_home, leave_home)

static inline void write_file(const char *path, struct gsi_span content)
{
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(content.data, 1, content.size, file), content.size);
    assert_int_equal(fclose(file), 0);
}

static inline void write_config(const char *text)
{
    write_file(".aws/config", gsi_span_of(text));
}

static inline void assert_mentions(const struct gsi_error *error, const char *text)
{
    if (!error->code || !strstr(error->message, text))
        fail_msg("expected an error with \"%s\", not \"%s\"", text, error->message);
}

#endif
