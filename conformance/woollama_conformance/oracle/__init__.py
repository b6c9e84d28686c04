"""The oracle: it finds faults that nobody wrote a case for.

    generate ─▶ Scenario ─▶ play ─▶ Event ─┬─▶ model ─▶ faults            (needs one router)
                                           └─▶ observe ─▶ compare         (needs two)

A scenario is a config and a list of actions, as plain data (`scenario`, `actions`). `generate` makes them
from a seed, and puts a trace into every value (`traces`). `play` performs the actions on a running router,
and records each as an event. An event is then judged in two ways:

- `model` works out from the scenario alone what had to happen. It asserts only what the contract fixes.
- `play.observe` writes down everything that the clients and the backends saw, less what right routers may
  do differently. `compare` finds where two routers' observations differ.

`search` drives all this for `diff`, and `reproduce` shrinks what it finds for `replay`. The cases in
`cases/scenarios` play a fixed slice of the same scenarios, and judge them by the model.
"""
