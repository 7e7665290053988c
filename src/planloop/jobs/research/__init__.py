"""The research job: a report that is graded on its evidence.

One of the `shapes` follows a `brief`, as a `pipeline` or as an `inquiry`. Its `search` of the
`sources` gathers `evidence`, and the model writes. `drafts` reads that text, `checks` holds it
against the cited passages, and `report` writes the `findings` out.
"""
