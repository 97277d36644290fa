/* The payload checks that the generated code strings together for each ID.
 *
 * Each is a pure function of payloads and constants that says whether something is off. Inlined, it is a
 * few instructions without a branch; the core looks closer only at the rare frame that trips one.
 */
#ifndef CW_CHECKS_H
#define CW_CHECKS_H

#include <stdbool.h>
#include <stdint.h>

#if defined(__GNUC__)
#define CW_INLINE static inline __attribute__((always_inline))
#define CW_RARE static __attribute__((noinline, unused))
#define CW_UNUSED __attribute__((unused))
#define CW_UNLIKELY(condition) __builtin_expect((condition), 0)
#else
#define CW_INLINE static inline
#define CW_RARE static
#define CW_UNUSED
#define CW_UNLIKELY(condition) (condition)
#endif

/* `width` bits, `shift` bits up in the payload read as one 64-bit number of the given byte order. */
typedef struct {
    uint8_t shift;
    uint8_t width;
    bool big_endian;
    bool is_signed;
} cw_field;

CW_INLINE uint32_t cw_distance(int32_t difference) {
    return (difference < 0) ? (0U - (uint32_t)difference) : (uint32_t)difference;
}

CW_INLINE uint32_t cw_min(uint32_t a, uint32_t b) {
    return (a < b) ? a : b;
}

CW_INLINE uint32_t cw_swap_bytes(uint32_t word) {
    return (word << 24) | ((word & 0xFF00U) << 8) | ((word >> 8) & 0xFF00U) | (word >> 24);
}

/* The low `width` bits as a signed number. */
CW_INLINE int32_t cw_sign_extend(uint32_t bits, uint32_t width) {
    return (int32_t)(bits << (32U - width)) >> (32U - width);
}

CW_INLINE int32_t cw_read(uint64_t payload, cw_field field) {
    const uint64_t swapped =
        ((uint64_t)cw_swap_bytes((uint32_t)payload) << 32) | cw_swap_bytes((uint32_t)(payload >> 32));
    const uint32_t bits = (uint32_t)((field.big_endian ? swapped : payload) >> field.shift);
    return field.is_signed ? cw_sign_extend(bits, field.width) : (int32_t)(bits & ((1U << field.width) - 1U));
}

/* The same for a field that is only known at run time. */
CW_RARE int32_t cw_read_any(uint64_t payload, const cw_field *field) {
    const uint32_t sign = (uint32_t)field->is_signed << (field->width - 1U);
    const cw_field without_sign = {field->shift, field->width, field->big_endian, false};
    return (int32_t)(((uint32_t)cw_read(payload, without_sign) ^ sign) - sign);
}

CW_INLINE bool cw_beyond(int32_t difference, uint32_t limit) {
    return ((uint32_t)difference + limit) > (2U * limit);
}

CW_INLINE bool cw_jumped(uint64_t before, uint64_t now, cw_field field, uint32_t step_limit) {
    return cw_beyond(cw_read(now, field) - cw_read(before, field), step_limit);
}

CW_INLINE bool cw_changed(uint64_t before, uint64_t now, uint64_t bits) {
    return ((before ^ now) & bits) != 0U;
}

CW_INLINE bool cw_miscounted(uint64_t before, uint64_t now, cw_field field, uint32_t step, uint32_t modulus) {
    return (((uint32_t)cw_read(before, field) + step) % modulus) != (uint32_t)cw_read(now, field);
}

/* Checksums: each fold takes the payload with the checksum's own field zeroed. */

CW_INLINE uint32_t cw_sum_bytes(uint64_t rest) {
    const uint32_t low = (uint32_t)rest;
    const uint32_t high = (uint32_t)(rest >> 32);
    const uint32_t even = (low & 0x00FF00FFU) + (high & 0x00FF00FFU);
    const uint32_t pairs = even + ((low >> 8) & 0x00FF00FFU) + ((high >> 8) & 0x00FF00FFU);
    return pairs + (pairs >> 16);
}

CW_INLINE uint32_t cw_sum_nibbles(uint64_t rest) {
    const uint64_t low_nibbles = 0x0F0F0F0F0F0F0F0FU;
    const uint64_t bytes = (rest & low_nibbles) + ((rest >> 4) & low_nibbles);
    return (((uint32_t)bytes + (uint32_t)(bytes >> 32)) * 0x01010101U) >> 24;
}

CW_INLINE uint32_t cw_xor_bytes(uint64_t rest) {
    const uint32_t word = (uint32_t)rest ^ (uint32_t)(rest >> 32);
    const uint32_t half = word ^ (word >> 16);
    return half ^ (half >> 8);
}

CW_INLINE uint32_t cw_xor_nibbles(uint64_t rest) {
    const uint32_t byte = cw_xor_bytes(rest);
    return byte ^ (byte >> 4);
}

/* A CRC-8 from zero, high bit first. Leading zero bytes leave it at zero, so a shorter message is given
 * with its last byte moved up to byte 6. */
CW_RARE uint32_t cw_crc8_of_7_bytes(uint64_t bytes, const uint8_t table[256]) {
    uint32_t crc = table[(uint8_t)bytes];
    crc = table[crc ^ (uint8_t)(bytes >> 8)];
    crc = table[crc ^ (uint8_t)(bytes >> 16)];
    crc = table[crc ^ (uint8_t)(bytes >> 24)];
    crc = table[crc ^ (uint8_t)(bytes >> 32)];
    crc = table[crc ^ (uint8_t)(bytes >> 40)];
    return table[crc ^ (uint8_t)(bytes >> 48)];
}

/* The CRC-8 of a frame's bytes without the one at `position`. */
CW_INLINE uint32_t cw_crc8(uint64_t payload, uint32_t length, uint32_t position, const uint8_t table[256]) {
    const uint64_t below = ((uint64_t)1U << (8U * position)) - 1U;
    const uint64_t others = (payload & below) | ((payload >> 8) & ~below);
    return cw_crc8_of_7_bytes(others << (8U * (8U - length)), table);
}

CW_INLINE bool cw_differs(uint64_t now, cw_field field, uint32_t expected) {
    return (((uint32_t)cw_read(now, field) ^ expected) & ((1U << field.width) - 1U)) != 0U;
}

#endif
