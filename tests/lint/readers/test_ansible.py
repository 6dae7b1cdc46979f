# ruff: noqa: E501  (A file reads better on one line than cut into pieces.)
import pytest

INCIDENT = "vllm_version: 0.19.0\nvllm_enable_thinking: false\n"
RULE = "tool-calls-gated-on-reasoning"
HOSTS = "gpu_hosts:\n  hosts:\n    one:\n"
VAULT = "$ANSIBLE_VAULT;1.1;AES256\n6231336539666234306139346433616338376437\n"

OURS = {
    "a plain file": {"vars.yml": INCIDENT},
    "group_vars alone": {"group_vars/all.yml": INCIDENT},
    "a folder of group_vars": {"hosts.yml": HOSTS, "group_vars/gpu_hosts/llm.yml": INCIDENT},
    "INI": {
        "hosts": "[gpu_hosts]\none vllm_enable_thinking=False\n[all:vars]\nvllm_version = 0.19.0\n"
    },
    "a child group": {
        "hosts.ini": "[sparks]\none\n[gpu_hosts:children]\nsparks\n",
        "group_vars/gpu_hosts.yml": "vllm_version: 0.31.0\nvllm_enable_thinking: false\n",
        "group_vars/sparks.yml": "vllm_version: 0.19.0\n",
    },
    "host_vars": {
        "hosts.yml": HOSTS,
        "group_vars/all.yml": "vllm_version: 0.31.0\n",
        "host_vars/one.yml": INCIDENT,
    },
    "a template": {
        "vars.yml": "old: 19\nvllm_version: '0.{{ old }}.0'\nvllm_enable_thinking: '{{ old > 20 }}'\n"
    },
    "one of several servers": {
        "vars.yml": "vllm_enable_thinking: false\nvllm_instances:\n- {name: a, vllm_gpus: [0]}\n- {name: b, vllm_gpus: [1], vllm_version: 0.19.0, vllm_port: 1, wirelog_port: 2, wirelog_admin_port: 3}\n"
    },
    "a play's vars": {
        "site.yml": "- hosts: gpu_hosts\n  roles: [vllm]\n  vars: {vllm_version: 0.19.0, vllm_enable_thinking: no}\n"
    },
}


@pytest.mark.parametrize("files", OURS.values(), ids=OURS)
def test_the_incident_is_found_in_our_variables(files, folder):
    assert folder.errors(files) == [RULE]


def test_servers_that_overlap_are_an_error_of_the_inventory(folder):
    two = "vllm_enable_thinking: true\nvllm_instances: [{name: a}, {name: b}]\n"
    assert folder.errors({"vars.yml": two}) == ["role-variable-invalid"]


def test_the_fix_names_the_variable_and_the_finding_its_line(folder):
    [finding] = folder.lint(
        {"vars.yml": "vllm_version: 0.31.0\nvllm_tool_call_parser: hermes\n"}
    ).findings
    assert (finding.line, finding.fix) == (2, "set vllm_tool_call_parser: gemma4")


def test_a_host_that_overrides_its_group_is_judged_as_it_ends_up(folder):
    files = {"hosts.yml": HOSTS, "group_vars/all.yml": INCIDENT}
    files["host_vars/one.yml"] = "vllm_version: 0.31.0\nvllm_enable_thinking: true\n"
    assert folder.lint(files).findings == ()


def test_the_inventorys_waivers_hold(folder):
    report = folder.lint(
        {"vars.yml": f"{INCIDENT}vllm_lint_waivers: [{{rule: {RULE}, reason: a drill}}]\n"}
    )
    assert report.passes(strict=True)
    assert [one.reason for one in report.waived] == ["a drill"]


def test_a_misspelt_variable_is_said(folder):
    report = folder.lint({"HOSTS.INI": "[gpu_hosts]\none VLLM_VERSION=0.19.0\n"})
    assert report.unchecked[0].reason == "VLLM_VERSION has no effect. Did you mean vllm_version?"


def test_a_group_named_for_sparks_is_not_blamed_for_another_profiles_memory_share(folder):
    assert folder.lint({"hosts": "[sparks]\none\n[gpu_hosts:children]\nsparks\n"}).findings == ()


def test_variables_for_a_role_that_is_not_in_sight_are_not_taken_for_ours(folder):
    theirs = "vllm_version: main\nvllm_user: llm\nvllm_venv: /opt/llm\n"
    assert folder.servers({"group_vars/all.yml": theirs}) == []


def test_a_value_from_the_vault_is_unchecked(folder):
    report = folder.lint(
        {"vars.yml": f"{INCIDENT}vllm_model: !vault |\n  $ANSIBLE_VAULT;1.1\n  6231\n"}
    )
    assert not report.findings
    assert "encrypted" in report.unchecked[0].reason


