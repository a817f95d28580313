"""A volumes table as the statistics take it: checked, and with its scans in order."""
