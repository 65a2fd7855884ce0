import json

import pytest

from trajstore_replay.text.secrets import Masker
from trajstore_schemas.actions import Shell
from trajstore_schemas.events import Call, Started

TOKENS = [
    "sk-" + "aB3" * 16,
    "sk-ant-api03-" + "aB3-_" * 10,
    "ghp_" + "a" * 36,
    "github_pat_" + "aB3_" * 12,
    "AKIA" + "ABCD2345" * 2,
    "AIza" + "a" * 35,
    "xoxb-" + "1234-abcd" * 3,
    "hf_" + "aB" * 17,
    "eyJ" + "a" * 12 + ".eyJ" + "b" * 12 + "." + "c" * 12,
    "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nabc+/=\n-----END RSA PRIVATE KEY-----",
]


@pytest.mark.parametrize("token", TOKENS)
@pytest.mark.parametrize("before", ["key=", "", "line\\n", "密钥"])
def test_known_shapes_are_masked_and_counted(token, before):
    assert Masker().text(f"{before}{token}; more") == (f"{before}[masked]; more", 1)


@pytest.mark.parametrize(
    "text", ["task-0123456789abcdefghijklmn", "sk-learn-is-a-long-name-with-dashes", "Bearer token"]
)
def test_ordinary_words_are_left(text):
    assert Masker().text(text) == (text, 0)


def test_given_patterns_reach_every_text_but_not_the_structure():
    masker = Masker(["shell|call|hunter2", "z*"])
    call = Call("call-1", "run", (Shell("login hunter2"),), '{"p": "hunter2"}')
    assert masker.event(call) == (Call("call-1", "run", (Shell("login [masked]"),), '{"p": "[masked]"}'), 2)
    assert masker.event(Started(config={"id": ["hunter2"]}))[0].config == {"id": ["[masked]"]}


def test_the_bytes_around_a_secret_are_kept():
    assert Masker().content(b"\xff " + TOKENS[2].encode() + b" \0") == (b"\xff [masked] \0", 1)


@pytest.mark.parametrize("line", ["  2→{}", '    "{}\\n"', "key.pem:2:{}", "> {}"])
def test_a_private_key_is_masked_however_its_lines_are_dressed(line):
    lines = ["-----BEGIN PRIVATE KEY-----", "aB3+" * 16, "cD4/" * 16, "-----END PRIVATE KEY-----"]
    masked, count = Masker().text("\n".join(map(line.format, lines)) + "\n1 passed")
    assert (masked, count) == (line.format("[masked]") + "\n1 passed", 1)


def test_a_file_in_utf16_is_masked():
    assert Masker().content(f"key: {TOKENS[2]}".encode("utf-16")) == ("key: [masked]".encode("utf-16"), 1)


def test_code_that_only_names_a_keys_heading_is_left():
    code = 'BEGIN = "-----BEGIN PRIVATE KEY-----"\nEND = "-----END PRIVATE KEY-----"\n'
    assert Masker().text(code) == (code, 0)


def test_a_credentials_file_and_a_tag_are_masked():
    assert Masker().text("aws_secret_access_key = " + "aB3/" * 10) == ("aws_secret_access_key = [masked]", 1)
    assert Masker().event(Started(tags={"id": TOKENS[0]}))[0].tags == {"id": "[masked]"}


@pytest.mark.parametrize("pattern", ["(", "a{99999999999999}", "(" * 2000 + ")" * 2000], ids=["open", "huge", "deep"])
def test_an_unusable_pattern_is_refused_in_words(pattern):
    with pytest.raises(ValueError, match="pattern"):
        Masker([pattern])


@pytest.mark.parametrize("token", TOKENS[:-1])
@pytest.mark.parametrize(
    "around",
    [
        "\x1b[32m{}\x1b[0m",
        "\x1b[1;31m\x1b[K{} ",
        "\\u001b[0m{} ",
        "\\033[1m{} ",
        "t%3D{}%26a",
        "t%253D{} ",
        "a\\u003d{} ",
    ],
)
def test_a_token_is_masked_after_a_colour_code_or_an_escape(token, around):
    masked, count = Masker().text(around.format(token))
    assert (masked.replace("\x1b[0m", ""), count) == (around.format("[masked]").replace("\x1b[0m", ""), 1)


