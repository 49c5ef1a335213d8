/* The POST cases of AWS's Signature Version 4 test suite, as published with aws-c-auth. */
#include "unit.h"

#include "aws/sigv4.h"

#define HOST "Host: example.amazonaws.com"
#define DATE "X-Amz-Date: 20150830T123600Z"
#define PREFIX \
    "Authorization: AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/service/aws4_request, "

static const struct vector {
    const char *headers[6];
    const char *body;
    const char *authorization;
} vectors[] = {
    /* post-vanilla */
    {{HOST, DATE},
     "",
     PREFIX "SignedHeaders=host;x-amz-date, "
            "Signature=5da7c1a2acd57cee7505fc6676e4e544621c30862966e37dddb68e92efbe5d6b"},
    /* post-header-value-case */
    {{HOST, "My-Header1: VALUE1", DATE},
     "",
     PREFIX "SignedHeaders=host;my-header1;x-amz-date, "
            "Signature=cdbc9802e29d2942e5e10b5bccfdd67c5f22c7c4e8ae67b53629efa58b974b7d"},
    /* post-sts-header-before */
    {{HOST, DATE,
      ("X-Amz-Security-Token: "
       "AQoDYXdzEPT//////////"
       "wEXAMPLEtc764bNrC9SAPBSM22wDOk4x4HIZ8j4FZTwdQWLWsKWHGBuFqwAeMicRXmxfpSPfIeoIYRqTflfKD8YUuwthAx7mSEI/"
       "qkPpKPi/"
       "kMcGdQrmGdeehM4IC1NtBmUpp2wUE8phUZampKsburEDy0KPkyQDYwT7WZ0wq5VSXDvp75YU9HFvlRd8Tx6q6fE8YQcHNVXAkiY9q"
       "6d+xo0rKwT38xVqr7ZD0u0iPPkUL64lIZbqBAz+scqKmlzm8FDrypNC9Yjc8fPOLn9FX9KSYvKTr4rvx3iSIlTJabIQwj2ICCR/"
       "oLxBA==")},
     "",
     PREFIX "SignedHeaders=host;x-amz-date;x-amz-security-token, "
            "Signature=85d96828115b5dc0cfc3bd16ad9e210dd772bbebba041836c64533a82be05ead"},
    /* post-x-www-form-urlencoded */
    {{"Content-Length: 13", "Content-Type: application/x-www-form-urlencoded", HOST,
      "x-amz-content-sha256: 9095672bbd1f56dfc5b65f3e153adc8731a4a654192329106275f4c7b24d0b6e", DATE},
     "Param1=value1",
     PREFIX "SignedHeaders=content-length;content-type;host;x-amz-content-sha256;x-amz-date, "
            "Signature=d3875051da38690788ef43de4db0d8f280229d82040bfac253562e56c3f20e0b"},
};

static struct gsi_signer *new_signer(void)
{
    return gsi_signer_new("AKIDEXAMPLE", "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", "us-east-1", "service");
}

static const char *sign(struct gsi_signer *signer, const struct vector *vector, const char *timestamp,
                        struct gsi_buf *out)
{
    char hash[GSI_SHA256_HEX_SIZE];
    gsi_signer_hash(signer, gsi_span_of(vector->body), hash);
    struct gsi_signable request = {
        .path = "/", .headers = vector->headers, .timestamp = timestamp, .body_hash = hash};
    while (vector->headers[request.header_count])
        request.header_count++;
    out->size = 0;
    gsi_signer_sign(signer, &request, out);
    return gsi_buf_text(out);
}

static void one_signer_matches_every_published_vector(void **state)
{
    (void)state;
    struct gsi_signer *signer = new_signer();
    struct gsi_buf out = {0};
    for (size_t i = 0; i < GSI_COUNT(vectors); i++)
        assert_string_equal(sign(signer, &vectors[i], "20150830T123600Z", &out), vectors[i].authorization);
    gsi_buf_free(&out);
    gsi_signer_free(signer);
}

static void the_key_is_derived_again_after_midnight(void **state)
{
    (void)state;
    struct gsi_signer *signer = new_signer();
    struct gsi_buf out = {0};
    assert_non_null(strstr(sign(signer, vectors, "20150829T235959Z", &out), "AKIDEXAMPLE/20150829/"));
    assert_string_equal(sign(signer, vectors, "20150830T123600Z", &out), vectors[0].authorization);
    gsi_buf_free(&out);
    gsi_signer_free(signer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_signer_matches_every_published_vector),
        cmocka_unit_test(the_key_is_derived_again_after_midnight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
