"""RSpec. Results come from the hook that minitest.py loads into Ruby."""

from my_agent.proof.files import Files
from my_agent.proof.runners.base import Runner, Section, Suite, first_file
from my_agent.proof.runners.minitest import bundled, unbundled


def _usual_suite(project: Files) -> Suite | None:
    spec = first_file(project, "spec", "_spec.rb")
    return Suite(bundled(project, "rspec"), spec) if spec else None


RUNNER = Runner(
    language="ruby",
    programs=("rspec", "rake spec"),
    test_files=r"(^|/)spec/.*_spec\.rb$",
    support_files=("spec_helper.rb", "rails_helper.rb"),
    manifests=(".rspec",),
    settings=(Section(".rspec"), Section(".rspec-local")),
    usual_suite=_usual_suite,
    other_suites=lambda project: unbundled(_usual_suite(project)),
)
