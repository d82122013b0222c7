#include "isolation/gate/bundle.h"

void bundle_add(struct buffer *bundle, uint32_t kind, uint64_t id, const void *payload, size_t size)
{
    buffer_append(bundle, &(struct record){(uint32_t)size, kind, id}, sizeof(struct record));
    buffer_append(bundle, payload, size);
}

bool bundle_next(struct span *rest, struct item *item)
{
    if (!rest->data || rest->size < sizeof item->record)
        return false;
    memcpy(&item->record, rest->data, sizeof item->record);
    size_t size = sizeof item->record + item->record.size;

    if (item->record.size > RECORD_MAX || size > rest->size)
        return false;
    item->payload = rest->data + sizeof item->record;
    *rest = (struct span){rest->data + size, rest->size - size};
    return true;
}

void bundle_from_ring(struct buffer *bundle, struct ring *ring, size_t limit)
{
    for (struct record record; bundle->size < limit && ring_peek(ring, &record) == PEEKED_RECORD;) {
        /* A guest must not forge the gate's own kinds. HyPace counts kind 0 as a fault. */
        if (record.kind >= ITEM_FRAME)
            record.kind = 0;
        buffer_append(bundle, &record, sizeof record);
        ring_take(ring, &record, buffer_reserve(bundle, record.size));
        bundle->size += record.size;
    }
}

bool bundle_to_ring(struct buffer *bundle, struct ring *ring)
{
    size_t before = bundle->size;
    struct span rest = span_of(bundle);

    for (struct item item; bundle_next(&rest, &item);) {
        if (!ring_put(ring, item.record.kind, item.record.id, item.payload, item.record.size))
            break;
        buffer_consume(bundle, bundle->size - rest.size);
    }
    return bundle->size != before;
}
