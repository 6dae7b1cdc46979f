"""The lookup that gathers a host's variables, in Ansible's own templating."""

from ansible.template import Templar, trust_as_template

from dgxlens.deploy.servers import specs_of
from tests.deploy.test_roles import module

lookup = module("vllm/lookup_plugins/dgxlens_server_variables.py")


def test_the_image_that_init_pins_follows_each_entrys_own_release():
    ports = {"vllm_port": 8010, "wirelog_port": 8011, "wirelog_admin_port": 8012}
    variables = {
        "vllm_profile": "cpu",
        "vllm_version": "0.31.0",
        "vllm_image": trust_as_template("vllm/vllm-openai:v{{ vllm_version }}"),
        "vllm_instances": [
            {"name": "default"},
            {"name": "next", "vllm_version": "0.35.0", **ports},
        ],
    }
    [found] = lookup.LookupModule(templar=Templar(variables=variables)).run([], variables)
    assert [spec.image[-6:] for spec in specs_of(found)] == ["0.31.0", "0.35.0"]
