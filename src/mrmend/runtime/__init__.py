"""The machine that mrmend runs on: devices, memory, locks, logs and jobs."""
