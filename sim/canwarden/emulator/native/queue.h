/* A first-in, first-out queue of bytes that grows as needed. All zero is empty. */
#ifndef QUEUE_H
#define QUEUE_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t *bytes;
    size_t start, end, capacity;
} queue;

void queue_put(queue *q, const void *bytes, size_t count);
void queue_take(queue *q, void *bytes, size_t count);

static inline size_t queue_size(const queue *q) {
    return q->end - q->start;
}
static inline void *queue_front(const queue *q) {
    return q->bytes + q->start;
}
static inline void queue_drop(queue *q, size_t count) {
    q->start += count;
}

#endif
