"""From a user's table to rows in order: columns, clocks, admission and screening."""
