"""What an analysis finds, in the terms that the statistics and the reports share."""
