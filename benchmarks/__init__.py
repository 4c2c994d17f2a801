"""Accuracy, size, speed and memory beside other learners. See docs/benchmarks.md."""
