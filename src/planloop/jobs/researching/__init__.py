"""The research job: a report that is graded on its evidence.

One of the `shapes` follows a `brief`. It gathers `evidence` by `searching` the `sources`, and has
the model write. `drafts` reads that text, `checking` holds it against the cited passages, and
`rendering` writes the `findings` out.
"""
