"""Learning a model from recordings."""

from canwarden.learning.course import Course, learn, run_course
from canwarden.learning.learner import DEFAULT_SCORER, Learner

__all__ = ["DEFAULT_SCORER", "Course", "Learner", "learn", "run_course"]
