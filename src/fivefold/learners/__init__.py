"""One folder a textbook topic. Each `__init__` holds only its catalog entries, `LEARNERS` and `STEPS`."""
