"""Shows that the reference is steady under load, faults and bad input.

    Check         What it does                                      What must hold
    streams       holds 1,000 streams open, and disconnects a       the others get their own answers, and
                  third                                             nothing leaks
    mixed         sends 100,000 requests while clients disconnect   the same
                  and backends fail
    slow-readers  reads nothing of endless streams                  other requests go on
    overload      uses up memory, descriptors and `claude`          work waits or gets a 503, and the router
                  programs                                          recovers
    kills         sends SIGKILL 200 times during turns              no acknowledged turn is lost
    disk          fills the state folder, then makes it read-only   changes are refused, and nothing stored
                                                                    changes
    limits        exceeds the manual's limits on size and nesting   each refusal names its limit, within 5 s
                                                                    of CPU
    fields        replaces each part of a request with junk         no 500

`limits` does not try a `url` tool server, an MCP store, the limit on pages of tools, or Managed Agents.

The fuzzer gives each parser arbitrary bytes, guided by coverage. The parser's property in `parsers` must
hold.
"""
