"""How one fit takes the place of another: the trial of a challenger, and the handover."""

from pybiooptim.sensor.succession.handover import hand_over
from pybiooptim.sensor.succession.refitting import Refit, refit

__all__ = ["Refit", "hand_over", "refit"]
