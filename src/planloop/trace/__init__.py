"""The record of a run: its events, their store, and the index that reads them."""
