"""What the built-in vehicle does on a drive, in physical units."""

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float64]

SAMPLE_HZ = 100  # the rate of the vehicle's fastest messages
_KMH_PER_M_S = 3.6
_WHEELBASE_M = 2.7
_TRACK_M = 1.55
_STEERING_RATIO = 15.0
_IDLE_RPM = 750.0
_UPSHIFT_KMH = (18, 35, 55, 75, 95)
_RPM_PER_KMH = (125.0, 72.0, 48.0, 36.0, 28.0, 23.0)  # in each gear
_CORNERING_M_S2 = 3.0  # the most that this driver finds comfortable


def journey(seconds: float, seed: int) -> dict[str, Series]:
    """Each quantity by name, sampled at SAMPLE_HZ from the start of the drive. A flag is 0 or 1."""
    rng = np.random.default_rng([seed, 0])
    t = np.arange(int(seconds * SAMPLE_HZ) + 2) / SAMPLE_HZ
    velocity = _smooth(_planned_velocity(t, rng), 1.5)
    velocity *= 1 + 0.015 * _wander(t, rng, 3.0)
    speed_kmh = np.abs(velocity) * _KMH_PER_M_S
    return {
        "speed_kmh": speed_kmh,
        "reverse": (velocity < -0.02).astype(np.float64),
        "odometer_km": 48_200 + rng.uniform(0, 40) + np.cumsum(speed_kmh) / (3600 * SAMPLE_HZ),
        **_powertrain(t, speed_kmh, rng),
        **_chassis(t, speed_kmh, rng),
        **_body(t, rng),
    }


def _planned_velocity(t: Series, rng: np.random.Generator) -> Series:
    """Trips from stop to stop in m/s, each with a few changes of pace; every other one ends by backing up."""
    times, velocities = [0.0, rng.uniform(1, 3)], [0.0, 0.0]

    def reach(kmh: float, hold_s: float) -> None:
        change = kmh / _KMH_PER_M_S - velocities[-1]
        arrival = times[-1] + abs(change) / (rng.uniform(1.2, 2.2) if change > 0 else rng.uniform(1.5, 3.0))
        times.extend([arrival, arrival + hold_s])
        velocities.extend([kmh / _KMH_PER_M_S] * 2)

    backs_up = rng.random() < 0.5
    while times[-1] < t[-1]:
        for _ in range(rng.integers(2, 4)):
            reach(rng.uniform(25, 115), rng.uniform(2, 9))
        reach(0, rng.uniform(3, 6))
        if backs_up:
            reach(-rng.uniform(4, 7), rng.uniform(2, 4))
            reach(0, 3)
        backs_up = not backs_up
    return np.interp(t, times, velocities)


def _powertrain(t: Series, speed_kmh: Series, rng: np.random.Generator) -> dict[str, Series]:
    speed = speed_kmh / _KMH_PER_M_S
    acceleration = np.gradient(speed) * SAMPLE_HZ
    drag_and_slope = 0.15 + 0.0005 * speed**2 + 0.1 * _wander(t, rng, 12.0)
    demand = acceleration + drag_and_slope * np.minimum(speed, 1)
    pedal = np.clip(_smooth(26 * demand, 0.3), 0, 100)
    standing = np.clip(1 - speed_kmh, 0, 1) * (acceleration < 0.05)
    brake = _smooth(np.maximum(-16 * (demand + 0.3), 0) + 6 * standing, 0.3)
    gear = np.searchsorted(_UPSHIFT_KMH, _smooth(speed_kmh, 2.0))
    geared_rpm = speed_kmh * _smooth(np.take(_RPM_PER_KMH, gear), 0.5)
    rpm = np.maximum(geared_rpm, _IDLE_RPM) + 5 * pedal + 6 * _wander(t, rng, 0.3)
    torque = _smooth(12 + 2.8 * pedal, 0.25)
    fuel_rate = 0.5 + torque * rpm / 30_000
    return {
        "acceleration_m_s2": acceleration,
        "pedal_percent": pedal,
        "throttle_percent": _smooth(4 + 0.9 * pedal, 0.15),
        "brake_bar": brake,
        "braking": (brake > 1).astype(np.float64),
        "gear": (gear + 1).astype(np.float64),
        "engine_rpm": rpm,
        "torque_nm": torque,
        "manifold_kpa": 28 + 0.25 * torque,
        "fuel_rate_l_h": fuel_rate,
        "fuel_level_l": np.maximum(rng.uniform(30, 45) - np.cumsum(fuel_rate) / (3600 * SAMPLE_HZ), 0),
        "coolant_c": 88 + 2 * _wander(t, rng, 40.0),
        "oil_c": 95 + 3 * _wander(t, rng, 60.0),
    }


