"""Jobs, their batches, input rows and scores."""
