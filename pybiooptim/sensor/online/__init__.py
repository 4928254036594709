"""A fitted sensor at work: its memory, its answers, and how it learns."""
