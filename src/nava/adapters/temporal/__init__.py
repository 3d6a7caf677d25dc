"""Temporal hands runs to workers. All that it is told are run ids, statuses and cron lines."""
