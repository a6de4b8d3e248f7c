import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

# Read when aws_cdk is imported.
from aws_cdk import App
from cdk_nag import AwsSolutionsChecks

from constructs_lib.inputs import Inputs
from stacks.cutover import add_stacks

ROOT = Path(__file__).parents[2]
ROLE = "arn:aws:iam::111122223333:role/service-role/"
KEY = "arn:aws:kms:eu-west-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab"
FILES = {
    "dags2/orders.py": "# Airflow 2",
    "dags2/.airflowignore": "drafts",
    "dags2/__pycache__/orders.pyc": "junk",
    "dags3/orders.py": "# Airflow 3",
    "plugins/macros.py": "# a plugin",
    "requirements.txt": "pandas",
    "wheels.txt": "--no-index\n--find-links /usr/local/airflow/dags/wheels\nshop==1",
    "dags3/wheels/shop-1-py3-none-any.whl": "a wheel",
    "startup.sh": "export A=1",
}
VENDORED = {"mwaa_cutover-0.1.0-py3-none-any.whl": "a wheel"}
ROLLOUT = {
    "install": "./mwaa_cutover-0.1.0-py3-none-any.whl",
    "source": {"connection": "arn:aws:codeconnections:eu-west-1:111122223333:connection/ab", "repository": "acme/dags"},
}


def write_project(folder, old=(), new=(), **top):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    config = {
        "name": "shop",
        "region": "eu-west-1",
        "old": {"name": "shop-2", "airflow_version": "2.10.3", "dags_folder": "dags2", **dict(old)},
        "new": {"name": "shop-3", "airflow_version": "3.3.1", "dags_folder": "dags3", **dict(new)},
        **top,
    }
    path = folder / "cutover.yaml"
    path.write_text(yaml.safe_dump(config))
    return path


@dataclass
class Assembly:
    """What synthesis wrote. A `part` is a stack's name without the prefix."""

    folder: Path
    nag_findings: list | None
    prefix: str

    @property
    def stacks(self):
        artifacts = json.loads((self.folder / "manifest.json").read_text())["artifacts"]
        return {
            name.removeprefix(self.prefix): artifact
            for name, artifact in artifacts.items()
            if artifact["type"] == "aws:cloudformation:stack"
        }

    @property
    def needs(self):
        return {
            part: {name.removeprefix(self.prefix) for name in stack["dependencies"] if not name.endswith(".assets")}
            for part, stack in self.stacks.items()
        }

    def template(self, part):
        return json.loads((self.folder / f"{self.prefix}{part}.template.json").read_text())

    def resources(self, part, kind=""):
        template = self.template(part)
        return {name: found for name, found in template["Resources"].items() if not kind or found["Type"] == kind}

    def properties(self, part, logical_id):
        return self.resources(part)[logical_id]["Properties"]

    def uploads(self, part):
        found = self.resources(part, "Custom::CDKBucketDeployment").values()
        return [upload["Properties"] for upload in found]

    def uploaded(self, part, bucket=""):
        """The content of each S3 key that the stack writes, to any bucket whose name mentions `bucket`."""
        return {
            upload["DestinationBucketKeyPrefix"] + path.relative_to(asset).as_posix(): path.read_bytes()
            for upload in self.uploads(part)
            if bucket in str(upload["DestinationBucketName"])
            for asset in (self.folder / f"asset.{Path(key).stem}" for key in upload["SourceObjectKeys"])
            for path in asset.rglob("*")
            if path.is_file()
        }

    def statements(self, part, logical_id_start):
        (policy,) = (found for name, found in self.resources(part).items() if name.startswith(logical_id_start))
        return (policy["Properties"].get("PolicyDocument") or policy["Properties"]["KeyPolicy"])["Statement"]


@pytest.fixture
def project(tmp_path):
    return lambda **config: write_project(tmp_path, **config)


def new_app(outdir, **context):
    return App(outdir=str(outdir), context=json.loads((ROOT / "cdk.json").read_text())["context"] | context)