def _chassis(t: Series, speed_kmh: Series, rng: np.random.Generator) -> dict[str, Series]:
    speed = speed_kmh / _KMH_PER_M_S
    lock_rad = np.minimum(0.45, _CORNERING_M_S2 * _WHEELBASE_M / (speed**2 + 1))
    bends = np.tanh(0.6 * _wander(t, rng, 4.0) ** 3)
    wheel_angle = _smooth(lock_rad * bends, 0.8) + 0.0008 * _wander(t, rng, 0.7)
    curvature = np.tan(wheel_angle) / _WHEELBASE_M
    steering = np.degrees(wheel_angle) * _STEERING_RATIO
    outer = curvature * _TRACK_M / 2
    front = 1 / np.cos(wheel_angle)
    return {
        "steering_deg": steering,
        "steering_rate_deg_s": np.gradient(steering) * SAMPLE_HZ,
        "steering_torque_nm": 4 * np.tanh(steering / 60) + 0.2 * _wander(t, rng, 0.5),
        "yaw_rate_deg_s": np.degrees(speed * curvature),
        "lateral_m_s2": speed**2 * curvature,
        "wheel_fl_kmh": speed_kmh * (front - outer),
        "wheel_fr_kmh": speed_kmh * (front + outer),
        "wheel_rl_kmh": speed_kmh * (1 - outer),
        "wheel_rr_kmh": speed_kmh * (1 + outer),
        "indicator": np.select([_smooth(bends, 2.0) > 0.5, _smooth(bends, 2.0) < -0.5], [1.0, 2.0]),
    }


def _body(t: Series, rng: np.random.Generator) -> dict[str, Series]:
    def switch(dwell_s: float, states: int = 2) -> Series:
        changes = np.cumsum(rng.uniform(0.3 * dwell_s, 1.7 * dwell_s, int(t[-1] / (0.3 * dwell_s)) + 1))
        return ((np.searchsorted(changes, t) + rng.integers(states)) % states).astype(np.float64)

    return {
        "headlights": switch(35),
        "wipers": switch(30, 3),
        "compressor": switch(20),
        "fan_level": switch(25, 4),
        "audio_button": switch(8, 5),
        "window": switch(20, 3),
        "battery_v": 14.1 + 0.12 * _wander(t, rng, 6.0),
        "outside_c": 16 + _wander(t, rng, 90.0),
        "cabin_c": 21 + 0.6 * _wander(t, rng, 50.0),
        "tyre_kpa": 235 + 2 * _wander(t, rng, 120.0),
        "headway_m": 55 + 35 * np.tanh(_wander(t, rng, 8.0)),
        "lane_offset_m": 0.25 * _wander(t, rng, 2.5),
        "uptime_s": np.floor(t),
    }


def _smooth(series: Series, window_s: float) -> Series:
    """The recent past's weighted mean: it lags by half the window, as a sensor or an actuator would."""
    weights = np.hanning(int(window_s * SAMPLE_HZ) + 2)
    padded = np.pad(series, (len(weights) - 1, 0), mode="edge")
    return np.convolve(padded, weights / weights.sum(), mode="valid").astype(np.float64)


def _wander(t: Series, rng: np.random.Generator, scale_s: float) -> Series:
    """Smooth noise of about unit size that takes `scale_s` to change."""
    knot, fraction = np.divmod(t / scale_s + rng.random(), 1)
    values = rng.normal(size=int(knot[-1]) + 2)
    before, after = values[knot.astype(np.intp)], values[knot.astype(np.intp) + 1]
    eased: Series = before + (after - before) * (1 - np.cos(np.pi * fraction)) / 2
    return eased
