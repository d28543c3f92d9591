"""A tournament's tables in pandas, and their exports."""

from arena.tables.results import Results as Results
from arena.tables.results import load as load