SECRET = "hunter2Zq"
SETTINGS = [
    "DATABASE_URL=postgres://app:{}@host/db",
    "redis://:{}@localhost:6379",
    "amqp://app:p@{}@[::1]/",
    "DB_PASSWORD={}",
    "export PGPASSWORD='{}' && psql",
    'docker run -e MYSQL_ROOT_PASSWORD="{}" mysql',
    "SMTP_PASS={};echo",
    "     3→JWT_SECRET={}",
    ".env:2:API_TOKEN={}",
    "+DB_\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K={}",
    'db_password   = "{}"',
    '     7\tdb_password = "{}"  # prod',
    "spring.datasource.password={}",
    "password = {}",
    "    password: {}",
    "      - POSTGRES_PASSWORD={}",
    '  "password": "{}",',
    "mysql --password={} shop",
    "login --password {} now",
    "curl -s -u admin:{} localhost",
    "Server=db;User=sa;Password={};Encrypt=true",
    "/login?user=a&password={}&next=1",
    "next=postgres%3A%2F%2Fapp%3A{}%40host",
    "machine host login me password {}",
    "DB_PASSWORD_PROD={}",
    "DB_PW={}",
    "mysql -uroot -p{} shop",
    "sshpass -p {} ssh host",
    "<password>{}</password>",
    "ENV DB_PASSWORD {}",
    'ENV API_TOKEN "{}"',
    '{{"user":"app","password":"{}"}}',
    '{{"user": "app", "password": "{}", "port": 5432}}',
    """curl -d '{{"name": "a", "password": "{}"}}' localhost""",
    'db = {{ user = "app", password = "{}" }}',
    "    environment: {{POSTGRES_PASSWORD: {}, POSTGRES_USER: app}}",
    "    - name: DB_PASSWORD\n      value: {}",
    '    12→    - name: API_TOKEN\n    13→      value: "{}"',
    '[{{"name": "DB_PASSWORD", "value": "{}"}}]',
    "k8s.yaml:2:- name: DB_PASSWORD\nk8s.yaml-3-  value: {}",
    "./.env:2:DB_PASSWORD=correct horse {}",
    "redis-server --requirepass {}",
    "kubectl create secret generic db --from-literal=password={}",
    "host=db user=app password={} dbname=shop",
    "Server=db;Uid=app;Pwd={};",
    "AccountName=shop;AccountKey={};",
    "DSN=app:{}@tcp(db:3306)/shop",
    "CREATE USER app WITH PASSWORD '{}';",
    "define('DB_PASSWORD', '{}');",
    "echo ${{DB_PASSWORD:-{}}}",
    '$env:DB_PASSWORD = "{}"',
    "RABBITMQ_DEFAULT_PASS={}",
    "DB_PASSWORD=$2{}",
    "DB_PASSWORD=it's{}",
    "DB_PASSWORD=correct horse {}\nDB_USER=app",
    '"auth": "YXBw{}YXBw"',
    "environ({{'HOME': '/root', 'DB_PASSWORD': '{}', 'A': '1'}})",
]


