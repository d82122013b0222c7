#include "isolation/gate/parcel.h"

void parcel_add(struct buffer *parcel, uint32_t kind, uint64_t id, const void *payload, size_t size)
{
    buffer_append(parcel, &(struct record){(uint32_t)size, kind, id}, sizeof(struct record));
    buffer_append(parcel, payload, size);
}

bool parcel_next(struct span *rest, struct item *item)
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

void parcel_from_ring(struct buffer *parcel, struct ring *ring, size_t limit)
{
    for (struct record record; parcel->size < limit && ring_peek(ring, &record) == PEEKED_RECORD;) {
        /* A guest must not forge the gate's own kinds. HyPace counts kind 0 as a fault. */
        if (record.kind >= ITEM_FRAME)
            record.kind = 0;
        buffer_append(parcel, &record, sizeof record);
        ring_take(ring, &record, buffer_reserve(parcel, record.size));
        parcel->size += record.size;
    }
}

bool parcel_to_ring(struct buffer *parcel, struct ring *ring)
{
    size_t before = parcel->size;
    struct span rest = span_of(parcel);

    for (struct item item; parcel_next(&rest, &item);) {
        if (!ring_put(ring, item.record.kind, item.record.id, item.payload, item.record.size))
            break;
        buffer_consume(parcel, parcel->size - rest.size);
    }
    return parcel->size != before;
}
