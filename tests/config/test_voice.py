import pytest


@pytest.mark.parametrize(
    ("voice", "problem"),
    {
        "{model: ./missing}": "lacks model.bin",
        "{url: 'https://ana:word@example.org/v1'}": "with no password",
        "{apiKey: '${CHAT_TOKEN}'}": "Add url",
        "{language: French}": "such as en or fr",
    }.items(),
)
def test_a_problem_in_voice_names_the_fix(files, voice, problem):
    files.add(bridge=f"voice: {voice}")
    assert problem in files.problem()
