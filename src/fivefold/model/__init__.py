"""The trained model, its steps and its file. Nothing here imports scikit-learn."""
