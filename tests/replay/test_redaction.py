import pytest

from dgxlens.replay.redaction import public_arguments, public_text, without_credentials

SECRET = "0123456789abcdefghij"


@pytest.mark.parametrize(
    "text",
    [
        "sk-{}",
        "Bearer {}",
        "https://me:{}@host",
        "PASSWORD='{}'",
        '"api_key": "{}"',
        "--api-key {}",
        "token = {}",
        "eyJhbGciOiJI.{}.c2ln",
    ],
)
def test_a_credential_is_taken_out_of_a_text(text):
    assert SECRET not in public_text(text.format(SECRET))


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens=100000000",
        "skip_special_tokens: false",
        "the token is wrong",
        "task-list",
        "token = get_token()",
        "token = self.access_token",
        "login(password=the_password)",
        'api_key = os.environ["KEY"]',
        "data:image/png;base64,AA/eyJ" + "a" * 20,
    ],
)
def test_what_only_looks_like_one_stays(text):
    assert public_text(text) == text


def test_every_value_of_a_secret_flag_is_hidden():
    arguments = ["m", "--api-key", "a", "b", "--hf-token=c", "--tokenizer", "d"]
    assert public_arguments(arguments) == [
        *("m", "--api-key", "REDACTED", "REDACTED", "--hf-token=REDACTED", "--tokenizer", "d")
    ]


def test_a_request_loses_its_secrets_and_the_key_in_use_but_keeps_its_schemas():
    tools = [{"parameters": {"password": "string"}}]
    request = {"metadata": {"token": "x"}, "prompt": "use odd key here", "tools": tools}
    assert without_credentials(request, "odd key here") == {
        "metadata": {"token": "REDACTED"},
        "prompt": "use REDACTED",
        "tools": tools,
    }
