"""Rules that change nothing. Behind them a case must pass, or its failure would show nothing about a bug."""

from . import Hook, Rule

CLIENT = [
    Rule(Hook.CLIENT_REQUEST, lambda exchange: None),
    Rule(Hook.CLIENT_EVENT, lambda exchange, event: None),
]
UPSTREAM = [
    Rule(Hook.UPSTREAM_REQUEST, lambda exchange: None),
    Rule(Hook.UPSTREAM_EVENT, lambda exchange, event: None),
]
