"""The default method: tables, each grown on the gradients of those before it."""
