"""Routes through a gateway, and the properties that hold on all of them."""

from .driver import RouteDriver
from .route import ROUTES, Route
from .trip import Trip

__all__ = ["ROUTES", "Route", "RouteDriver", "Trip"]
