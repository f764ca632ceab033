LEARNERS = ()
STEPS: dict[str, str] = {}
