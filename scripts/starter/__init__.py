"""The recipe for the bundled model, and the measurements on its card."""