def test_staging_production_and_a_vault_pass_strictly(folder):
    files = {"site.yml": "- hosts: gpu_hosts\n  roles: [vllm]\n"}
    for stage, model, thinking in (
        ("staging", "Qwen/Qwen3-8B", "false"),
        ("production", "auto", "true"),
    ):
        files[f"inventories/{stage}/hosts.yml"] = HOSTS.replace("one", f"{stage}-1")
        files[f"inventories/{stage}/group_vars/all/vault.yml"] = VAULT
        files[f"inventories/{stage}/group_vars/all/vars.yml"] = (
            f"vllm_model: {model}\nvllm_hf_token: '{{{{ vault_token }}}}'\n"
        )
        files[f"clients/{stage}.json"] = (
            f'{{"model": "default", "chat_template_kwargs": {{"enable_thinking": {thinking}}}}}'
        )
    report = folder.lint(files)
    assert report.passes(strict=True)
    assert (report.servers, report.clients) == (2, 2)
    assert [one.path.rpartition("/")[2] for one in report.unchecked] == ["vault.yml"] * 2


ROLE = {
    "site.yml": "- hosts: llm\n  roles:\n  - role: engine\n    port: 9000\n",
    "hosts.ini": "[llm]\none\n",
    "group_vars/llm.yml": "vllm_model: Qwen/Qwen3-Coder-Next\nvllm_extra_args: [--enforce-eager]\n",
    "roles/engine/defaults/main.yml": "vllm_model: other\nparser: qwen3_coder\n",
    "roles/engine/tasks/main.yml": "- name: Unit\n  template: {src: unit.j2, dest: /etc/llm.service}\n",
    "roles/engine/templates/unit.j2": """\
        [Service]
        ExecStart={{ venv }}/bin/vllm serve {{ vllm_model }} --port {{ port }} \\
        {% for flag in vllm_extra_args %}
          {{ flag }} \\
        {% endfor %}
        {% if tools | default(true) | bool %}
          --enable-auto-tool-choice --tool-call-parser {{ parser }}
        {% endif %}
        """,
}


def test_anothers_role_is_rendered_and_its_variables_are_not_taken_for_ours(folder):
    expected = "Qwen/Qwen3-Coder-Next --port 9000 --enforce-eager --enable-auto-tool-choice --tool-call-parser qwen3_coder"
    assert folder.words(ROLE) == expected.split()


def test_a_finding_in_a_rendered_unit_points_at_the_variable(folder):
    report = folder.lint(ROLE | {"roles/engine/defaults/main.yml": "# Ours\nparser: hermes\n"})
    places = [str(one.place) for one in report.findings if one.severity == "error"]
    assert places == ["roles/engine/defaults/main.yml:2:9"]


def play(task, variables="{}"):
    return {"play.yml": f"- hosts: all\n  vars: {variables}\n  tasks:\n  - {task}\n"}


def test_a_mapping_printed_without_to_json_is_broken(folder):
    command = '[a/b, --hf-overrides, "{{ overrides }}"]'
    task = f"docker_container: {{image: 'vllm/vllm-openai:v0.31.0', command: {command}}}"
    assert folder.errors(play(task, "{overrides: {a: true}}")) == ["broken-json"]


def test_each_item_of_a_loop_is_a_server_unless_it_is_skipped(folder):
    task = "{shell: 'vllm serve {{ item }}', loop: [a, b, c], when: item != 'b'}"
    assert [server.words for server in folder.servers(play(task))] == [["a"], ["c"]]


@pytest.mark.parametrize(("turns", "is_said"), [(50, False), (51, True)])
def test_a_loop_that_is_cut_short_is_said(folder, turns, is_said):
    task = f"{{shell: 'vllm serve a/{{{{ item }}}}', loop: {list(range(turns))}}}"
    assert any("50 turns" in one.reason for one in folder.lint(play(task)).unchecked) == is_said


def test_a_lookup_is_never_made(folder, tmp_path):
    task = (
        """shell: vllm serve {{ lookup('pipe', 'touch made') }} --port {{ 1 | acme.tools.port }}"""
    )
    assert folder.words(play(task)) == ["?", "--port", "?"]
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("first", "second", "is_hidden"),
    [
        ("group_vars/all/vault.yml", "group_vars/all.yml", True),
        ("group_vars/gpu_hosts.yml", "group_vars/gpu_hosts.yaml", True),
        ("host_vars/spark/vault.yml", "host_vars/spark.yml", True),
        ("group_vars/all/vault.yml", "group_vars/gpu_hosts.yml", False),
        ("group_vars/web/vault.yml", "group_vars/web.yml", False),
    ],
)
def test_a_file_that_ansible_never_reads_is_an_error(folder, first, second, is_hidden):
    files = {"hosts": "[gpu_hosts]\nspark\n", first: "a: 1\n", second: "vllm_version: 0.31.0\n"}
    findings = folder.lint(files).findings
    assert [one.path for one in findings if "never read" in one.message] == [second] * is_hidden
