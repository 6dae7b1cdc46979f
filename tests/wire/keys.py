"""Made-up keys, put together here so that no scanner takes this repository for a leak."""

import random
import string

_random = random.Random(1)


def odd(length, letters=string.ascii_letters + string.digits):
    return "".join(_random.choices(letters, k=length))


OPENAI = f"sk-proj-{odd(30)}_{odd(40)}-{odd(50)}"
AWS = "AKIA" + odd(16, string.ascii_uppercase + "234567")
AWS_SECRET = f"{odd(13)}/{odd(12)}+{odd(13)}"
PEM = "\n".join([odd(64), odd(64), odd(10) + "=="])
# What is secret, and the text around it.
KEYS = [
    (OPENAI, "OPENAI_API_KEY={}"),
    (f"sk-ant-api03-{odd(95)}", "key:\n{}\n"),
    (f"sk-{odd(22)}", "密钥是{}。"),
    (f"hf_{odd(34, string.ascii_letters)}", "\x1b[32m{}\x1b[0m"),
    (f"nvapi-{odd(64)}", "Bearer {}"),
    (f"ghp_{odd(36)}", "https://{}@github.com/a/b"),
    (f"github_pat_{odd(22)}_{odd(59)}", "'{}'"),
    (f"glpat-{odd(20)}", "token%3D{}"),
    (f"xoxb-1234567890-{odd(24)}", "{}"),
    (f"sk_live_{odd(24)}", '"{}"'),
    (f"gsk_{odd(52)}", "{}"),
    (f"npm_{odd(36)}", "_authToken={}"),
    (f"pypi-AgE{odd(90)}", "{}"),
    (f"AIza{odd(35)}", "?key={}&q=1"),
    (AWS, "AWS_ACCESS_KEY_ID={}\n"),
    (AWS_SECRET, "AWS_SECRET_ACCESS_KEY={}\n"),
    (AWS_SECRET, "aws_secret_access_key = {}"),
    (AWS_SECRET, '{{"SecretAccessKey": "{}"}}'),
    (f"eyJ{odd(33)}.eyJ{odd(60)}.{odd(43)}", "cookie {};"),
    (PEM, "-----BEGIN RSA PRIVATE " + "KEY-----\n{}\n-----END RSA PRIVATE KEY-----"),
    (f"{odd(6)}/$@{odd(6)}", "DB_PASSWORD={}\nDEBUG=1"),
    (f"{odd(9)}", 'export PGPASSWORD="{}"'),
    (f"{odd(12)}", "POSTGRES_PASSWORD: {}\n"),
    (f"{odd(42)}==", "SECRET_KEY='{}'"),
    (f"{odd(32)}", '{{"env": {{"CLIENT_SECRET": "{}"}}}}'),
    (f"123456:{odd(35)}", "TELEGRAM_BOT_TOKEN={}"),
    (f"{odd(32)}", "BRAVE_API_KEY={}"),
    (f"{odd(10)}", '{{"user": "ann", "password": "{}"}}'),
    (f"{odd(7)}%21", "postgres://app:{}@db:5432/app"),
    (f"{odd(3)}@{odd(9)}", "mongodb+srv://app:{}@db/app"),
    (f"{odd(4)} and {odd(9)}", 'SMTP_PASSWORD="{}"'),
    (f"{odd(4)} and {odd(9)}", "{{'password': '{}'}}"),
    (f"$2b{odd(9)}", "DB_PASS='{}'"),
    (f"a1{odd(9)}", "db_password = {}"),
    ("correcthorse", "jdbc:postgresql://db/app?user=a&password={}"),
    ("correcthorse", "MYSQL_PWD={}"),
]
