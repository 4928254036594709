"""The three kinds of data, behind one interface: a stream, batches, and rows without time."""

from pybiooptim.sensor.kinds.base import Kind
from pybiooptim.sensor.kinds.timed import Batches, Stream
from pybiooptim.sensor.kinds.unordered import Unordered

__all__ = ["Batches", "Kind", "Stream", "Unordered"]
