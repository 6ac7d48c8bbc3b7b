"""The programs behind `scripts/`."""
