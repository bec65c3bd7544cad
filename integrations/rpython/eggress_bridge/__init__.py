"""Takes RPython's flow graphs through eggress. `bridge.py` has the steps in their order."""
