#include "tunnel/wire.h"

enum {
    ACK_RANGES_AT = 28,
};

void header_write(uint8_t *datagram, const struct header *header)
{
    datagram[0] = (uint8_t)header->type;
    datagram[1] = WIRE_VERSION;
    store_le(datagram + 2, 6, header->counter);
    store_le(datagram + HEADER_INDEX_AT, 4, header->index);
}

bool header_read(struct header *header, const uint8_t *datagram, size_t size)
{
    if (size < ACK_SIZE || size > CELL_SIZE_MAX || datagram[1] != WIRE_VERSION ||
        datagram[0] < TYPE_KNOCK || datagram[0] > TYPE_ACK)
        return false;
    header->type = datagram[0];
    header->counter = load_le(datagram + 2, 6);
    header->index = load32(datagram + HEADER_INDEX_AT);
    return header->type == TYPE_ACK ? size == ACK_SIZE : size >= CELL_SIZE_MIN;
}

bool is_move_notice(const uint8_t *datagram, size_t size, uint32_t index)
{
    return size == ACK_SIZE && datagram[0] == TYPE_MOVE && datagram[1] == WIRE_VERSION &&
           load32(datagram + HEADER_INDEX_AT) == index;
}

void cell_write(uint8_t *datagram, const struct cell *cell)
{
    uint8_t *body = datagram + HEADER_SIZE;

    store_le(body, 4, cell->exchange);
    store_le(body + 4, 4, cell->number);
    store_le(body + 8, 4, cell->total);
    store_le(body + 12, 4, cell->offset);
    store_le(body + 16, 2, cell->length);
    body[18] = cell->verdict;
    body[19] = 0;
}

bool cell_read(struct cell *cell, const uint8_t *datagram, size_t size)
{
    const uint8_t *body = datagram + HEADER_SIZE;

    *cell = (struct cell){
        .exchange = load32(body),
        .number = load32(body + 4),
        .total = load32(body + 8),
        .offset = load32(body + 12),
        .length = (uint16_t)load_le(body + 16, 2),
        .verdict = body[18],
        .payload = body + CELL_FIELDS_SIZE,
    };
    return cell->length <= size - CELL_OVERHEAD && cell->verdict <= VERDICT_UPSTREAM_BROKE;
}

void ack_write(uint8_t *datagram, const struct ack *ack)
{
    uint8_t *body = datagram + HEADER_SIZE;

    memset(body, 0, ACK_SIZE - HEADER_SIZE);
    store_le(body, 8, ack->largest);
    store_le(body + 8, 4, (uint64_t)earlier(ack->delay / MICROSECOND, UINT32_MAX));
    store_le(body + 12, 4, ack->window);
    store_le(body + 16, 8, ack->token);
    body[24] = ack->flags;
    body[25] = ack->range_count;
    for (size_t i = 0; i < ack->range_count; i++) {
        store_le(body + ACK_RANGES_AT + 8 * i, 4, ack->ranges[i].below);
        store_le(body + ACK_RANGES_AT + 8 * i + 4, 4, ack->ranges[i].count);
    }
}

bool ack_read(struct ack *ack, const uint8_t *datagram)
{
    const uint8_t *body = datagram + HEADER_SIZE;

    *ack = (struct ack){
        .largest = load_le(body, 8),
        .delay = load32(body + 8) * MICROSECOND,
        .window = load32(body + 12),
        .token = load_le(body + 16, 8),
        .flags = body[24],
        .range_count = body[25],
    };
    if (ack->range_count > ACK_RANGES || ack->largest >= COUNTER_LIMIT)
        return false;
    for (size_t i = 0; i < ack->range_count; i++) {
        ack->ranges[i].below = load32(body + ACK_RANGES_AT + 8 * i);
        ack->ranges[i].count = load32(body + ACK_RANGES_AT + 8 * i + 4);
        if ((uint64_t)ack->ranges[i].below + ack->ranges[i].count > ack->largest + 1)
            return false;
    }
    return true;
}

static const struct {
    const char *code, *text;
} verdicts[] = {
    [VERDICT_OK] = {"ok", "The exchange succeeded."},
    [VERDICT_TOO_LARGE] = {"too-large",
                           "The response is too large for its schedule. The service's owner must "
                           "run `evenwire deploy` again, with this object at its present size."},
    [VERDICT_TOO_SLOW] = {"too-slow", "The server was too slow: its response was not ready before "
                                      "the schedule ended. Try again. If this happens often, the "
                                      "service's owner should run `evenwire deploy --retime`."},
    [VERDICT_NO_GUEST] = {"no-guest", "No guest is running this service, or the guest is stuck."},
    [VERDICT_GUEST_FAILED] = {"guest-failed", "The guest could not answer this request."},
    [VERDICT_UPSTREAM_UNREACHABLE] = {"upstream-unreachable",
                                      "The guest could not connect to its upstream server."},
    [VERDICT_UPSTREAM_BROKE] = {"upstream-broke", "The guest's upstream server broke off its "
                                                  "response, or sent one that is not HTTP."},
    [VERDICT_REQUEST_TOO_LARGE] =
        {"request-too-large",
         "The request is larger than the service allows. Its owner can raise its request_bytes, or "
         "deploy a site with a larger --view-bytes for requests that have no body. Large uploads "
         "need a service in constant mode."},
    [VERDICT_NO_ROOM] = {"no-room", "There is no room to spool the response. Free space in "
                                    "TMPDIR, or point it at a larger disk."},
    [VERDICT_UNREACHABLE] = {"unreachable",
                             "The service does not answer. This network may block UDP, the key may "
                             "be wrong or revoked, or the service may be down or too old."},
    [VERDICT_TUNNEL_LOST] = {"tunnel-lost", "The host lost the tunnel during the exchange. The "
                                            "request may or may not have reached the server."},
    [VERDICT_NO_SCHEDULES] = {"no-schedules", "The key is good, but the service has no schedules "
                                              "yet. Its owner must deploy it."},
    [VERDICT_PATH_MTU] = {"path-mtu", "A cell does not fit the path's MTU. Use another network, "
                                      "or a service with a smaller cell_size."},
    [VERDICT_WRONG_CELL_SIZE] = {"wrong-cell-size",
                                 "The key is good, but the config's cell_size is not the "
                                 "service's. Use the config as it was issued."},
    [VERDICT_WRONG_SERVICE] = {"wrong-service",
                               "What answers does not have the service key that the config names. "
                               "Someone else who has this config may be posing as the service."},
};

const char *verdict_code(enum verdict verdict)
{
    return verdicts[verdict].code;
}

const char *verdict_text(enum verdict verdict)
{
    return verdicts[verdict].text;
}
