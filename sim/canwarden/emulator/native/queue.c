#include "queue.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_CAPACITY 4096

static void make_room(queue *q, size_t count) {
    size_t size = queue_size(q);
    if (size) {
        memmove(q->bytes, queue_front(q), size);
    }
    q->start = 0;
    q->end = size;
    if (2 * (size + count) > q->capacity) {
        q->capacity = 2 * (size + count) + LEAST_CAPACITY;
        uint8_t *grown = realloc(q->bytes, q->capacity);
        if (!grown) {
            abort();
        }
        q->bytes = grown;
    }
}

void queue_put(queue *q, const void *bytes, size_t count) {
    if (q->end + count >= q->capacity) {
        make_room(q, count);
    }
    memcpy(q->bytes + q->end, bytes, count);
    q->end += count;
}

void queue_take(queue *q, void *bytes, size_t count) {
    if (count) {
        memcpy(bytes, queue_front(q), count);
        queue_drop(q, count);
    }
}
