"""Defines rules that change nothing.

A case must pass behind them, or its failure says nothing about a bug.
"""

from . import Hook, Rule

CLIENT = [
    Rule(Hook.CLIENT_REQUEST, lambda exchange: None),
    Rule(Hook.CLIENT_EVENT, lambda exchange, event: None),
]
UPSTREAM = [
    Rule(Hook.UPSTREAM_REQUEST, lambda exchange: None),
    Rule(Hook.UPSTREAM_EVENT, lambda exchange, event: None),
]
