/* A copy signs thousands of requests a second, so the algorithms are fetched once, the day's key stays loaded
 * in the HMAC context, and nothing is formatted or allocated per request. */
#include "aws/sigv4.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>

enum { DIGEST_SIZE = GSI_SHA256_HEX_SIZE / 2, DAY_SIZE = 8 };

struct gsi_signer {
    char *key_id, *root_key, *region, *service;
    char *scope; /* for the day whose key is loaded, with which it starts */
    EVP_MD *sha256;
    EVP_MD_CTX *hash;
    EVP_MAC_CTX *hmac;
    struct gsi_buf text, names;
};

/* These calls fail only for want of memory, or of SHA-256. */
static void must(bool succeeded)
{
    if (!succeeded)
        abort();
}

static void write_hex(const unsigned char digest[DIGEST_SIZE], char hex[GSI_SHA256_HEX_SIZE])
{
    for (size_t i = 0; i < DIGEST_SIZE; i++) {
        hex[2 * i] = "0123456789abcdef"[digest[i] >> 4];
        hex[2 * i + 1] = "0123456789abcdef"[digest[i] & 15];
    }
}

struct gsi_signer *gsi_signer_new(const char *key_id, const char *secret, const char *region,
                                  const char *service)
{
    struct gsi_signer *signer = gsi_alloc(1, sizeof *signer);
    signer->key_id = gsi_strdup(key_id);
    signer->root_key = gsi_format("AWS4%s", secret);
    signer->region = gsi_strdup(region);
    signer->service = gsi_strdup(service);
    signer->sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
    signer->hash = EVP_MD_CTX_new();
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    must(signer->sha256 && signer->hash && hmac);
    signer->hmac = EVP_MAC_CTX_new(hmac);
    EVP_MAC_free(hmac);
    OSSL_PARAM digest[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0),
                           OSSL_PARAM_construct_end()};
    must(signer->hmac && EVP_MAC_CTX_set_params(signer->hmac, digest));
    return signer;
}

void gsi_signer_free(struct gsi_signer *signer)
{
    if (!signer)
        return;
    OPENSSL_cleanse(signer->root_key, strlen(signer->root_key));
    free(signer->key_id);
    free(signer->root_key);
    free(signer->region);
    free(signer->service);
    free(signer->scope);
    EVP_MAC_CTX_free(signer->hmac);
    EVP_MD_CTX_free(signer->hash);
    EVP_MD_free(signer->sha256);
    gsi_buf_free(&signer->text);
    gsi_buf_free(&signer->names);
    free(signer);
}

void gsi_signer_hash(struct gsi_signer *signer, struct gsi_span data, char hex[GSI_SHA256_HEX_SIZE])
{
    unsigned char digest[DIGEST_SIZE];
    must(EVP_DigestInit_ex2(signer->hash, signer->sha256, NULL) &&
         EVP_DigestUpdate(signer->hash, data.data, data.size) &&
         EVP_DigestFinal_ex(signer->hash, digest, NULL));
    write_hex(digest, hex);
}

static void load_key(struct gsi_signer *signer, const void *key, size_t size)
{
    must(EVP_MAC_init(signer->hmac, key, size, NULL));
}

/* With the key that was last loaded. */
static void authenticate(struct gsi_signer *signer, struct gsi_span data, unsigned char mac[DIGEST_SIZE])
{
    size_t size = 0;
    must(EVP_MAC_init(signer->hmac, NULL, 0, NULL) &&
         EVP_MAC_update(signer->hmac, (const unsigned char *)data.data, data.size) &&
         EVP_MAC_final(signer->hmac, mac, &size, DIGEST_SIZE));
}

static void load_day_key(struct gsi_signer *signer, const char *timestamp)
{
    if (signer->scope && memcmp(signer->scope, timestamp, DAY_SIZE) == 0)
        return;
    free(signer->scope);
    signer->scope =
        gsi_format("%.*s/%s/%s/aws4_request", DAY_SIZE, timestamp, signer->region, signer->service);
    const struct gsi_span parts[] = {{timestamp, DAY_SIZE},
                                     gsi_span_of(signer->region),
                                     gsi_span_of(signer->service),
                                     gsi_span_of("aws4_request")};
    unsigned char key[DIGEST_SIZE];
    load_key(signer, signer->root_key, strlen(signer->root_key));
    for (size_t i = 0; i < GSI_COUNT(parts); i++) {
        authenticate(signer, parts[i], key);
        load_key(signer, key, sizeof key);
    }
    OPENSSL_cleanse(key, sizeof key);
}

static void add_canonical_header(struct gsi_signer *signer, const char *header)
{
    size_t length = strcspn(header, ":");
    if (signer->names.size)
        gsi_buf_add_text(&signer->names, ";");
    char *name = gsi_buf_reserve(&signer->names, length);
    signer->names.size += length;
    for (size_t i = 0; i < length; i++)
        name[i] = (char)(header[i] | 0x20); /* lowers letters, and leaves digits and hyphens alone */
    gsi_buf_add(&signer->text, name, length);
    gsi_buf_add_text(&signer->text, ":");
    gsi_buf_add_text(&signer->text, header + length + strlen(": "));
    gsi_buf_add_text(&signer->text, "\n");
}

static void hash_canonical_request(struct gsi_signer *signer, const struct gsi_signable *request,
                                   char hex[GSI_SHA256_HEX_SIZE])
{
    struct gsi_buf *text = &signer->text;
    text->size = signer->names.size = 0;
    gsi_buf_add_text(text, "POST\n");
    gsi_buf_add_text(text, request->path);
    gsi_buf_add_text(text, "\n\n");
    for (size_t i = 0; i < request->header_count; i++)
        add_canonical_header(signer, request->headers[i]);
    gsi_buf_add_text(text, "\n");
    gsi_buf_add_span(text, gsi_buf_span(&signer->names));
    gsi_buf_add_text(text, "\n");
    gsi_buf_add(text, request->body_hash, GSI_SHA256_HEX_SIZE);
    gsi_signer_hash(signer, gsi_buf_span(text), hex);
}

void gsi_signer_sign(struct gsi_signer *signer, const struct gsi_signable *request, struct gsi_buf *out)
{
    char hex[GSI_SHA256_HEX_SIZE];
    hash_canonical_request(signer, request, hex);
    load_day_key(signer, request->timestamp);

    struct gsi_buf *text = &signer->text;
    text->size = 0;
    gsi_buf_add_text(text, "AWS4-HMAC-SHA256\n");
    gsi_buf_add_text(text, request->timestamp);
    gsi_buf_add_text(text, "\n");
    gsi_buf_add_text(text, signer->scope);
    gsi_buf_add_text(text, "\n");
    gsi_buf_add(text, hex, sizeof hex);
    unsigned char signature[DIGEST_SIZE];
    authenticate(signer, gsi_buf_span(text), signature);
    write_hex(signature, hex);

    gsi_buf_add_text(out, "Authorization: AWS4-HMAC-SHA256 Credential=");
    gsi_buf_add_text(out, signer->key_id);
    gsi_buf_add_text(out, "/");
    gsi_buf_add_text(out, signer->scope);
    gsi_buf_add_text(out, ", SignedHeaders=");
    gsi_buf_add_span(out, gsi_buf_span(&signer->names));
    gsi_buf_add_text(out, ", Signature=");
    gsi_buf_add(out, hex, sizeof hex);
}
