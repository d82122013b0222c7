#include "connect/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <unistd.h>

/* A static gpace may run on a system that keeps its CAs elsewhere than the one that built it. */
static void trust_system(SSL_CTX *context)
{
    static const char *const bundles[] = {
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem",
    };

    SSL_CTX_set_default_verify_paths(context);
    if (getenv(X509_get_default_cert_file_env()) || getenv(X509_get_default_cert_dir_env()) ||
        access(X509_get_default_cert_dir(), F_OK) == 0)
        return;
    for (size_t i = 0; i < COUNT_OF(bundles); i++)
        if (SSL_CTX_load_verify_file(context, bundles[i]))
            return;
}

static bool expect_host(SSL *session, const char *host)
{
    size_t brackets = host[0] == '[' ? strlen("[]") : 0;
    char *bare = must(strndup(host + brackets / 2, strlen(host) - brackets));
    /* A client must not send an address as the server's name. */
    bool is_set = host_is_address(host)
                      ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), bare)
                      : SSL_set1_host(session, bare) && SSL_set_tlsext_host_name(session, bare);

    SSL_set_hostflags(session,
                      X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    free(bare);
    return is_set;
}

void tls_init(struct tls *tls, const struct origin *origin)
{
    *tls = (struct tls){0};
    if (!origin->secure)
        return;
    SSL_CTX *context = must(SSL_CTX_new(TLS_client_method()));

    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    trust_system(context);
    tls->session = must(SSL_new(context));
    SSL_CTX_free(context);
    SSL_set_bio(tls->session, must(BIO_new(BIO_s_mem())), must(BIO_new(BIO_s_mem())));
    SSL_set_connect_state(tls->session);
    /* The host has been parsed already, so only a lack of memory can fail this. */
    if (!expect_host(tls->session, origin->host))
        abort();
}

void tls_free(struct tls *tls)
{
    SSL_free(tls->session);
    tls->session = NULL;
}

/* Whether a call that moved no bytes only waits for more from the wire. */
static bool is_waiting(const struct tls *tls, int result, struct error *error)
{
    int cause = SSL_get_error(tls->session, result);
    long verdict = SSL_get_verify_result(tls->session);

    if (cause == SSL_ERROR_WANT_READ)
        return true;
    if (cause == SSL_ERROR_ZERO_RETURN)
        return failed(error, "it closed the connection");
    if (verdict != X509_V_OK)
        return failed(error, "its certificate is not trusted: %s",
                      X509_verify_cert_error_string(verdict));
    const char *reason = ERR_reason_error_string(ERR_peek_error());

    return failed(error, "TLS failed: %s", reason ? reason : "no reason was given");
}

bool tls_open(struct tls *tls, const uint8_t *data, size_t size, struct buffer *plain,
              struct error *error)
{
    uint8_t record[SSL3_RT_MAX_PLAIN_LENGTH];
    int result;

    if (!tls->session) {
        buffer_append(plain, data, size);
        return true;
    }
    ERR_clear_error();
    BIO_write(SSL_get_rbio(tls->session), data, (int)size);
    while ((result = SSL_read(tls->session, record, sizeof record)) > 0)
        buffer_append(plain, record, (size_t)result);
    return is_waiting(tls, result, error);
}

bool tls_seal(struct tls *tls, struct buffer *plain, struct buffer *wire, struct error *error)
{
    if (!tls->session) {
        buffer_append(wire, buffer_data(plain), plain->size);
        buffer_consume(plain, plain->size);
        return true;
    }
    BIO *sealed = SSL_get_wbio(tls->session);

    ERR_clear_error();
    int result = SSL_do_handshake(tls->session);

    if (result > 0 && plain->size &&
        (result = SSL_write(tls->session, buffer_data(plain), (int)plain->size)) > 0)
        buffer_consume(plain, (size_t)result);
    bool is_sound = result > 0 || is_waiting(tls, result, error);
    size_t size = BIO_ctrl_pending(sealed);

    if (size)
        wire->size += (size_t)BIO_read(sealed, buffer_reserve(wire, size), (int)size);
    return is_sound;
}
