"""The figures by which models are judged, each with a 95% interval. Private for now."""
