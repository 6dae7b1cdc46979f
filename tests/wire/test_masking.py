import base64
import json
import random
import sysconfig
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dgxlens.records import Evidence, Exchange, Finding
from dgxlens.records.secret import digests_of
from dgxlens.wire import decode
from dgxlens.wire.encodings import compress, expand
from dgxlens.wire.masking import Masker
from tests.wire.keys import AWS, KEYS, OPENAI, odd
from tests.wire.traffic import CHAT, chunk, request, user, whole

OWN = ["c0ffee" * 8, 'a"quote/and\\more']


def has_a_part_of(secret, text):
    return any(secret[at : at + 8] in text for at in range(len(secret) - 7))


@pytest.mark.parametrize(("secret", "around"), [*KEYS, *((each, "x{}x") for each in OWN)])
@pytest.mark.parametrize("depth", [0, 1, 2])
def test_a_key_is_masked_at_any_depth_of_json_which_stays_valid(secret, around, depth):
    text = around.format(secret)
    for _ in range(depth):
        text = json.dumps(text).replace("/", "\\/" if depth == 1 else "/")
    masked = Masker(digests_of(OWN)).text(text)
    assert len(masked) == len(text)
    for _ in range(depth):
        masked = json.loads(masked)
    before, after = (side.strip() for side in around.format("\0").split("\0"))
    assert masked.startswith(before)
    assert masked.rstrip().endswith(after)
    assert "[masked]" in masked
    assert not has_a_part_of(secret, masked)


@pytest.mark.parametrize(
    "text",
    [
        '<div class="sk-fading-circle-container sk-circle12">',
        "from huggingface_hub import hf_hub_download_with_a_very_long_name_indeed",
        f"task-{odd(40)} disk-{odd(40)}",
        "api_key='sk-" + "x" * 40 + "'",
        "AWS_SECRET_ACCESS_KEY=${{ secrets.AWS_SECRET_ACCESS_KEY }}",
        "password = get_password_from_the_environment()",
        'HEAD = "-----BEGIN PRIVATE ' + f'KEY-----"; digest = "{odd(64)}"',
        f"data:image/png;base64,{odd(900)}/{AWS}+{odd(50)}+AIza{odd(35)}/{odd(9)}",
        "EMPTY",
        "DB_PASSWORD=${DB_PASSWORD} HF_TOKEN=<your-token-here> API_KEY=$THE_OTHER_KEY",
        'connect(PASSWORD=os.environ["PW"], API_KEY=settings.secret("key"))',
        "login(password=db_password, x=1); self.password = password_of_user",
        'input("Your password: ") or fall_back_to("nothing")',
        "MAX_TOKENS=100000000 PASSWORD_FILE=/run/secrets/db",
        '{"DB_PASSWORD": 123456789, "password": {"type": "string"}}',
        '[[[[[[[[{"content": "DB_PASSWORD="}]]]]]]]]',
        "postgres://app:${PASSWORD}@db http://registry:4873/packages/@scope/name",
    ],
)
def test_a_near_miss_is_left_alone(text):
    assert Masker(digests_of(["EMPTY"])).text(text) == text


PIECES = ["DB_PASSWORD", "password", "=", ": ", " ", '"', "'", "\\", "/", "://a:", "@", "\n", "é"]
TEXTS = st.lists(st.sampled_from([*PIECES, "hunter222"]), max_size=8).map("".join)


@given(st.dictionaries(TEXTS, st.lists(TEXTS) | TEXTS | st.integers()), st.booleans())
def test_no_label_leads_a_mask_out_of_its_string(document, in_ascii):
    text = json.dumps(document, ensure_ascii=in_ascii)
    assert len(json.loads(Masker().text(text), object_pairs_hook=list)) == len(document)


def test_real_code_and_pictures_are_left_alone():
    code = b"".join(path.read_bytes() for path in Path(sysconfig.get_path("stdlib")).glob("*.py"))
    picture = base64.b64encode(random.Random(2).randbytes(2_000_000))
    assert len(code) > 10**6
    assert Masker().request(code + picture) == (code + picture, 0)


def test_a_history_is_masked_alike_whatever_was_read_before():
    messages, masker = [], Masker()
    for secret, around in [*KEYS, *KEYS[:2]]:
        messages = [*messages[-9:], user(around.format(secret))]
        body = request(*messages)
        assert masker.request(body) == Masker().request(body)
        assert masker.request(body).secrets == len(messages)


@pytest.mark.parametrize("encoding", ["", "gzip", "deflate", "br", "zstd"])
def test_a_key_is_found_across_the_chunks_of_choices_that_take_turns(encoding):
    said = [f"Use {OPENAI} here.", f"It is {AWS}.".ljust(200)]
    stream = b"".join(
        chunk({"content": text[at : at + 3]}, index=index)
        for at in range(0, 200, 3)
        for index, text in enumerate(said)
    )
    masked = expand(Masker().response(compress(stream, encoding), encoding).body, encoding)
    choices = decode(Exchange(path=CHAT), b"", masked).reply.choices
    assert [choice.content for choice in choices] == [Masker().text(text) for text in said]
    assert len(masked) == len(stream)


def test_a_reply_does_not_spell_its_key_out_in_tokens():
    def reply(text):
        document = json.loads(whole(text))
        tokens = [{"token": letter, "bytes": [ord(letter)]} for letter in text + ']"']
        document["choices"][0] |= {"logprobs": {"content": tokens}, "token_ids": [1, 2]}
        return json.dumps(document).encode()

    [choice] = json.loads(Masker().response(reply(AWS)).body)["choices"]
    assert {(each["token"][0], *each["bytes"]) for each in choice["logprobs"]["content"]} == {
        ("*",)
    }
    assert choice["token_ids"] == []
    assert Masker().response(reply("No key.")).body == reply("No key.")


def test_evidence_that_cuts_a_key_off_shows_none_of_it():
    exchange = decode(Exchange(path=CHAT), b"", whole(f"{OPENAI} <tool_call>"))
    finding = Finding(kind="k", evidence=Evidence(text=f"{OPENAI[-12:]} <tool_call>"))
    [masked] = Masker().findings((finding,), exchange)
    assert masked.evidence.text == "[masked]**** <tool_call>"
