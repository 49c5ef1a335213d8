#include "aws_home.h"

static void assert_setting(const char *profile, const char *key, const char *expected)
{
    struct gsi_config config = {0};
    struct gsi_error error = {0};
    gsi_config_load(&config, profile, &error);
    assert_string_equal(error.message, "");
    const char *value = gsi_config_text(&config, NULL, key);
    assert_string_equal(value ? value : "(unset)", expected);
    gsi_config_free(&config);
}

static void assert_refused(const char *profile, const char *text)
{
    struct gsi_config config = {0};
    struct gsi_error error = {0};
    assert_false(gsi_config_load(&config, profile, &error));
    assert_mentions(&error, text);
    assert_null(strstr(error.message, "hunter2"));
    gsi_config_free(&config);
}

static void every_spelling_reads_alike(void **state)
{
    (void)state;
    static const char *const files[] = {
        "[profile work]\nregion = eu-west-1\n",
        "\xEF\xBB\xBF[profile work]\r\nregion=eu-west-1\r\n",
        "[profile work]\nregion = eu-west-1  # prod\n",
        "[profile work]\nregion = \"eu-west-1\" ; prod\n",
        "[profile work]\nregion =\302\240eu-west-1\302\240\n",
        "[profile work]\rregion : eu-west-1",
        "# mine\n\n[ profile   work ] ; too\n; region = no\nREGION\t=\teu-west-1  \n",
        "[profile \"work\"]\n  output = json\n  region = eu-west-1\n",
        "[profile work]\ns3 =\n  region = no\n\n  # more\n  other = no\nregion = eu-west-1\n",
        "[profile work]\nregion = eu-west-1\ns3 =\n\tregion = no\n[work]\nregion = no\n",
        "[profile work]\nnote = one\n  region = no\n  and [more]\nregion = eu-west-1\n",
        "[profile work]\noutput = json\n[profile caf\xE9]\nx = \xE9\n[profile work]\nregion = eu-west-1\n",
    };
    for (size_t i = 0; i < GSI_COUNT(files); i++) {
        write_config(files[i]);
        assert_setting("work", "region", "eu-west-1");
    }
}

static void values_are_kept_whole(void **state)
{
    (void)state;
    write_config("[default]\ncredential_process = \"/a b\" --x=1 ;y #z\nempty =\nid = a#b;c\n");
    assert_setting(NULL, "id", "a#b;c");
    assert_setting(NULL, "credential_process", "\"/a b\" --x=1 ;y #z");
    assert_setting(NULL, "empty", "(unset)");
}

static void a_value_may_go_on_over_several_lines(void **state)
{
    (void)state;
    write_config("[default]\na = 1\n  2\n\n  3\nb = 4\n  5");
    assert_setting(NULL, "a", "1\n2\n3");
    assert_setting(NULL, "b", "4\n5");
}

static void long_tokens_and_long_names_are_not_cut(void **state)
{
    (void)state;
    char *token = gsi_format("%05000d", 7), *name = gsi_format("%0200d", 1);
    char *file =
        gsi_format("[%s]\naws_session_token = %s\n[%0200d]\naws_session_token = no\n", name, token, 2);
    write_file(".aws/credentials", gsi_span_of(file));
    assert_setting(name, "aws_session_token", token);
    free(file);
    free(name);
    free(token);
}

static void the_credentials_file_wins_key_by_key(void **state)
{
    (void)state;
    write_config("[profile work]\nregion = eu-west-1\nrole_arn = config\n");
    write_file(".aws/credentials", gsi_span_of("[work]\nrole_arn = credentials\n"));
    assert_setting("work", "region", "eu-west-1");
    assert_setting("work", "role_arn", "credentials");
}

static void the_flag_outranks_the_variables(void **state)
{
    (void)state;
    write_config("[default]\nx = 0\n[profile a]\nx = a\n[profile b]\nx = b\n[profile c]\nx = c\n");
    setenv("AWS_PROFILE", "", 1);
    assert_setting(NULL, "x", "0");
    setenv("AWS_DEFAULT_PROFILE", "a", 1);
    assert_setting(NULL, "x", "a");
    setenv("AWS_PROFILE", "b", 1);
    assert_setting(NULL, "x", "b");
    assert_setting("c", "x", "c");
}

static void files_may_be_missing_or_elsewhere(void **state)
{
    (void)state;
    assert_setting(NULL, "region", "(unset)");
    assert_refused("work", "no profile \"work\"");
    write_file(".aws/credentials", gsi_span_of("[profile work]\n"));
    setenv("AWS_CONFIG_FILE", "~/.aws/credentials", 1);
    assert_setting("work", "region", "(unset)");
}

static void a_bad_line_is_placed_but_never_quoted(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"[default]\r\n\r\nhunter2\r\n", "config:3: expected"},
        {"[default\nx = hunter2\n", "config:1: expected"},
        {"[default]\n= hunter2\n", "config:2: expected"},
        {"x = hunter2\n[default]\n", "config:1: a setting comes before"},
        {"[default]\nx = hunter2\nX = other\n", "config:3: this setting already has another value"},
    };
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        write_config(cases[i][0]);
        assert_refused(NULL, cases[i][1]);
    }
}

static void what_cannot_be_a_config_file_is_refused(void **state)
{
    (void)state;
    write_file(".aws/config", (struct gsi_span){"\xFF\xFE[\0d\0]\0", 8});
    assert_refused(NULL, "not UTF-8");
    char *file = gsi_format("[default]\nx = %070000d\n", 1);
    write_config(file);
    free(file);
    assert_refused(NULL, "config:2: the line is longer");
    setenv("AWS_CONFIG_FILE", "/dev/zero", 1);
    assert_refused(NULL, "limit of 8 MB");
    assert_int_equal(mkfifo(".aws/credentials", 0600), 0);
    setenv("AWS_CONFIG_FILE", "/dev/null", 1);
    assert_refused(NULL, "cannot read"); /* and does not wait for a writer for ever */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOME_TEST(every_spelling_reads_alike),
        HOME_TEST(values_are_kept_whole),
        HOME_TEST(a_value_may_go_on_over_several_lines),
        HOME_TEST(long_tokens_and_long_names_are_not_cut),
        HOME_TEST(the_credentials_file_wins_key_by_key),
        HOME_TEST(the_flag_outranks_the_variables),
        HOME_TEST(files_may_be_missing_or_elsewhere),
        HOME_TEST(a_bad_line_is_placed_but_never_quoted),
        HOME_TEST(what_cannot_be_a_config_file_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
