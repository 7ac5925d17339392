"""Finds in the game's output why it, or one of its AIs, has failed."""

import re
from dataclasses import dataclass, field

_UNCAUGHT = re.compile(r'Exception in thread "(.*?)" (.*)')
_THROWABLE = re.compile(r"[\w.$]+(Exception|Error)(: .*)?")
_MISSING_CLASS = re.compile(
    r"(?:NoClassDefFoundError|ClassNotFoundException): ([\w./$]+)$"
)
_OLD_INTERFACE = re.compile(r"(AbstractMethodError|NoSuchMethodError).*getInformation")
_CAUSED_BY = "Caused by: "
_LOADS_AN_AI = "loader.ResourceLoader.loadAI("
_RUNS_AN_AI = "aiinterface.AIController."
_MOST_CAUSES = 10
_LONGEST_QUOTE = 400


@dataclass
class _Trace:
    """A Java stack trace, as far as it has been printed."""

    # The exception, and then its causes.
    exceptions: list[str] = field(default_factory=list)
    # Set if the exception was not caught, and so has ended this thread.
    thread: str | None = None
    in_an_ai: bool = False


class JavaFailures:
    """Reads the game's output, and keeps the first stack trace that spoils a match.

    Such a trace is of an AI that cannot be loaded, or one that ends the game's main
    thread or an AI's. What an AI catches and prints for itself is no failure.

    Args:
        opponent: The name of the game's AI that plays.
    """

    def __init__(self, opponent: str = "in the match") -> None:
        self._opponent = opponent
        self._trace = _Trace()
        self._fatal: _Trace | None = None

    def read(self, line: str) -> None:
        """Take the next line of the output, without its indentation."""
        trace = self._trace
        if uncaught := _UNCAUGHT.search(line):
            self._trace = _Trace([uncaught[2]], thread=uncaught[1])
        elif _THROWABLE.fullmatch(line):
            # Java prints an uncaught exception in two pieces, which threads can part.
            if trace.exceptions == [""]:
                trace.exceptions = [line]
            else:
                self._trace = _Trace([line])
        elif line.startswith(_CAUSED_BY) and len(trace.exceptions) < _MOST_CAUSES:
            trace.exceptions.append(line.removeprefix(_CAUSED_BY))
        elif line.startswith("at ") and trace.exceptions:
            loads = _LOADS_AN_AI in line
            runs = _RUNS_AN_AI in line and trace.thread is not None
            trace.in_an_ai |= loads or runs
            if not self._fatal and (loads or runs or trace.thread == "main"):
                self._fatal = trace

    @property
    def found(self) -> bool:
        return self._fatal is not None

    def explanation(self) -> str:
        """Say what failed and why."""
        opponent = self._opponent
        assert self._fatal is not None
        exceptions = list(self._fatal.exceptions)
        quoted = ", caused by ".join(each[:_LONGEST_QUOTE] for each in exceptions)
        if not self._fatal.in_an_ai:
            return f"The game has crashed. Java said: {quoted}"
        cause = _cause(exceptions, opponent)
        return f"The opponent {opponent} {cause} Java said: {quoted}"


def _cause(exceptions: list[str], opponent: str) -> str:
    for exception in exceptions:
        if _OLD_INTERFACE.search(exception):
            return (
                "was written for the game's old interface, whose getInformation"
                " differs. It needs a Java adapter."
            )
        if "UnsupportedClassVersionError" in exception:
            return "needs a newer Java. Install one, and set JAVA_HOME."
        if missing := _MISSING_CLASS.search(exception):
            name = missing[1].replace("/", ".")
            if name == opponent:
                return (
                    "cannot be loaded: its jar is damaged, or has no class of that"
                    " name. A jar must be named after its AI's class."
                )
            return (
                f"needs the Java class {name}, which the game does not have. If that is"
                " a library's, put the library's jar in the game's lib folder."
            )
    return "has crashed."
