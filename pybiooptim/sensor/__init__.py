"""The soft sensor: tables in, tables out."""

from pybiooptim.sensor.online.health import Health
from pybiooptim.sensor.online.learning import Update
from pybiooptim.sensor.soft_sensor import SoftSensor

__all__ = ["Health", "SoftSensor", "Update"]
