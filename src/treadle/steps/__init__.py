"""Each step takes a task a little further, and says how that went.

A step is a function from a `StepContext` to a `Result`. `core.step_kinds` lists them all, and
`steps.perform` runs one. A step may run twice after a crash, so each is safe to repeat.
"""
