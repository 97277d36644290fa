#ifndef APP_CRC32_H
#define APP_CRC32_H

#include <stdint.h>

/* The CRC of bytes that are followed by their own CRC, low byte first. */
#define CRC32_RESIDUE 0x2144DF1CU

/* The CRC-32 of Ethernet and zlib. */
uint32_t crc32(const void *bytes, uint32_t size);

#endif
