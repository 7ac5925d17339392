import pytest

from fightingice_bridge.client.java_failures import JavaFailures

IN_AN_AI = "at aiinterface.AIController.run(AIController.java:1)"
LOADING = "at loader.ResourceLoader.loadAI(ResourceLoader.java:1)"
UNCAUGHT = 'Exception in thread "Thread-1" '


def reading(lines):
    failures = JavaFailures("Rival")
    for line in lines:
        failures.read(line)
    return failures


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (
            [f"{UNCAUGHT}java.lang.NoClassDefFoundError: org/lib/Part", IN_AN_AI],
            "Rival needs the Java class org.lib.Part",
        ),
        (
            [
                "java.lang.reflect.InvocationTargetException",
                LOADING,
                "Caused by: java.lang.NoClassDefFoundError: org/lib/Part",
            ],
            "Rival needs the Java class org.lib.Part",
        ),
        (
            ["java.lang.ClassNotFoundException: Rival", LOADING],
            "named after its AI's class",
        ),
        (
            [f"{UNCAUGHT}java.lang.AbstractMethodError: getInformation()", IN_AN_AI],
            "old interface",
        ),
        (
            [f"{UNCAUGHT}java.lang.UnsupportedClassVersionError: Rival", LOADING],
            "newer Java",
        ),
        (
            [f"{UNCAUGHT}java.lang.ArithmeticException: / by zero", IN_AN_AI],
            "Rival has crashed. Java said: java.lang.ArithmeticException: / by zero",
        ),
        (
            ['Exception in thread "main" java.lang.NullPointerException', "at Main.a"],
            "The game has crashed",
        ),
    ],
)
def test_the_cause_is_told_from_the_trace(lines, cause):
    assert cause in reading(lines).explanation()


@pytest.mark.parametrize(
    "lines",
    [
        ["java.io.FileNotFoundException: notes.txt", "at Rival.read", IN_AN_AI],
        [f"{UNCAUGHT}java.lang.IllegalStateException", "at Rival$Helper.run"],
        ["SEVERE: Connection reset", "INFO: Waiting to launch a game"],
    ],
)
def test_what_leaves_the_match_sound_is_no_failure(lines):
    assert not reading(lines).found
