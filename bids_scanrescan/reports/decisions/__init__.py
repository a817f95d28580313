"""The words for a plan and for one person's change: in the terminal, the page and a grant."""
