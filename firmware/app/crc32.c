#include "app/crc32.h"

/* Four bits at a time: a table for eight would take a kilobyte from the model. */
static const uint32_t remainders[16] = {
    0x00000000U, 0x1DB71064U, 0x3B6E20C8U, 0x26D930ACU, 0x76DC4190U, 0x6B6B51F4U, 0x4DB26158U, 0x5005713CU,
    0xEDB88320U, 0xF00F9344U, 0xD6D6A3E8U, 0xCB61B38CU, 0x9B64C2B0U, 0x86D3D2D4U, 0xA00AE278U, 0xBDBDF21CU,
};

uint32_t crc32(const void *bytes, uint32_t size) {
    uint32_t crc = UINT32_MAX;
    for (uint32_t index = 0; index < size; index++) {
        crc ^= ((const uint8_t *)bytes)[index];
        crc = crc >> 4 ^ remainders[crc & 0xFU];
        crc = crc >> 4 ^ remainders[crc & 0xFU];
    }
    return ~crc;
}
