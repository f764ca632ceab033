"""The pages of `cluster`, `reduce`, `density`, `anomalies` and `baskets`, and the phrases that the terminal shares."""
