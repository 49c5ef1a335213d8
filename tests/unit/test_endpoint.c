/* URLs are only worked out here; none is contacted. The standard ones agree with botocore 1.43. */
#include "aws_home.h"

#include "aws/endpoint.h"

#define DYNAMODB GSI_SERVICE_DYNAMODB
#define STREAMS GSI_SERVICE_STREAMS
#define VPC "https://vpce-1.dynamodb.us-east-1.vpce.amazonaws.com"

/* `expected` is the URL, or part of the error. */
static void check(struct gsi_endpoint_query query, enum gsi_service service, const char *expected)
{
    struct gsi_config config = {0};
    struct gsi_endpoint endpoint = {0};
    struct gsi_error error = {0};
    assert_true(gsi_config_load(&config, NULL, &error));
    query.config = &config;
    query.region = query.region ? query.region : "us-east-1";
    if (gsi_endpoint_resolve(&endpoint, &query, service, &error))
        assert_string_equal(endpoint.url, expected);
    else
        assert_mentions(&error, expected);
    assert_null(strstr(error.message, "hunter2"));
    gsi_endpoint_free(&endpoint);
    gsi_config_free(&config);
}

static void check_flag(const char *flag_url, enum gsi_service service, const char *expected)
{
    check((struct gsi_endpoint_query){.flag_url = flag_url}, service, expected);
}

static void standard_names_follow_the_partition(void **state)
{
    (void)state;
    static const struct {
        const char *region;
        bool fips, dual_stack;
        enum gsi_service service;
        const char *url;
    } cases[] = {
        {"eu-west-1", 0, 0, DYNAMODB, "https://dynamodb.eu-west-1.amazonaws.com"},
        {"eu-west-1", 0, 0, GSI_SERVICE_STS, "https://sts.eu-west-1.amazonaws.com"},
        {"eu-west-1", 0, 0, GSI_SERVICE_AUTO_SCALING,
         "https://application-autoscaling.eu-west-1.amazonaws.com"},
        {"us-east-1", 1, 0, STREAMS, "https://streams.dynamodb-fips.us-east-1.amazonaws.com"},
        {"us-east-1", 0, 1, STREAMS, "https://streams-dynamodb.us-east-1.api.aws"},
        {"us-east-1", 1, 1, DYNAMODB, "https://dynamodb-fips.us-east-1.api.aws"},
        {"us-gov-west-1", 1, 0, DYNAMODB, "https://dynamodb.us-gov-west-1.amazonaws.com"},
        {"us-gov-west-1", 1, 1, STREAMS, "https://streams-dynamodb-fips.us-gov-west-1.api.aws"},
        {"us-gov-west-1", 1, 1, GSI_SERVICE_CLOUDWATCH, "https://monitoring.us-gov-west-1.api.aws"},
        {"cn-north-1", 0, 0, DYNAMODB, "https://dynamodb.cn-north-1.amazonaws.com.cn"},
        {"cn-north-1", 0, 1, STREAMS, "https://streams-dynamodb.cn-north-1.api.amazonwebservices.com.cn"},
        {"cn-north-1", 1, 1, STREAMS,
         "https://streams-dynamodb-fips.cn-north-1.api.amazonwebservices.com.cn"},
        {"eusc-de-east-1", 0, 1, STREAMS, "https://streams.dynamodb.eusc-de-east-1.api.amazonwebservices.eu"},
        {"us-iso-east-1", 0, 1, STREAMS, "https://streams.dynamodb.us-iso-east-1.api.aws.ic.gov"},
        {"us-isob-east-1", 0, 1, STREAMS, "https://streams.dynamodb.us-isob-east-1.api.aws.scloud"},
        {"eu-isoe-west-1", 0, 1, STREAMS, "https://streams.dynamodb.eu-isoe-west-1.api.cloud-aws.adc-e.uk"},
        {"us-isof-south-1", 0, 1, STREAMS, "https://streams.dynamodb.us-isof-south-1.api.aws.hci.ic.gov"},
        {"eusc-de-east-1", 0, 0, DYNAMODB, "https://dynamodb.eusc-de-east-1.amazonaws.eu"},
        {"us-iso-east-1", 0, 0, DYNAMODB, "https://dynamodb.us-iso-east-1.c2s.ic.gov"},
        {"us-isob-east-1", 0, 0, DYNAMODB, "https://dynamodb.us-isob-east-1.sc2s.sgov.gov"},
        {"eu-isoe-west-1", 0, 0, DYNAMODB, "https://dynamodb.eu-isoe-west-1.cloud.adc-e.uk"},
        {"us-isof-south-1", 0, 0, DYNAMODB, "https://dynamodb.us-isof-south-1.csp.hci.ic.gov"},
    };
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        setenv("AWS_USE_FIPS_ENDPOINT", cases[i].fips ? "True" : "false", 1);
        write_config(cases[i].dual_stack ? "[default]\nuse_dualstack_endpoint = true\n" : "");
        check((struct gsi_endpoint_query){.region = cases[i].region}, cases[i].service, cases[i].url);
    }
}

