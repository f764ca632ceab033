"""The joint-sequence transducer."""
