#include "app/link.h"

#include "app/crc32.h"
#include "board/clock.h"
#include "board/uart.h"

enum { AT_VERSION, AT_KIND, AT_SEQUENCE, AT_RUN, HEADER_BYTES };

#define CRC_BYTES 4U
#define FRAMING_BYTES 2U /* COBS's first code, and the zero that ends a message */
#define BITS_PER_BYTE 10U
#define SEND_BYTES (UART_BAUD / BITS_PER_BYTE * TICK_MS / 1000U) /* what the line carries in a tick */

static struct {
    uint32_t size;
    uint8_t sequence;
    uint8_t bytes[SEND_BYTES];
} outgoing;

static struct {
    uint32_t encoded_size;
    uint32_t block_left; /* bytes until COBS's next code */
    uint32_t words[(HEADER_BYTES + LINK_MAX_COMMAND_BYTES + CRC_BYTES) / sizeof(uint32_t)];
} incoming;

/* Each code but the first stands for a zero, so that a message is one byte shorter than its encoding. */
static void decode(uint8_t byte) {
    const bool is_code = incoming.block_left == 0;
    const uint32_t position = incoming.encoded_size++ - 1U;
    incoming.block_left = (is_code ? byte : incoming.block_left) - 1U;
    if (position < sizeof incoming.words) {
        ((uint8_t *)incoming.words)[position] = is_code ? 0U : byte;
    }
}

static bool is_intact(const uint8_t *bytes, uint32_t size) {
    return size >= HEADER_BYTES + CRC_BYTES && size <= sizeof incoming.words && incoming.block_left == 0 &&
           crc32(bytes, size) == CRC32_RESIDUE && bytes[AT_VERSION] == LINK_VERSION;
}

bool link_receive(link_message *message, uint32_t *rejected) {
    uint8_t byte;
    while (uart_receive(&byte)) {
        if (byte != 0) {
            decode(byte);
        } else if (incoming.encoded_size != 0) {
            const uint8_t *bytes = (const uint8_t *)incoming.words;
            const uint32_t size = incoming.encoded_size - 1U;
            const bool intact = is_intact(bytes, size);
            incoming.encoded_size = 0;
            incoming.block_left = 0;
            if (intact) {
                *message =
                    (link_message){bytes[AT_KIND], size - HEADER_BYTES - CRC_BYTES, bytes + HEADER_BYTES};
                return true;
            }
            (*rejected)++;
        }
    }
    return false;
}

bool link_open(void) {
    if (uart_is_sending()) {
        return false;
    }
    outgoing.bytes[0] = 0; /* ends whatever noise or a reset has left on the line */
    outgoing.size = 1;
    return true;
}

bool link_has_room(uint32_t body_size) {
    return outgoing.size + FRAMING_BYTES + HEADER_BYTES + body_size + CRC_BYTES <= SEND_BYTES;
}

/* COBS, in place: the spare first byte and each zero become the distance to the next zero. */
static void encode(uint8_t *frame, uint32_t size) {
    uint32_t next_zero = size;
    frame[0] = 0;
    frame[size] = 0;
    for (uint32_t position = size; position-- != 0;) {
        if (frame[position] == 0) {
            frame[position] = (uint8_t)(next_zero - position);
            next_zero = position;
        }
    }
}

bool link_add(uint8_t kind, uint8_t run, const void *body, uint32_t size) {
    if (!link_has_room(size)) {
        return false;
    }
    uint8_t *frame = &outgoing.bytes[outgoing.size];
    uint8_t *message = frame + 1;
    message[AT_VERSION] = LINK_VERSION;
    message[AT_KIND] = kind;
    message[AT_SEQUENCE] = outgoing.sequence++;
    message[AT_RUN] = run;
    __builtin_memcpy(message + HEADER_BYTES, body, size);
    const uint32_t crc = crc32(message, HEADER_BYTES + size);
    __builtin_memcpy(message + HEADER_BYTES + size, &crc, CRC_BYTES);
    encode(frame, 1U + HEADER_BYTES + size + CRC_BYTES);
    outgoing.size += FRAMING_BYTES + HEADER_BYTES + size + CRC_BYTES;
    return true;
}

void link_close(void) {
    if (outgoing.size > 1U) {
        uart_send(outgoing.bytes, outgoing.size);
    }
}
