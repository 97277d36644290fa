/* A jump is held against its ID until the signal comes back, unless the rest of the bus explains it. */
#ifndef CW_LATCH_H
#define CW_LATCH_H

#include "cw_steps.h"
#include "cw_stir.h"

#define CW_HINDSIGHT_US 250000U /* what the bus does this soon after a jump can still explain it */
#define CW_COMPANY_US 1000000U  /* and anything odd this long before a slight one */
#define CW_LATCH_US 30000000U   /* a signal that stays away this long is believed */
#define CW_SLIGHT_LATCH_US 6000000U
#define CW_NONSENSE_RANGES 4U /* no state takes a signal this many ranges outside its own */

CW_INLINE cw_jump cw_classify(const cw_signal *signal, int32_t from, int32_t to) {
    if ((from == 0) || (to == 0)) {
        return CW_JUMP_ZERO;
    }
    if (cw_distance(to - from) <= (2U * signal->step_limit)) {
        return CW_JUMP_SLIGHT;
    }
    if (cw_is_at_top(signal, to)) {
        return CW_JUMP_TO_TOP;
    }
    const bool nonsense = cw_beyond_range(signal, to) > (CW_NONSENSE_RANGES * cw_range(signal));
    return nonsense ? CW_JUMP_NONSENSE : CW_JUMP_LARGE;
}

/* The more a jump looks like something that vehicles do, the less it takes to explain it. `alone_us` is
 * the time from the nearest other jump on the bus. */
CW_INLINE bool cw_bus_explains(const cw_bus *bus, const cw_track *track, uint32_t alone_us) {
    const bool stirred = cw_is_stirred(bus, CW_STIR_COUNT);
    if (cw_is_unsteady(bus)) {
        return true;
    }
    if (track->jump <= CW_JUMP_SLIGHT) {
        const uint32_t calm_us = bus->last_us - bus->stirs_us[CW_STIR_COUNT - 1];
        const bool nudged = calm_us < ((track->jump == CW_JUMP_ZERO) ? CW_STIR_US : CW_COMPANY_US);
        return nudged || cw_is_stirred(bus, 2U) || (alone_us < CW_COMPANY_US);
    }
    if (track->jump == CW_JUMP_NONSENSE) {
        /* Only a vehicle that was in turmoil before: afterwards, it may be reacting to this very jump. */
        return stirred && (alone_us < CW_STIR_US) && (bus->last_us == track->latched_us);
    }
    return stirred || ((track->jump == CW_JUMP_TO_TOP) && (alone_us < CW_HINDSIGHT_US));
}

CW_INLINE void cw_set_latch(const cw_bus *bus, const cw_profile *profile, cw_track *track,
                            const cw_findings *findings) {
    const uint32_t index = cw_first_jumper(findings);
    const cw_signal *const signal = &cw_signals[profile->first_signal + index];
    track->anchor = findings->from;
    track->jump = (uint8_t)cw_classify(signal, findings->from, findings->to);
    track->latched_us = findings->now_us;
    track->latched =
        cw_bus_explains(bus, track, findings->now_us - bus->leapt_us) ? 0U : (uint8_t)(index + 1U);
}

CW_INLINE void cw_review_latch(const cw_bus *bus, const cw_profile *profile, cw_track *track,
                               cw_findings *findings) {
    const cw_signal *const signal = &cw_signals[profile->first_signal + track->latched - 1U];
    const uint32_t away = cw_distance(cw_read_any(findings->now, &signal->field) - track->anchor);
    const uint32_t was_away = cw_distance(cw_read_any(findings->before, &signal->field) - track->anchor);
    const uint32_t held_us = findings->now_us - track->latched_us;
    const bool slight = track->jump <= CW_JUMP_SLIGHT;
    /* A slight jump with more behind it is a steep slope. */
    const bool in_company =
        (bus->leapt_us != track->latched_us) || (slight && (away > (was_away + (signal->step_limit / 2U))));
    const bool explained = (held_us < CW_HINDSIGHT_US) && (track->suspicion.alarming == 0U) &&
                           cw_bus_explains(bus, track, in_company ? 0U : UINT32_MAX);
    if (explained || (held_us > (slight ? CW_SLIGHT_LATCH_US : CW_LATCH_US))) {
        track->latched = 0U;
    }
    if ((away <= (signal->step_limit / 2U)) || ((away + signal->step_limit) < was_away)) {
        track->latched = 0U;
        findings->tripped = 0U; /* the way back is no second offence */
    }
}

CW_INLINE void cw_follow_latch(cw_bus *bus, const cw_profile *profile, cw_track *track,
                               cw_findings *findings) {
    /* A signal that a guard objects to can only jump back to the truth. */
    const bool was_wrong = (track->closed != 0U) && (track->inquiring != 0U);
    if (track->latched != 0U) {
        cw_review_latch(bus, profile, track, findings);
    } else if (findings->jumped && !was_wrong) {
        cw_set_latch(bus, profile, track, findings);
    } else {
        /* nothing jumped, and nothing is held */
    }
    if (findings->jumped) {
        bus->leapt_us = findings->now_us;
    }
}

/* A slight jump is only flagged once hindsight has failed to explain it. */
CW_INLINE bool cw_latch_objects(const cw_track *track, uint32_t now_us) {
    const bool pending = (track->jump <= CW_JUMP_SLIGHT) && ((now_us - track->latched_us) < CW_HINDSIGHT_US);
    return (track->latched != 0U) && !pending;
}

#endif
