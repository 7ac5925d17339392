import pytest


@pytest.fixture(scope="session")
def drill():
    """Force one response on a stimulus and evaluate it, again and again.

    All the other responses stay legal for it.
    """

    def drill(automaton, stimulus, response, evaluation, times=1):
        if automaton.belief(stimulus).uses == 0:
            automaton.respond(stimulus)
            automaton.forget()
        for _ in range(times):
            automaton.respond(stimulus, legal=[response])
            automaton.evaluate(evaluation)

    return drill
