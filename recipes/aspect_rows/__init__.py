"""What the `aspects` model learns from: annotated sets, cued sentences and written ones."""
