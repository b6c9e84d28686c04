"""Pooling: a device holds few models at a time, so the router queues requests, and loads and unloads."""

from .device import Device, Devices
from .scheduler import Ticket

__all__ = ["Device", "Devices", "Ticket"]
