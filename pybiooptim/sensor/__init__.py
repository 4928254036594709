"""The soft sensor: tables in, tables out."""

from pybiooptim.sensor.soft_sensor import SoftSensor

__all__ = ["SoftSensor"]
