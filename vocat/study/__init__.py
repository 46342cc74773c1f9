"""The experiments behind the chapters, running them, and their reports."""
