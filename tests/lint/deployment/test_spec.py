import pytest

from dgxlens_lint.deployment import SETTINGS, ServerSpec, VariableError
from dgxlens_lint.deployment.spec import default_of


def test_the_defaults_as_the_role_writes_them_give_the_default_spec():
    assert ServerSpec.parse({name: default_of(name) for name in SETTINGS}) == ServerSpec()


def test_values_may_all_be_text_as_they_are_after_dash_e():
    given = {"vllm_managed": "no", "vllm_gpus": "1,0", "vllm_image": "AUTO", "wirelog_port": " 81"}
    assert ServerSpec.parse(given) == ServerSpec(managed=False, gpus=(0, 1), wirelog_port=81)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("vllm_profile", "gb10"),
        ("vllm_verify", False),
        ("vllm_verify", "reprot"),
        ("vllm_verify_interval", "1h"),
        ("vllm_verify_interval", "²"),
        ("vllm_drain_timeout", -1),
        ("vllm_start_timeout", 10**8),
        ("vllm_port", None),
        ("wirelog_admin_port", 0),
    ],
)
def test_a_bad_value_is_refused_by_its_name(name, value):
    with pytest.raises(VariableError, match=f"{name} is .* Set it to"):
        ServerSpec.parse({name: value})


@pytest.mark.parametrize("environment", [{"A": "sesame\nB=1"}, {"A B": "sesame"}, "A=sesame"])
def test_a_bad_environment_is_refused_without_being_repeated(environment):
    with pytest.raises(VariableError, match="vllm_environment") as raised:
        ServerSpec.parse({"vllm_environment": environment})
    assert "sesame" not in str(raised.value)
