"""Ready-made jobs, each graded on evidence."""

from planloop.jobs.researching.job import ResearchResult, research

__all__ = ["ResearchResult", "research"]
