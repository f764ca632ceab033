"""What every other package stands on: kernels, threads, deadlines and errors."""
