"""What every binary shares: its flags, its help, its errors and a quiet TensorFlow."""

import errno
import gc
import importlib.util
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

from absl import app, flags, logging

from ldamp_tf.core.errors import InputError, InputNote, RecoveryError
from ldamp_tf.core.startup import import_tensorflow

INCOMPLETE, INTERRUPTED, TERMINATED = 3, 130, 143  # Exit statuses.
FILE_ERRORS = (errno.EACCES, errno.EFBIG, errno.ENOSPC, errno.EROFS)
ARGUMENT = re.compile(r"`(\w+)(=[^`]*)?`")


def run(
    usage: str | None,
    define_flags: Callable[[], None],
    main: Callable[[list[str]], None],
) -> NoReturn:
    """Parses the flags that `define_flags` declares, then calls `main` with the other arguments."""
    # Importing and tracing make a million objects that stay, and each collection walks them all.
    gc.set_threshold(100_000)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))  # So that no scratch is left.
    define_flags()
    warnings.simplefilter("ignore")
    warnings.simplefilter("default", InputNote)
    warnings.formatwarning = lambda message, *_, **__: f"note: {as_flags(str(message))}\n"
    try:
        app.run(main, flags_parser=lambda argv: _parse(argv, usage or ""))
    except (InputError, RecoveryError, OSError) as error:
        sys.exit(f"error: {as_flags(str(error))}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as error:
        # By name, since TensorFlow may not have been imported.
        if isinstance(error, MemoryError) or type(error).__name__ == "ResourceExhaustedError":
            sys.exit("error: out of memory or disk space; free some, or try a smaller input")
        # TensorFlow gives the system's complaint about a file only as text.
        for complaint in map(os.strerror, FILE_ERRORS):
            if complaint in str(error):
                sys.exit(f"error: cannot write the result: {complaint}")
        raise
    sys.exit(0)


def as_flags(text: str) -> str:
    """The library's message in a binary's words: `order=F` is --order=F, if it has that flag."""

    def spell(match: re.Match[str]) -> str:
        name, value = match[1], match[2] or ""
        if name not in flags.FLAGS:
            return match[0]
        return {"=True": f"--{name}", "=False": f"--no{name}"}.get(value, f"--{name}{value}")

    return ARGUMENT.sub(spell, text)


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


def values(*names: str) -> dict[str, Any]:
    return {name: flags.FLAGS[name].value for name in names}


def need(*names: str) -> None:
    for name in names:
        if flags.FLAGS[name].value is None:
            raise InputError(f"--{name} is missing (see --help)")


def need_extra(extra: str, module: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise InputError(f'this needs the {extra} extra; in the checkout, pip install ".[{extra}]"')


def only_argument(arguments: list[str], what: str) -> str:
    if len(arguments) != 1:
        raise InputError(f"expected one {what}, found {len(arguments)} (see --help)")
    return arguments[0]


def no_arguments(arguments: list[str]) -> None:
    if arguments:
        raise InputError(f"unexpected argument {arguments[0]!r}; write flags as --name=value")


def start_tensorflow() -> None:
    """Call it once the cheap checks have passed: it takes seconds."""
    tf = import_tensorflow()
    tf.get_logger().setLevel("ERROR")
    tf.debugging.disable_traceback_filtering()  # It wraps every op.
    logging.set_verbosity(logging.ERROR)
    gc.freeze()
