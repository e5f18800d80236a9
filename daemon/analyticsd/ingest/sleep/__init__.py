"""A camera that sees nobody has only its keyframes analysed. docs/sleep.md gives the rules.

On our own client its thread does that in a compiled loop (`fast_sleep`). On any other, its thread
goes on receiving into a `Backlog`, and a `Sleeper` checks the keyframes on a second thread. Both
follow `policy`. When it wakes, that second thread decodes what was kept (`CatchUp`), and the
camera's thread then takes the decoder over.
"""
