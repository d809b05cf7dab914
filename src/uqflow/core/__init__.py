"""What every layer shares: errors, files, seeds, progress and settings."""
