"""How one fit takes the place of another: the trial of a challenger, and the handover."""

from pybiooptim.sensor.succession.handover import hand_over
from pybiooptim.sensor.succession.refitting import Refit, refit
from pybiooptim.sensor.succession.trial import TrialScore

__all__ = ["Refit", "TrialScore", "hand_over", "refit"]
