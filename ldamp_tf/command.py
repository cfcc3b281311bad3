"""What every binary shares: its flags, its help, its errors and a quiet TensorFlow."""

import os
import sys
from collections.abc import Callable
from typing import NoReturn

from absl import app, flags

from ldamp_tf.errors import InputError, RecoveryError

INTERRUPTED = 130


def run(
    usage: str | None,
    define_flags: Callable[[], None],
    main: Callable[[list[str]], None],
) -> NoReturn:
    """Parses the flags that `define_flags` declares, then calls `main` with the other arguments."""
    define_flags()
    try:
        app.run(main, flags_parser=lambda argv: _parse(argv, usage or ""))
    except (InputError, RecoveryError, OSError) as error:
        sys.exit(f"error: {error}")
    except MemoryError:
        sys.exit("error: out of memory; try a smaller input")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    sys.exit(0)


def _parse(argv: list[str], usage: str) -> list[str]:
    if {"-h", "--help", "--helpshort"} & set(argv):
        packages = ("ldamp_tf", "asista_tf", "trainers", "export", "__main__", sys.argv[0])
        modules = flags.FLAGS.flags_by_module_dict()
        own = [flag for name in modules if name.startswith(packages) for flag in modules[name]]
        print(usage.strip(), "\nFlags:", *map(_describe, own), sep="\n")
        sys.exit(0)
    try:
        return flags.FLAGS(argv)[1:]
    except flags.Error as error:
        raise InputError(f"{error} (see --help)") from None


def _describe(flag: flags.Flag) -> str:
    default = "" if flag.default in (None, [], False) else f" Default: {flag.default_unparsed}."
    return flags.text_wrap(f"--{flag.name}: {flag.help}{default}", 100, " " * 6, "  ")


def start_tensorflow() -> None:
    """Imports TensorFlow without its banners. Call it once the cheap checks have passed."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # C++ writes the banners straight to the descriptor, before any log level applies.
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
            import tensorflow as tf

            tf.config.list_physical_devices()
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    tf.get_logger().setLevel("ERROR")
