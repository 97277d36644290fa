/* The guard of a signal: it must stay near what its witnesses predict, and move when they move. */
#ifndef CW_RELATIONS_H
#define CW_RELATIONS_H

#include "cw_latch.h"

#define CW_SLACK_LEVEL 16U /* what one slack of excess adds to the level in one frame */
#define CW_MAX_SLACKS 3U   /* more counts no faster, so that a glitch is not enough */
#define CW_STRAY_SLACKS 4U /* this far beyond its range, a signal is in a state that was not trained */

/* What the witnesses that can be heard say about a signal. */
typedef struct {
    const cw_witness *witnesses[2]; /* the same twice, if only one is heard */
    int32_t predictions[2];
    uint32_t slack;
} cw_testimony;

/* Whether another ID's payload is recent, and not itself in doubt. */
CW_INLINE bool cw_can_testify(const cw_detector *detector, const cw_track *accused, const cw_source *source) {
    const cw_track *const track = &detector->tracks[source->track];
    const bool fresh =
        ((detector->bus.last_us - track->last_us) <= source->fresh_us) & (track->claim != CW_CLAIM_NONE);
    const bool suspect = (track->latched != 0U) | (track->closed > track->inquiring);
    const bool credible = (!suspect) | (track == accused);
    return fresh & credible; /* without short cuts, since a taken branch costs more than these tests */
}

CW_INLINE int32_t cw_read_source(const cw_detector *detector, const cw_source *source) {
    return cw_read_any(detector->tracks[source->track].payload, &source->field);
}

CW_INLINE int32_t cw_predict(const cw_detector *detector, const cw_witness *witness) {
    return witness->offset +
           (int32_t)(((int64_t)cw_read_source(detector, &witness->source) * witness->gain) >> 16);
}

CW_INLINE bool cw_hear(const cw_detector *detector, const cw_track *track, const cw_signal *signal,
                       const cw_relation *relation, cw_testimony *testimony) {
    const bool hears_first = cw_can_testify(detector, track, &relation->witnesses[0].source);
    const bool hears_second = cw_can_testify(detector, track, &relation->witnesses[1].source);
    testimony->witnesses[0] = &relation->witnesses[hears_first ? 0 : 1];
    testimony->witnesses[1] = &relation->witnesses[hears_second ? 1 : 0];
    testimony->predictions[0] = cw_predict(detector, testimony->witnesses[0]);
    testimony->predictions[1] = cw_predict(detector, testimony->witnesses[1]);
    /* A fitted line is less sure beyond the range that it was fitted on. */
    testimony->slack = relation->slack + (cw_beyond_range(signal, testimony->predictions[0]) / 4U);
    return hears_first || hears_second;
}

CW_INLINE uint32_t cw_disagreement(const cw_testimony *testimony, int32_t value) {
    const int32_t first = testimony->predictions[0];
    const int32_t second = testimony->predictions[1];
    return (first < second) ? cw_outside(value, first, second) : cw_outside(value, second, first);
}

/* Whether other IDs have seen the jump that is held against this signal. */
CW_INLINE bool cw_vouches(const cw_detector *detector, const cw_track *track, const cw_testimony *testimony,
                          int32_t value) {
    const bool independent = &detector->tracks[testimony->witnesses[0]->source.track] != track;
    return independent &&
           !cw_beyond(testimony->predictions[0] - testimony->predictions[1], testimony->slack) &&
           cw_beyond(value - track->anchor, testimony->slack);
}

CW_INLINE bool cw_is_anchored(const cw_detector *detector, const cw_witness *witness) {
    return (detector->tracks[witness->source.track].anchored & witness->anchor_bit) == witness->anchor_bit;
}

