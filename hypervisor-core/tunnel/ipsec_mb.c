#include "tunnel/ipsec_mb.h"

const struct gcm_library *_Atomic ipsec_mb;

#ifdef EVENWIRE_IPSEC_MB

#include <dlfcn.h>
#include <intel-ipsec-mb.h>
#include <pthread.h>

#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

static IMB_MGR *manager;

static void *expand(const uint8_t key[KEY_SIZE])
{
    struct gcm_key_data *data = must(aligned_alloc(64, howmany(sizeof *data, 64) * 64));

    IMB_AES256_GCM_PRE(manager, key, data);
    return data;
}

static void wipe(void *key)
{
    secret_free(key, sizeof(struct gcm_key_data));
}

static void run(const void *key, bool sealing, const uint8_t nonce[NONCE_SIZE],
                const uint8_t *associated, size_t associated_size, uint8_t *text, size_t size,
                uint8_t tag[TAG_SIZE])
{
    aes_gcm_enc_dec_t function = sealing ? manager->gcm256_enc : manager->gcm256_dec;
    struct gcm_context_data context;

    function(key, &context, text, text, size, nonce, associated, associated_size, tag, TAG_SIZE);
}

static void load(void)
{
    static const struct gcm_library functions = {expand, wipe, run};
    void *library = dlopen(EVENWIRE_IPSEC_MB, RTLD_NOW | RTLD_LOCAL);
    IMB_ARCH architecture = IMB_ARCH_NONE;

    /* The manager's layout changes between minor versions. */
    if (!library || FIND(library, imb_get_version)() >> 8 != IMB_VERSION_NUM >> 8)
        return;
    manager = must(FIND(library, alloc_mb_mgr)(0));
    FIND(library, init_mb_mgr_auto)(manager, &architecture);
    if (architecture >= IMB_ARCH_SSE)
        ipsec_mb = &functions;
}

void ipsec_mb_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
}

#else

void ipsec_mb_load(void)
{
}

#endif