static void overrides_rank_as_in_the_aws_cli(void **state)
{
    (void)state;
    write_config("[default]\nendpoint_url = http://profile\n");
    check_flag(NULL, DYNAMODB, "http://profile");
    write_config(
        "[default]\nendpoint_url = http://profile\nservices = s\n"
        "[services s]\nsts =\n  endpoint_url = http://sts\ndynamodb =\n  endpoint_url = http://section\n");
    check_flag(NULL, DYNAMODB, "http://section");
    check_flag(NULL, GSI_SERVICE_STS, "http://sts");
    setenv("AWS_ENDPOINT_URL", "http://global", 1);
    check_flag(NULL, DYNAMODB, "http://global");
    setenv("AWS_ENDPOINT_URL_DYNAMODB", "http://own", 1);
    check_flag(NULL, DYNAMODB, "http://own");
    setenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true", 1);
    check_flag(NULL, DYNAMODB, "https://dynamodb.us-east-1.amazonaws.com");
    check_flag("http://flag", DYNAMODB, "http://flag");
}

static void an_emulators_siblings_never_go_to_aws(void **state)
{
    (void)state;
    setenv("AWS_ENDPOINT_URL_DYNAMODB", "http://emulator", 1);
    for (enum gsi_service service = DYNAMODB; service < GSI_SERVICE_STS; service++) {
        check_flag(NULL, service, "http://emulator");
        check_flag("https://x.us-east-1.elb.amazonaws.com", service, "https://x.us-east-1.elb.amazonaws.com");
        check_flag("https://dynamodb.amazonaws.com.test", service, "https://dynamodb.amazonaws.com.test");
        check((struct gsi_endpoint_query){.region = "eu-west-1", .is_replica = true}, service,
              "http://emulator");
    }
    setenv("AWS_ENDPOINT_URL", "http://global", 1);
    check_flag("http://flag", STREAMS, "http://flag");
    setenv("AWS_ENDPOINT_URL_DYNAMODB_STREAMS", "http://streams", 1);
    check_flag("http://flag", STREAMS, "http://streams");
}

static void a_vpc_endpoint_serves_one_service_in_one_region(void **state)
{
    (void)state;
    check_flag(VPC, DYNAMODB, VPC);
    check_flag(VPC, STREAMS, "https://streams.dynamodb.us-east-1.amazonaws.com");
    check((struct gsi_endpoint_query){.flag_url = VPC, .region = "eu-west-1", .is_replica = true}, DYNAMODB,
          "https://dynamodb.eu-west-1.amazonaws.com");
}

static void a_url_is_signed_as_it_is_sent(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        {"HTTPS://user:hunter2@Host:443/", "https://host", "Host: host", "/"},
        {"http://[::1]:8000", "http://[::1]:8000", "Host: [::1]:8000", "/"},
        {"http://host:443/a%20b/", "http://host:443/a%20b/", "Host: host:443", "/a%2520b/"},
    };
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        struct gsi_endpoint endpoint = {0};
        assert_true(gsi_endpoint_parse(&endpoint, cases[i][0], "", &(struct gsi_error){0}));
        assert_string_equal(endpoint.url, cases[i][1]);
        assert_string_equal(endpoint.host_header, cases[i][2]);
        assert_string_equal(endpoint.signed_path, cases[i][3]);
        gsi_endpoint_free(&endpoint);
    }
}

static void bad_settings_are_named(void **state)
{
    (void)state;
    static const char *const urls[] = {"",          "localhost:8000", "ftp://a:hunter2@host",
                                       "file:///x", "http://",        "http://a\r\nX: y"};
    for (size_t i = 0; i < GSI_COUNT(urls); i++)
        check_flag(urls[i], DYNAMODB, "--endpoint-url is not a URL");
    static const char *const regions[] = {"",   "evil.test/", "us-east-1\r\nX: y", "us-east-1 # prod",
                                          "-a", "a@b"};
    for (size_t i = 0; i < GSI_COUNT(regions); i++)
        check((struct gsi_endpoint_query){.region = regions[i]}, DYNAMODB, "is not a Region's name");
    setenv("AWS_USE_FIPS_ENDPOINT", "true", 1);
    check_flag("http://flag", DYNAMODB, "cannot be combined with AWS_USE_FIPS_ENDPOINT");
    write_config("[default]\nservices = gone\n");
    check_flag(NULL, DYNAMODB, "[services gone]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOME_TEST(standard_names_follow_the_partition),
        HOME_TEST(overrides_rank_as_in_the_aws_cli),
        HOME_TEST(an_emulators_siblings_never_go_to_aws),
        HOME_TEST(a_vpc_endpoint_serves_one_service_in_one_region),
        HOME_TEST(a_url_is_signed_as_it_is_sent),
        HOME_TEST(bad_settings_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
