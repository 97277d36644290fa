/* When the ignition turns or the engine stalls, signals jump and ECUs stop. Such a change of state shows as
 * rare bits changing in several IDs at once, and excuses both for a moment. */
#ifndef CW_STIR_H
#define CW_STIR_H

#include "cw_findings.h"

#define CW_STIR_US 3000000U     /* about as long as an engine takes to start or stop */
#define CW_RESTLESS_US 5000000U /* bits that change more often than this are not rare after all */

/* Whether rare bits have just changed in at least `count` IDs. */
CW_INLINE bool cw_is_stirred(const cw_bus *bus, uint32_t count) {
    return (bus->last_us - bus->stirs_us[CW_STIR_COUNT - count]) < CW_STIR_US;
}

/* Whether the bus has just woken, or is reacting to an attack: what real ECUs do then is not news. */
CW_INLINE bool cw_is_unsteady(const cw_bus *bus) {
    return (bus->settled == 0U) || ((bus->last_us - bus->raised_us) < CW_STIR_US);
}

/* An ID that is already under alarm gets no benefit of the doubt. */
CW_INLINE bool cw_is_excused(const cw_bus *bus, const cw_track *track) {
    return (track->suspicion.alarming == 0U) && (cw_is_unsteady(bus) || cw_is_stirred(bus, CW_STIR_COUNT));
}

CW_INLINE void cw_notice_stir(cw_bus *bus, const cw_profile *profile, cw_track *track, uint64_t changed) {
    const uint64_t rare_bits = ((uint64_t)profile->rare_bits[1] << 32) | profile->rare_bits[0];
    if ((changed & rare_bits) != 0U) {
        if ((bus->last_us - track->stirred_us) > CW_RESTLESS_US) {
            bus->stirs_us[0] = bus->stirs_us[1];
            bus->stirs_us[1] = bus->stirs_us[2];
            bus->stirs_us[2] = bus->last_us;
        }
        track->stirred_us = bus->last_us;
    }
}

/* Make the past long ago, wherever the clock stands. */
CW_INLINE void cw_forget_stirs(cw_bus *bus, uint32_t now_us) {
    const uint32_t long_ago_us = now_us - CW_STALE_US;
    bus->stirs_us[0] = long_ago_us;
    bus->stirs_us[1] = long_ago_us;
    bus->stirs_us[2] = long_ago_us;
    bus->leapt_us = long_ago_us;
    bus->raised_us = long_ago_us;
}

#endif