@pytest.mark.parametrize("line", SETTINGS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_password_is_masked_in_plain_text_and_inside_json(line, line_end):
    text = line_end.join(["PORT=80", line.format(SECRET), "DEBUG=1"])
    masked, count = Masker().text(text)
    assert (SECRET in masked, count, masked[:7], masked[-7:]) == (False, 1, "PORT=80", "DEBUG=1")
    assert Masker().text(masked) == (masked, 0)
    call = Masker().event(Call("1", "write", arguments=json.dumps({"content": text, "path": "a"})))[0]
    assert json.loads(call.arguments) == {"content": masked, "path": "a"}
    assert SECRET not in Masker().text(json.dumps({"output": line.format(SECRET)}))[0]


@pytest.mark.parametrize(
    "line", ["DB_PASSWORD={}", 'db_password = "{}"', "  POSTGRES_PASSWORD: {}", "postgres://app:{}@host/db"]
)
@pytest.mark.parametrize(
    "password", ["swordfish", "PASSWORD", "Test1234!x", "correct-horse", "p&s;s!w(0)rd", "密码很长很长"]
)
def test_a_password_in_a_settings_file_needs_no_special_look(line, password):
    assert Masker().text(line.format(password)) == (line.format("[masked]"), 1)


@pytest.mark.parametrize(
    ("line", "password"),
    [
        ("db:\n  db-password: {}\n  port: 1", "swordfish"),
        ('resource "db" "main" {{\n  password = "{}"\n}}', "swordfish"),
        ('{{\n  "password": "{}",\n  "port": 1\n}}', "swordfish"),
        ('{{"password":"{}"}}', "swordfish"),
        ("environment:\n  DB_PASSWORD: {}\n  DB_USER: app", "correct horse battery"),
        ("# Database\nDB_PASSWORD={} # ours\nDB_USER=app", "correct horse battery"),
    ],
)
def test_a_password_of_plain_words_is_masked_in_data(line, password):
    assert Masker().text(line.format(password)) == (line.format("[masked]"), 1)


@pytest.mark.parametrize("above", ["", "cd app\n", "export CI=1\n"])
def test_the_command_after_a_password_is_kept(above):
    assert Masker().text(f"{above}DB_PASSWORD={SECRET} make test")[0] == f"{above}DB_PASSWORD=[masked] make test"


@pytest.mark.parametrize(
    "code",
    [
        '    client.post("/login", {"username": "a", "password": "abc12345"})',
        '{"password":"Password","hint":"Enter your password"}',
        "class Login:\n    password: CharField\n    name: str",
        "const user = {\n  name,\n  password: supplied\n}",
        "tls:\n  secret: shop-certificate\n  port: 1",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef: {}\n- name: API_TOKEN\n  value: {{ .Values.token }}",
        "ENV DB_PASSWORD $DB_PASSWORD\nPWD=/srv\npwd = current1",
        "Variables:\n    DB_PASSWORD: Database password\n    API_TOKEN: Needed for uploads",
        "login(password=b'abc12345')",
        "settings.configure(\n    SECRET_KEY='a-key-for-this-script',\n)",
        "settings.configure(\n    SECRET_KEY='a-key-for-this-script'\n)",
        "SECRET_KEY = 'django_tests_secret_key'",
        "User.objects.create_user(username='a', password='abc12345')",
        "    password = self.cleaned_data.get('password2')",
        "    password = password1",
        "def login(password: str, token: Token = None):",
        "    password=new_password,",
        "    token = tokens[i + 1]",
        "if password == other1234:",
        "DB_PASSWORD=${DB_PASSWORD}",
        "DB_PASSWORD=$(cat file)",
        "DB_PASSWORD=\nDEBUG=1",
        "GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}",
        'grep "PASSWORD=" .env | cut -d"=" -f2',
        'url = f"postgres://{user}:{password}@{host}/db"',
        "http://user:pass@host/ http://host:8080/a@b",
        "FAIL_TO_PASS=tests/test_a.py MAX_TOKEN=100000000 SORT_KEY=name",
        "    private_key: x25519.X25519PrivateKey",
        "    API_KEY: SecretStr",
        "_OpenProcessToken = windll.advapi32.OpenProcessToken",
        "  uint64_t* const secret = (uint64_t*)custom;",
        "{month:!0,password:!0,range:!0,search:!0,tel:!0}",
        "      api_key: os.environ/E2B_API_KEY",
        "f'|client_secret={hashlib.sha256(name.encode()) if name else 0}'",
        "SECRET_KEY=os.environ['KEY']\nAPI_TOKEN=sys.argv[1]\nDB_PASSWORD=read_password()",
        '    "Resource": "arn:aws:secretsmanager:us-east-1:123456789012:secret:shop-db-3QNDmM",',
        '    "NextToken": "9f4d9f69-275a-41fe-b58e-2b837bd9ba48"',
        "gcc -I/usr/include/mysql -pthread main.c",
        'eos_token = "<|endoftext|>"',
        "print('%20d%%' % 5, '\x1b[32mpassed\x1b[0m')",
    ],
)
def test_ordinary_code_stays_as_it_is(code):
    assert Masker().text(code) == (code, 0)
    assert Masker().text(json.dumps({"content": code}))[1] == 0


@pytest.mark.parametrize("password", ["correct.horse", "Summer[2024]", "Tr0ub(4dor", "abc123)", "<x9!kq2", "%s9kq2Lm"])
@pytest.mark.parametrize("line", ["DB_PASSWORD={}", "export SMTP_PASS={}", "     3\tJWT_SECRET={}"])
def test_a_variables_password_may_look_like_code(line, password):
    assert Masker().text(line.format(password)) == (line.format("[masked]"), 1)


@pytest.mark.parametrize("first", TOKENS[:-1])
def test_two_tokens_with_nothing_between_them_are_both_masked(first):
    for second in TOKENS[:-1]:
        assert second[-8:] not in Masker().text(first + second)[0], second
