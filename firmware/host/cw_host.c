#include "cw_host.h"

#include <string.h>

void cw_host_scan(cw_detector *detector, size_t count, const int64_t *times_us, const uint32_t *ids,
                  const uint8_t *lengths, const uint64_t *payloads, const uint8_t *remote,
                  cw_verdict *verdicts, uint8_t *features) {
    for (size_t row = 0U; row < count; row++) {
        const cw_frame frame = {
            .time_us = (uint32_t)times_us[row],
            .id = ids[row],
            .data = {(uint32_t)payloads[row], (uint32_t)(payloads[row] >> 32)},
            .length = lengths[row],
            .remote = remote[row],
        };
        cw_step(detector, &frame, &verdicts[row]);
        if (features != NULL) {
            memcpy(&features[row * CW_FEATURE_COUNT], cw_features(detector), CW_FEATURE_COUNT);
        }
    }
}

cw_verdict cw_host_step(cw_detector *detector, int64_t time_us, uint32_t id, const uint8_t *data,
                        uint8_t length, uint8_t remote) {
    cw_frame frame = {.time_us = (uint32_t)time_us, .id = id, .length = length, .remote = remote};
    if (remote == 0U) {
        for (uint32_t index = 0U; index < length; index++) {
            frame.data[index / 4U] |= (uint32_t)data[index] << (8U * (index % 4U));
        }
    }
    cw_verdict verdict;
    cw_step(detector, &frame, &verdict);
    return verdict;
}
