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

These words have a special meaning in this package:

- The *model* is the model of the contract, in `model`. Where a model answers or calls a tool, it is the
  language model that the fake provider plays.
- A *world* is a config: providers, recipes, MCP servers and a store. Many scenarios share one world, because
  starting a router is slow. A *stage* holds the fakes of a world, and a *session* the clients of a scenario.
- A *step* is one action, or several that overlap. A *move* is a function that generates steps.
- A *gate* makes a fake wait until the suite opens it. So the suite decides the order of events in a race.
- A *trial* loads another config and sends small requests, its *probes*. A *contest* loads a config with a
  pooled device, and lets clients compete for it. A *revision* edits the files a little at a time, with a
  reload after each edit.
- A *fault* is a broken rule of the model. A *sighting* is one fault or one difference in one step. Its
  *aspect* says what went wrong, in words that are the same in every scenario.
- Sightings with the same area and aspect make one *suspect*. If a suspect shows again when it is replayed,
  it is shrunk and becomes a *finding*. If not, it is *noise*.
"""