def nag_findings(app):
    """What cdk-nag's AwsSolutions pack finds in a synthesized app, warnings included."""
    return [
        (violation.rule_name, resource.construct_path)
        for violation in AwsSolutionsChecks().validate_scope(app).violations
        for resource in violation.violating_resources
    ]


def synthesize(path, outdir, nag=False, **context):
    app = new_app(outdir, **context)
    inputs = Inputs.load(path, outdir=outdir)
    add_stacks(app, inputs)
    app.synth()
    return Assembly(outdir, nag_findings(app) if nag else None, f"{inputs.config.name}-cutover-")


@pytest.fixture(scope="session")
def synth(tmp_path_factory):
    def run(edit=(), nag=False, context=(), **config):
        folder = tmp_path_factory.mktemp("project")
        path = write_project(folder, **config)
        for name, text in dict(edit).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        return synthesize(path, folder / "cdk.out", nag, **dict(context))

    return run


@pytest.fixture(scope="session")
def cfn_lint():
    def run(*assemblies, region="eu-west-1"):
        """Every finding, warnings included."""
        templates = [path for made in assemblies for path in made.folder.glob("*.template.json")]
        command = [Path(sys.executable).with_name("cfn-lint"), "--region", region]
        done = subprocess.run([*command, "--format", "json", "--template", *templates], capture_output=True, text=True)
        assert templates and not done.stderr
        return [(found["Rule"]["Id"], found["Filename"], found["Message"]) for found in json.loads(done.stdout)]

    return run


@pytest.fixture(scope="session")
def plain(synth):
    """All new."""
    return synth(nag=True)


@pytest.fixture(scope="session")
def customised(synth):
    """A customer key and every artifact on the new side; mw1.micro and the user's role on the old."""
    return synth(
        nag=True,
        account="111122223333",
        network={"cidr": "10.7.0.0/24"},
        alarms={"emails": "ops@example.com", "queue_age": "20m"},
        old={
            "environment_class": "mw1.micro",
            "execution_role": ROLE + "own",
            "plugins": "plugins",
            "airflow_options": {"scheduler.catchup_by_default": "False", "webserver.default_ui_timezone": "UTC"},
        },
        new={
            "environment_class": "mw1.large",
            "min_workers": 12,
            "schedulers": 3,
            "min_webservers": 3,
            "max_webservers": 4,
            "webserver_access": "PUBLIC_AND_PRIVATE",
            "maintenance_window": "tue:03:30",
            "log_level": "warning",
            "log_retention_days": 90,
            "kms_key": KEY,
            "execution_policies": "arn:aws:iam::111122223333:policy/warehouse",
            "bucket": "shop-three",
            "dag_s3_path": "airflow/dags/",
            "plugins": "plugins",
            "requirements": "requirements.txt",
            "startup_script": "startup.sh",
            "airflow_options": {"core.lazy_load_plugins": "True"},
        },
    )


@pytest.fixture(scope="session")
def no_nat(synth):
    return synth(
        nag=True, network={"nat": False}, secrets_manager={"prefix": "shop"}, new={"requirements": "wheels.txt"}
    )


@pytest.fixture(scope="session")
def adopted(synth):
    """With all that `init --from-environment` would write."""
    return synth(
        nag=True,
        network={
            "subnet_ids": ["subnet-0123456789abcdef0", "subnet-0123456789abcdef1"],
            "security_group_ids": ["sg-0123456789abcdef0"],
        },
        old={
            "existing": True,
            "bucket": "live",
            "dag_s3_path": "flows",
            "execution_role": ROLE + "live",
            "kms_key": KEY,
        },
    )


@pytest.fixture(scope="session")
def rolling(synth):
    """With the guard and the pipeline."""
    return synth(nag=True, edit=VENDORED, rollout=ROLLOUT, waves=[{"name": "first", "dags": "orders"}])


@pytest.fixture(scope="session")
def looked_up(synth):
    """Adopted by its name alone."""
    return synth(nag=True, old={"existing": True, "airflow_options": {"core.default_timezone": "Europe/Berlin"}})
