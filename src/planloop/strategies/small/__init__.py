"""Help for models of a few billion parameters, which strategies reach through `style`.

Nothing here reads a task's words: it has fixed examples, and constraints from the tools' schemas.
"""
