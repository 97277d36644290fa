/* From findings to a score, a flag and an alarm. */
#ifndef CW_VERDICT_H
#define CW_VERDICT_H

#include "cw_features.h"
#include "cw_judge.h"
#include "cw_sweep.h"

CW_INLINE bool cw_asks_scorer(const cw_bus *bus, const cw_findings *findings) {
    const bool in_doubt = (CW_SCORER == CW_SCORER_HYBRID) && findings->doubtful;
    return in_doubt || ((CW_SCORER == CW_SCORER_MODEL) && !cw_is_baseline(bus));
}

CW_INLINE uint32_t cw_decide(const cw_bus *bus, const cw_findings *findings) {
    if (cw_asks_scorer(bus, findings)) {
        return cw_score(bus->features.values);
    }
    return (findings->reason != CW_REASON_NONE) ? UINT8_MAX : 0U;
}

/* Fill in the verdict, which starts as zeros, and add any flag to the evidence against the ID. */
CW_INLINE void cw_pronounce(cw_bus *bus, cw_suspicion *suspicion, uint32_t period_us,
                            const cw_findings *findings, const cw_frame *frame, cw_verdict *verdict) {
    const uint32_t score = cw_decide(bus, findings);
    uint8_t charge = findings->convict;
    verdict->score = (uint8_t)score;
    verdict->convict_previous = findings->convict;
    if (score >= CW_FLAG_SCORE) {
        charge = (findings->reason != CW_REASON_NONE) ? findings->reason : CW_REASON_PATTERN;
        verdict->flag = 1U;
        verdict->reason = charge;
    }
    if (charge == CW_REASON_NONE) {
        return;
    }
    verdict->alarm = (uint8_t)cw_accuse(bus, suspicion, charge, period_us);
    if (verdict->alarm != CW_ALARM_NONE) {
        verdict->alarm_reason = charge;
        verdict->alarm_check = (score >= CW_FLAG_SCORE) ? findings->check : 0U;
        verdict->alarm_id = frame->id;
    }
}

#endif
