import pytest

from canwarden.codegen import firmware
from host_tests.kit.conftest import bench  # noqa: F401

OBEDIENT_CORE = """
#include "cw_model.h"
void cw_init(cw_detector *detector, cw_mode mode) { (void)detector; (void)mode; }
const uint8_t *cw_features(const cw_detector *detector) { return (const uint8_t *)detector; }
void cw_step(cw_detector *detector, const cw_frame *frame, cw_verdict *verdict) {
    (void)detector;
    *verdict = (cw_verdict){0};
    verdict->flag = frame->data[0] & 1U;
    verdict->convict_previous = frame->data[0] & 2U;
    if (frame->id >= 0x700U) {
        verdict->alarm = CW_ALARM_RAISED;
        verdict->alarm_reason = CW_REASON_UNKNOWN_ID;
        verdict->alarm_id = frame->id;
    }
    for (volatile uint32_t spins = frame->id == 0x510U ? 2000U : 0U; spins != 0; spins--) {
    }
}
"""


@pytest.fixture(scope="session")
def obedient(model):
    """The kit around a core that does as told.

    A payload's two lowest bits are its mark, each ID from 0x700 up raises an alarm, and 0x510 is slow.
    """
    headers = {name: text for name, text in firmware.detector_sources(model).items() if name.endswith(".h")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(firmware, "detector_sources", lambda _model: headers | {"core.c": OBEDIENT_CORE})
        return firmware.build(model)
