#include "isolation/gate/replica.h"

#include "io/clock.h"
#include "isolation/gate/confine.h"
#include "isolation/gate/machine.h"
#include "isolation/gate/quorum.h"
#include "isolation/gate/status.h"

#include <poll.h>
#include <unistd.h>

/* 250 million instructions a second, which is about what emulation keeps up. */
enum {
    REPLICA_SHIFT = 2,
};

#define WAITING_MAX (64 * MIB)

struct input {
    uint64_t step;
    struct buffer parcel;
};

struct replica {
    struct channel *channel;
    const struct qemu_options *options;
    struct machine machine;
    uint64_t position, horizon;
    nanos anchor; /* when step 0 would have begun, had it been an ordinary one */
    nanos jump;
    struct fifo inputs;
    size_t decided; /* how many of those have their step */
    size_t waiting; /* their bytes */
    struct buffer body;
};

static void begin(struct replica *replica, struct span body)
{
    struct genesis genesis;

    memcpy(&genesis, body.data, sizeof genesis);
    machine_start(&replica->machine, replica->options, &genesis);
    confine_become_user(getpid());
}

static void propose(struct replica *replica, struct span parcel)
{
    struct input input = {0};

    if ((replica->waiting += parcel.size) > WAITING_MAX)
        die("this replica trails the others by too much input");
    buffer_append(&input.parcel, parcel.data, parcel.size);
    *(struct input *)fifo_push(&replica->inputs) = input;
    channel_send_number(replica->channel, MESSAGE_PROPOSAL, replica->position + OFFSET);
}

static void obey(struct replica *replica, const struct message *message)
{
    uint64_t number = 0;
    bool is_number = message_number(message, &number);

    if (message->kind == MESSAGE_GENESIS && message->body.size == sizeof(struct genesis) &&
        replica->machine.socket < 0) {
        begin(replica, message->body);
    } else if (message->kind == MESSAGE_INPUT) {
        propose(replica, message->body);
    } else if (message->kind == MESSAGE_START && is_number) {
        replica->jump = (nanos)number;
        replica->anchor = clock_now() - STEP;
    } else if (message->kind == MESSAGE_HORIZON && is_number) {
        replica->horizon = number;
    } else if (message->kind == MESSAGE_DELIVERY && is_number && number >= replica->horizon &&
               replica->decided < replica->inputs.count) {
        ((struct input *)fifo_at(&replica->inputs, replica->decided++))->step = number;
    } else {
        die("the ingress sent a message that makes no sense here");
    }
}

/* A guest's clock may trail the real one and catch up, but does not run ahead of it. */
static nanos next_step_at(const struct replica *replica)
{
    if (replica->machine.running || !replica->position || replica->position >= replica->horizon ||
        replica->channel->out.size > OUTPUT_BACKLOG_MAX)
        return NEVER;
    return replica->anchor + (nanos)replica->position * STEP;
}

static void begin_step(struct replica *replica)
{
    for (; replica->decided; replica->decided--) {
        struct input *input = fifo_at(&replica->inputs, 0);

        if (input->step > replica->position)
            break;
        machine_give(&replica->machine, span_of(&input->parcel));
        replica->waiting -= input->parcel.size;
        buffer_free(&input->parcel);
        fifo_pop(&replica->inputs);
    }
    machine_run(&replica->machine, replica->jump, STEP, REPLICA_SHIFT);
    replica->jump = 0;
}

static void end_step(struct replica *replica)
{
    struct machine *machine = &replica->machine;
    struct buffer parcel = {0}, *body = &replica->body;

    (machine->booted ? machine_stop : machine_boot)(machine, &parcel);
    if (!machine->booted)
        return;
    struct result result = {machine->time, machine->instructions, machine_taken(machine)};

    buffer_append(body, &result, sizeof result);
    buffer_append(body, buffer_data(&parcel), parcel.size);
    channel_send(replica->channel, MESSAGE_RESULT, span_of(body));
    buffer_consume(body, body->size);
    buffer_free(&parcel);
    replica->position++;
}

static void run_once(struct replica *replica)
{
    struct channel *channel = replica->channel;
    struct pollfd watched[] = {{channel->fd, channel_events(channel)},
                               {replica->machine.socket, POLLIN}};
    nanos wait = later(earlier(next_step_at(replica) - clock_now(), SECOND), 0);
    struct timespec timeout = to_timespec(wait);

    ppoll(watched, COUNT_OF(watched), &timeout, NULL);
    if (watched[1].revents)
        end_step(replica);
    if (watched[0].revents)
        channel_read(channel);
    for (struct message message; channel_next(channel, &message);)
        obey(replica, &message);
    if (clock_now() >= next_step_at(replica))
        begin_step(replica);
}

void replica_run(struct channel *channel, unsigned member, const struct qemu_options *options)
{
    struct replica replica = {channel, options, {.socket = -1}, .inputs = FIFO_OF(struct input)};

    for (bool greeted = false; !channel->broken; run_once(&replica)) {
        if (channel->keyed && !greeted)
            channel_send_number(channel, MESSAGE_HELLO, member);
        greeted = channel->keyed;
        channel_flush(channel);
        if (status_due(replica.horizon != 0, clock_now()))
            status_print("{\"serving\":%s,\"guest_ns\":%jd,\"steps\":%ju,\"counters\":{}}\n",
                         json_bool(replica.horizon != 0), (intmax_t)replica.machine.time,
                         (uintmax_t)replica.position);
    }
    die("the channel to the ingress has ended");
}
