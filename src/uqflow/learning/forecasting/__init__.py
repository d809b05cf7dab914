"""What the past of a table with a time column says of its future: trend, season and last values."""
