"""The vocabulary of the default model, and what is known of each word before training."""
