/* A deterministic guest, run one segment at a time. It has a ring of its own, which is touched
 * only while it stands still, so it cannot watch HyPace's. */
#pragma once

#include "isolation/gate/parcel.h"
#include "isolation/gate/qemu.h"

struct machine {
    int socket; /* readable once the segment has ended */
    struct ring ring;
    nanos time; /* the guest's clock at its last stop */
    nanos due;  /* the time that was asked for; an instruction may straddle it */
    unsigned shift;
    int64_t instructions;
    bool running;
    bool booted; /* the guest has sent output, or its time to boot is over */
    uint32_t opened;
    uint8_t pool[KEY_SIZE];
    uint32_t entropy_wanted;
    uint64_t given;                /* bytes of input, ever */
    struct buffer records, frames; /* input that waits */
};

void machine_start(struct machine *machine, const struct qemu_options *options,
                   const struct genesis *genesis);
/* The guest gets this when its next segment begins. */
void machine_give(struct machine *machine, struct span parcel);
/* Moves the clock on by `jump`, and starts a segment of `duration` at 2^shift ns an instruction. */
void machine_run(struct machine *machine, nanos jump, nanos duration, unsigned shift);
/* Waits for the segment's end, and adds what the guest has sent. Exits if the guest has ended. */
void machine_stop(struct machine *machine, struct buffer *parcel);
/* Like machine_stop, but starts the next segment of the boot unless the guest has `booted`. */
void machine_boot(struct machine *machine, struct buffer *parcel);

/* Sets a guest's clock right after its boot. Whole seconds tell it little of how long that took. */
static inline nanos boot_jump(nanos real_time, nanos guest_time)
{
    return later(real_time - guest_time + SECOND / 2, 0) / SECOND * SECOND;
}

/* The bytes of input that no longer wait. */
static inline uint64_t machine_taken(const struct machine *machine)
{
    return machine->given - machine->records.size;
}
