"""A camera that sees nobody has only its keyframes analysed. docs/sleep.md gives the rules.

On our own client its thread does that in a compiled loop (`fast_sleep`), and catches up in another
(`fast_catch_up`). On any other, its thread goes on receiving into a `Backlog`, while a `Sleeper`
on a second thread checks the keyframes and catches up. Both follow `policy` and `schedule`.
"""
