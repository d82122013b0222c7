#include "check.h"
#include "tunnel/ipsec_mb.h"
#include "tunnel/outbound.h"

#include <sys/mman.h>
#include <sys/resource.h>

static uint64_t state = 1;

static void scramble(uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        data[i] = (uint8_t)draw(&state);
}

static void test_both_libraries_seal_alike_and_refuse_forgeries(void)
{
    static uint8_t plain[CELL_SIZE_MAX], texts[2][CELL_SIZE_MAX + TAG_SIZE];
    uint8_t key[KEY_SIZE], nonce[NONCE_SIZE], associated[DIGEST_SIZE];
    struct aead aeads[2];

    scramble(key, sizeof key);
    aead_init(&aeads[0], SUITE_AES_GCM, key);
    ipsec_mb_load();
    aead_init(&aeads[1], SUITE_AES_GCM, key);
#ifdef EVENWIRE_IPSEC_MB
    CHECK(!aeads[0].is_accelerated && aeads[1].is_accelerated);
#endif
    for (size_t size = 0; size <= CELL_SIZE_MAX; size += between(&state, 1, 1 + size / 32)) {
        size_t extra = one_in(&state, 2) ? sizeof associated : 0;

        scramble(plain, size);
        scramble(nonce, sizeof nonce);
        scramble(associated, sizeof associated);
        for (size_t i = 0; i < 2; i++)
            aead_seal(&aeads[i], nonce, associated, extra, memcpy(texts[i], plain, size), size);
        CHECK(memcmp(texts[0], texts[1], size + TAG_SIZE) == 0);
        texts[0][between(&state, 0, size + TAG_SIZE - 1)] ^= 1;
        CHECK(!aead_open(&aeads[1], nonce, associated, extra, texts[0], size));
        CHECK(aead_open(&aeads[1], nonce, associated, extra, texts[1], size));
        CHECK(memcmp(texts[1], plain, size) == 0);
    }
    aead_wipe(&aeads[0]);
    aead_wipe(&aeads[1]);
}

static void test_a_cell_of_any_length_shows_nothing_after_it(void)
{
    uint8_t datagram[CELL_SIZE_MIN + 3];
    const size_t room = sizeof datagram - CELL_OVERHEAD;
    struct outbound message;

    outbound_init(&message, 1, 2 * room);
    memset(message.data, 0xbb, message.capacity);
    for (size_t length = 0; length <= room; length++) {
        piece_write(&(struct piece){&message, .length = (uint16_t)length}, datagram,
                    sizeof datagram);
        for (size_t i = 0; i < room; i++)
            CHECK(datagram[HEADER_SIZE + CELL_FIELDS_SIZE + i] == (i < length ? 0xbb : 0));
    }
    outbound_free(&message);
}

static long page_faults(void)
{
    struct rusage usage;

    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
}

/* The faults that sealing takes, for a response of `size` bytes in memory that is new. */
static long faults_in_sealing(size_t size, bool padded)
{
    const size_t room = CELL_SIZE_DEFAULT - CELL_OVERHEAD, capacity = 1000 * room;
    struct run run = {.count = 1000};
    struct outbound message = {.capacity = capacity};
    uint8_t datagram[CELL_SIZE_DEFAULT];

    message.data = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(message.data, capacity, MADV_NOHUGEPAGE);
    outbound_schedule(&message, &(struct schedule){0, &run, 1, run.count}, 0);
    memset(outbound_append(&message, size), 1, size);
    outbound_end(&message, VERDICT_OK);
    while (padded && outbound_pad(&message, room, 64 * KIB))
        continue;
    long before = page_faults();

    while (message.numbered < message.total) {
        struct piece piece = outbound_take(&message, room, 0, &(struct meter){0});

        piece_write(&piece, datagram, sizeof datagram);
    }
    long faults = page_faults() - before;

    cursor_free(&message.cursor);
    munmap(message.data, capacity);
    return faults;
}

static void test_dummies_take_no_page_faults_while_they_are_sealed(void)
{
    long unpadded = faults_in_sealing(100, false);

    CHECK(faults_in_sealing(100, true) * 10 < unpadded);
    CHECK(faults_in_sealing(1000000, true) * 10 < unpadded);
}

int main(void)
{
    test_both_libraries_seal_alike_and_refuse_forgeries();
    test_a_cell_of_any_length_shows_nothing_after_it();
    test_dummies_take_no_page_faults_while_they_are_sealed();
}
