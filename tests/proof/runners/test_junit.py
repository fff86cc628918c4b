import pytest

from tests.support.runners import record

REPORT = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="Price">
    <testcase classname="Price" name="adds" file="./spec/price.rb"/>
    <testcase classname="Price" name="adds"><failure message="got 3"/></testcase>
    <testsuite name="Tax">
      <testcase name="rounds"><error>no rate</error></testcase>
      <testcase name="later"><skipped/></testcase>
      <testcase name="off" status="notrun"/>
    </testsuite>
  </testsuite>
</testsuites>
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_report_that_the_run_wrote(tmp_path, encoding):
    (tmp_path / "new").write_text(REPORT.replace("UTF-8", encoding.removesuffix("-sig")), encoding, newline="\r\n")
    files = {"spec/price.rb": "", "out/a/report.xml": "<testsuite/>"}
    results, _ = record(tmp_path, "cp new out/a/report.xml", files, junit=["out/**/*.xml"])
    assert results.tests == {
        "Price.adds": "passed",
        "Price.adds #2": "failed",
        "Tax.rounds": "failed",
        "Tax.later": "skipped",
        "Tax.off": "skipped",
    }
    assert results.files == {"Price.adds": "spec/price.rb"}
    assert results.messages == {"Price.adds #2": "got 3", "Tax.rounds": "no rate"}


def test_a_report_from_before_the_run_is_not_read(tmp_path):
    assert record(tmp_path, "true", {"report.xml": REPORT}, junit=["report.xml"])[0] is None


@pytest.mark.parametrize("text", [REPORT[:200], "", "<html/>"])
def test_a_report_that_cannot_be_read_is_incomplete(tmp_path, text):
    results, _ = record(tmp_path, "cp new report.xml", {"new": text}, junit=["report.xml"])
    assert (results.tests, results.complete) == ({}, False)
