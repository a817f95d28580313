"""The built-in method: labelling by a network, the within-person template and change."""

# Raise it with any change that moves the volumes, wherever in the package that change is made:
# stored results of another version are then made again. tests/builtin/test_version.py guards it.
VERSION = 3
