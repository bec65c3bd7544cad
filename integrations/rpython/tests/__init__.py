"""Run these from the folder above: `python2 -m unittest discover`."""
