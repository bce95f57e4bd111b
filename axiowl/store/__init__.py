"""SQLite with its migrations, the TSV views and the logs."""