/* Whether a disagreement comes from a state in which the relation does not hold. */
CW_INLINE bool cw_is_adrift(const cw_detector *detector, const cw_track *track, const cw_signal *signal,
                            const cw_testimony *testimony, int32_t value) {
    const bool lone = testimony->witnesses[0]->source.track == testimony->witnesses[1]->source.track;
    const bool off = (value == 0) || cw_is_at_top(signal, value);
    /* Of two signals alone, one may simply be off, or at the end of its scale. */
    const bool idle =
        lone &&
        (off || (value == signal->low) ||
         (cw_beyond_range(signal, testimony->predictions[0]) > (CW_NONSENSE_RANGES * cw_range(signal))));
    const bool untrained =
        off || (lone && ((cw_beyond_range(signal, value) / CW_STRAY_SLACKS) > testimony->slack));
    const bool explained =
        idle || cw_is_unsteady(&detector->bus) || (untrained && cw_is_stirred(&detector->bus, CW_STIR_COUNT));
    return (explained && (track->suspicion.alarming == 0U)) ||
           !(cw_is_anchored(detector, testimony->witnesses[0]) ||
             cw_is_anchored(detector, testimony->witnesses[1]));
}

/* A CUSUM of the distance from the predictions, in which the slack counts as nothing. */
CW_INLINE bool cw_accumulate(cw_inquiry *inquiry, const cw_relation *relation, uint32_t distance,
                             uint32_t slack) {
    const uint32_t limit = CW_SLACK_LEVEL * relation->patience;
    const uint32_t capped = cw_min(cw_min(distance, CW_MAX_SLACKS * slack), UINT32_MAX / CW_SLACK_LEVEL);
    const uint32_t raised = inquiry->level + ((capped * CW_SLACK_LEVEL) / slack);
    inquiry->level = (uint16_t)cw_min(raised - cw_min(raised, CW_SLACK_LEVEL), limit);
    return (inquiry->level == limit) && (distance > slack);
}

/* Count the frames for which a lively signal rests while its witnesses move on. */
CW_INLINE bool cw_has_frozen(cw_inquiry *inquiry, const cw_relation *relation, const cw_testimony *testimony,
                             bool rests) {
    const uint16_t mark = (uint16_t)(testimony->predictions[0] + testimony->predictions[1]);
    if (inquiry->still == 0U) {
        inquiry->mark = mark;
    }
    inquiry->still = rests ? (uint16_t)cw_min(inquiry->still + 1U, relation->still_limit) : 0U;
    return (inquiry->still != 0U) && (inquiry->still == relation->still_limit) && (inquiry->mark != mark);
}

/* Returns whether the guard has found something, and keeps its turn. */
CW_RARE bool cw_guard_signal(const cw_detector *detector, const cw_profile *profile, cw_track *track,
                             cw_findings *findings) {
    const cw_signal *const signal = &cw_signals[profile->first_signal + track->turn];
    const cw_relation *const relation = &cw_relations[profile->first_relation + track->turn];
    const int32_t value = cw_read_any(findings->now, &signal->field);
    cw_testimony testimony;
    if (!cw_hear(detector, track, signal, relation, &testimony) || cw_is_resting(signal, value)) {
        return false;
    }
    const uint32_t distance = cw_disagreement(&testimony, value);
    const uint16_t anchor_bit = (uint16_t)(1U << track->turn);
    if (distance <= testimony.slack) {
        track->anchored |= anchor_bit;
        if ((track->latched == (track->turn + 1U)) && cw_vouches(detector, track, &testimony, value)) {
            track->latched = 0U;
        }
    } else if (cw_is_adrift(detector, track, signal, &testimony, value)) {
        track->anchored &= (uint16_t)~anchor_bit;
    } else {
        /* the disagreement counts, if the relation held before */
    }
    if ((track->anchored & anchor_bit) == 0U) {
        return false;
    }
    if (cw_accumulate(&track->inquiry, relation, distance, testimony.slack)) {
        cw_object(findings, CW_REASON_RELATION, track->turn);
    }
    const bool rests = (value > signal->low) && (value < signal->high) &&
                       !cw_is_excused(&detector->bus, track) &&
                       (value == cw_read_any(findings->before, &signal->field));
    if (cw_has_frozen(&track->inquiry, relation, &testimony, rests)) {
        cw_object(findings, CW_REASON_FROZEN, track->turn);
    }
    return (track->inquiry.level != 0U) || (track->inquiry.still != 0U) ||
           (track->latched == (track->turn + 1U));
}

#endif
