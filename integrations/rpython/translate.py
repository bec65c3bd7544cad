"""Does what `rpython` does, with eggress in place of its inlining, malloc removal and storesink.

python2 translate.py [rpython's own options] target.py
"""

import sys

if __name__ == "__main__":
    if sys.version_info[0] != 2:
        sys.exit("eggress: RPython runs on Python 2.7 only")
    try:
        import rpython.translator  # noqa: F401
    except ImportError:
        sys.exit("eggress: RPython is not installed for " + sys.executable)
    from eggress_bridge.driver import main

    main()
