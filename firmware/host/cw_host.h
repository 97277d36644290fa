/* Entry points for Python, where each call is dear: a whole capture at once, or a frame without a struct. */
#ifndef CW_HOST_H
#define CW_HOST_H

#include <stddef.h>

#include "cw_model.h"

/* Judge `count` frames given as columns. `features`, if not NULL, gets CW_FEATURE_COUNT bytes a frame. */
void cw_host_scan(cw_detector *detector, size_t count, const int64_t *times_us, const uint32_t *ids,
                  const uint8_t *lengths, const uint64_t *payloads, const uint8_t *remote,
                  cw_verdict *verdicts, uint8_t *features);

/* Judge one frame of at most 8 bytes. The data of a remote request only gives its length. */
cw_verdict cw_host_step(cw_detector *detector, int64_t time_us, uint32_t id, const uint8_t *data,
                        uint8_t length, uint8_t remote);

#endif
