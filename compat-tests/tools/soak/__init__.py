"""Three servers under load and faults for a long time."""
