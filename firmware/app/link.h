/* Messages over the UART: a header, a body and a CRC-32, framed by COBS. See docs/protocol.md.
 * Each tick fills one buffer with messages, and DMA sends it before the next. */
#ifndef APP_LINK_H
#define APP_LINK_H

#include <stdbool.h>
#include <stdint.h>

#define LINK_VERSION 1U
#define LINK_MAX_BODY_BYTES 240U    /* keeps a message within one COBS block */
#define LINK_MAX_COMMAND_BYTES 164U /* the body of the longest command */

typedef struct {
    uint8_t kind;
    uint32_t size;
    const void *body; /* aligned for words; valid until the next link_receive */
} link_message;

/* Take the next intact message, if one has arrived. Damaged ones are counted in `*rejected`. */
bool link_receive(link_message *message, uint32_t *rejected);

/* Start on a new buffer. Returns false while the last one is still going out. */
bool link_open(void);

bool link_has_room(uint32_t body_size);

/* Add a message to the buffer. Returns false if there is no room for it. */
bool link_add(uint8_t kind, uint8_t run, const void *body, uint32_t size);

/* Send what was added. */
void link_close(void);

#endif
