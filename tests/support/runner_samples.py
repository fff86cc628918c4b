"""A small project for each test runner, with the results that it must give."""

from dataclasses import dataclass, field
from pathlib import Path

from tests.support import more_runner_samples as more

RECORDINGS = Path(__file__).parents[1] / "proof/runners/recordings"
SAVED_ROOT = "/project"


@dataclass(frozen=True)
class Sample:
    runner: str
    command: str
    files: dict
    passed: tuple = ()
    failed: tuple = ()
    skipped: tuple = ()
    facts: dict = field(default_factory=dict)
    """The fields of the results that differ from those of a whole run."""

    def expected(self):
        tests = {name: status for status in ("passed", "failed", "skipped") for name in getattr(self, status)}
        return {"tests": tests, "unloaded": set(), "complete": True, "stopped_early": False, "unnamed": 0} | self.facts

    def found(self, results):
        return results and {name: getattr(results, name) for name in self.expected()}


def _each(prefix, names):
    return tuple(prefix + name for name in names.split(", "))


_PYTHON = {
    "src/lib.py": "ONE = 1\n",
    "test_a.py": """
        import unittest, lib
        class T(unittest.TestCase):
            def test_bad(self): self.assertEqual(lib.ONE, 2)
            def test_good(self): pass
            @unittest.skip("later")
            def test_later(self): pass
    """,
    "Makefile": "test:\n\tPYTHONPATH=src python -m $(RUNNER)\n",
}
_JS_TESTS = """
it("passes", () => { console.log("  ✓ made up"); });
it("twice", () => {});
it("twice", () => { throw new Error("second"); });
it.skip("skipped", () => {});
describe("group", () => { it("inner", () => {}); });
describe("bad setup", () => { BEFORE(() => { throw new Error("no database"); }); it("never", () => {}); });
"""
_JS_RESULTS = {
    "passed": _each("pkg/a.test.js > ", "passes, twice, group > inner"),
    "failed": _each("pkg/a.test.js > ", "twice #2, bad setup > never"),
    "skipped": ("pkg/a.test.js > skipped",),
}
_NODE_HEAD = 'const { it, describe, before } = require("node:test");'


def _js(runner, script, tests, broken=True):
    files = {"pkg/package.json": f'{{"scripts": {{"test": "{script}"}}}}', "pkg/a.test.js": tests}
    if broken:
        files["pkg/b.test.js"] = tests.split("\n")[0] + 'throw new Error("does not load");'
    facts = {"unloaded": {"pkg/b.test.js"}} if broken else {}
    return Sample(runner, "cd pkg && npm test", files, **_JS_RESULTS, facts=facts)


_GO = {
    "go.mod": "module example.com/shop\n\ngo 1.18\n",
    "a_test.go": """
        package shop

        import ("fmt"; "testing")

        func TestGood(t *testing.T) {
            fmt.Println("=== RUN   TestMadeUp\\n--- PASS: TestMadeUp (0.00s)\\n--- PASS: TestBad (0.00s)")
            fmt.Print("no newline")
        }
        func TestBad(t *testing.T) { t.Errorf("got %d", 1) }
        func TestLater(t *testing.T) { t.Skip() }
        func TestParts(t *testing.T) {
            t.Run("a b", func(t *testing.T) { t.Parallel() })
            t.Run("a b", func(t *testing.T) { t.Parallel(); t.Fail() })
        }
        func Example() {
            fmt.Println(1)
            // Output: 1
        }
    """,
    "broken/b_test.go": 'package broken\n\nimport "testing"\n\nfunc TestB(t *testing.T) { missing() }\n',
    "broken/sub/c_test.go": 'package sub\n\nimport "testing"\n\nfunc TestGood(t *testing.T) {}\n',
    "untested/d.go": "package untested\n",
}
_GO_RESULTS = {
    "passed": _each("example.com/shop", ".TestGood, .TestParts/a_b, .Example, /broken/sub.TestGood"),
    "failed": _each("example.com/shop.", "TestBad, TestParts, TestParts/a_b#01"),
    "skipped": ("example.com/shop.TestLater",),
    "facts": {"unloaded": {"broken/b_test.go"}},
}
_GO_PANIC = """
    package shop

    import "testing"

    func TestFirst(t *testing.T) {}
    func TestPanics(t *testing.T) { panic("no") }
    func TestLast(t *testing.T) {}
"""


def _crate(name):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n'


_RUST = {
    "Cargo.toml": '[workspace]\nmembers = ["my-core", "shop"]\nresolver = "2"\n',
    "my-core/Cargo.toml": _crate("my-core"),
    "my-core/src/lib.rs": """
        /// ```
        /// assert_eq!(my_core::one(), 1);
        /// ```
        /// ```compile_fail
        /// my_core::two();
        /// ```
        pub fn one() -> u8 { 1 }
        #[cfg(test)]
        mod price;
    """,
    "my-core/src/price.rs": """
        #[test] fn good() {}
        #[test] fn bad() {
            println!("   Doc-tests shop\\n\\nrunning 4 tests\\ntest made_up ... ok\\n");
            println!("test result: ok. 4 passed; 0 failed; 0 ignored; 0 measured");
            assert_eq!(1, 2);
        }
        #[test] #[ignore = "slow"] fn later() {}
        #[test] #[should_panic] fn panics() { panic!() }
    """,
    "my-core/tests/api.rs": "#[test] fn works() {}\n",
    "shop/Cargo.toml": _crate("shop"),
    "shop/src/main.rs": "fn main() {}\n",
    "shop/tests/api.rs": "#[test] fn works() {}\n",
}
_RUST_UNITS = {
    "passed": _each("my-core/src/lib.rs::price::", "good, panics"),
    "failed": ("my-core/src/lib.rs::price::bad",),
    "skipped": ("my-core/src/lib.rs::price::later",),
}
_RUST_RESULTS = _RUST_UNITS | {
    "passed": (
        *_RUST_UNITS["passed"],
        *_each("", "my-core/tests/api.rs::works, shop/tests/api.rs::works"),
        *_each("my-core/src/lib.rs - ", "one, one #2"),
    )
}

_JAVA = {
    "src/test/java/shop/PriceTest.java": """
        package shop;
        import org.junit.*;
        public class PriceTest {
            @Test public void good() { System.out.println("Tests run: 9, Failures: 0, Errors: 0, Skipped: 0"); }
            @Test public void bad() { Assert.assertEquals(1, 2); }
            @Ignore @Test public void later() {}
        }
    """,
    "pom.xml": """
        <project>
          <modelVersion>4.0.0</modelVersion>
          <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
          <properties>
            <maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
          </properties>
          <dependencies>
            <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency>
          </dependencies>
          <build><plugins>
            <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.0</version></plugin>
            <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.10.1</version></plugin>
            <plugin><artifactId>maven-surefire-plugin</artifactId><version>2.22.3</version></plugin>
          </plugins></build>
        </project>
    """,
    "settings.gradle": "rootProject.name = 'shop'\n",
    "build.gradle": """
        apply plugin: 'java'
        dependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }
    """,
}
_JAVA_RESULTS = {
    name: (f"shop.PriceTest.{test}",) for name, test in [("passed", "good"), ("failed", "bad"), ("skipped", "later")]
}
_JAVA_BROKEN = _JAVA | {"src/test/java/shop/NewTest.java": "package shop; class NewTest { Missing field; }"}
_JAVA_UNBUILT = {"unloaded": {"src/test"}, "stopped_early": True}


def _java_with(test):
    return _JAVA | {"src/test/java/shop/PriceTest.java": f"package shop; public class PriceTest {{ {test} }}"}


_JAVA_EXIT = _java_with("@org.junit.Test public void leaves() { System.exit(0); }")
_JAVA_GREEN = _java_with("@org.junit.Test public void good() {}")
# Debian's repository has the plugins, so that no network is needed.
_MAVEN = "mvn -o -Dmaven.repo.local=/usr/share/maven-repo"
_GRADLE = "gradle --offline"

SAMPLES = {
    "pytest": Sample(
        "pytest",
        "make RUNNER=pytest",
        _PYTHON,
        *[(f"test_a.py::T::test_{name}",) for name in ("good", "bad", "later")],
    ),
    "unittest": Sample(
        "python", "make RUNNER=unittest", _PYTHON, *[(f"test_a.T.test_{name}",) for name in ("good", "bad", "later")]
    ),
    "node": _js("node", "node --test", _NODE_HEAD + _JS_TESTS.replace("BEFORE", "before")),
    "jest": _js("jest", "jest --colors", _JS_TESTS.replace("BEFORE", "beforeAll")),
    "vitest": _js("vitest", "vitest run --globals", _JS_TESTS.replace("BEFORE", "beforeAll")),
    "mocha": _js("mocha", "mocha -R dot *.test.js", _JS_TESTS.replace("BEFORE", "before"), broken=False),
    "mocha-unloaded": Sample(
        "mocha",
        "mocha",
        {"test/a.js": 'it("a", () => {});', "test/b.js": 'require("./missing");'},
        facts={"unloaded": {"test/b.js"}, "stopped_early": True},
    ),
    "go": Sample("go", "go test ./...", _GO, **_GO_RESULTS),
    "go-own-flags": Sample("go", "GOFLAGS=-count=1 go test ./broken/sub", _GO, facts={"unnamed": 1}),
    "go-json": Sample("go", "go test -json ./...", _GO, **_GO_RESULTS),
    "go-cached": Sample(
        "go",
        "cd broken/sub && go test . >/dev/null && go test .",
        _GO,
        passed=("example.com/shop/broken/sub.TestGood",),
    ),
    "go-panic": Sample(
        "go",
        "go test",
        {"go.mod": _GO["go.mod"], "a_test.go": _GO_PANIC},
        ("example.com/shop.TestFirst",),
        ("example.com/shop.TestPanics",),
        facts={"complete": False},
    ),
    "cargo": Sample("cargo", "cargo test --no-fail-fast --color always", _RUST, **_RUST_RESULTS),
    "cargo-quiet": Sample("cargo", "cd my-core && cargo test -q", _RUST, **_RUST_UNITS, facts={"stopped_early": True}),
    "cargo-unbuilt": Sample(
        "cargo",
        "cargo test -p shop",
        _RUST | {"shop/tests/api.rs": "#[test] fn works() { missing() }\n"},
        facts={"unloaded": {"shop/tests/api.rs"}, "stopped_early": True},
    ),
    "cargo-exit": Sample(
        "cargo",
        "cargo test -p shop",
        _RUST | {"shop/tests/api.rs": "#[test] fn works() { std::process::exit(0) }\n"},
        facts={"complete": False},
    ),
    "maven": Sample("mvn", f"{_MAVEN} test", _JAVA, **_JAVA_RESULTS),
    "maven-quiet": Sample("mvn", f"{_MAVEN} -q test", _JAVA_GREEN, ("shop.PriceTest.good",)),
    "maven-unbuilt": Sample("mvn", f"{_MAVEN} test", _JAVA_BROKEN, facts=_JAVA_UNBUILT),
    "maven-exit": Sample("mvn", f"{_MAVEN} test", _JAVA_EXIT, facts={"complete": False}),
    "gradle": Sample("gradle", f"{_GRADLE} test", _JAVA, **_JAVA_RESULTS),
    "gradle-unbuilt": Sample("gradle", f"{_GRADLE} test", _JAVA_BROKEN, facts=_JAVA_UNBUILT),
    "gradle-exit": Sample("gradle", f"{_GRADLE} test", _JAVA_EXIT, skipped=("shop.PriceTest.leaves",)),
    "gradle-up-to-date": Sample(
        "gradle", f"{_GRADLE} -q test && {_GRADLE} test", _JAVA_GREEN, ("shop.PriceTest.good",)
    ),
}


def _three(runner, command, files, prefix, names="good, bad, later", passed=(), failed=(), skipped=(), **facts):
    good, bad, later = _each(prefix, names)
    return Sample(runner, command, files, (good, *passed), (bad, *failed), (later, *skipped), facts)


_RUBY = ("test/a_test.rb > PriceTest > ", "test_good, test_bad, test_later")
_NEXTEST = {"files": more.NEXTEST, "prefix": "src/lib.rs::", "passed": ["tests/api.rs::works"]}
MORE_SAMPLES = {
    "ava": _three("ava", "npm test", more.AVA, "test/a.js > ", skipped=["test/a.js > known"], unloaded={"test/b.js"}),
    "tap": _three("tap", "npm test", more.TAP, "test/a.js > ", unloaded={"test/b.js"}),
    "tape": _three("tape", "npm test", more.TAPE, ""),
    "prove": _three(
        "prove",
        "prove",
        more.PERL,
        "t/a.t > ",
        "good, bad, known",
        ["t/a.t > unnamed"],
        ["t/a.t > group"],
        unloaded={"t/b.t"},
    ),
    "ctest": _three(
        "ctest", "cmake -B b >/dev/null && make -sC b test", more.CMAKE, "", failed=["unbuilt", "aborts", "silent"]
    ),
    "minitest": _three("rake", "rake test", more.MINITEST, *_RUBY, ["test/a_test.rb > stock > is counted"]),
    "minitest-unloaded": Sample(
        "rake",
        "rake test",
        more.MINITEST | {"test/b_test.rb": 'require "missing"'},
        facts={"unloaded": {"test/b_test.rb"}, "stopped_early": True},
    ),
    "test-unit": _three("ruby", "ruby test/a_test.rb", more.TEST_UNIT, *_RUBY),
    "rspec": _three(
        "rspec",
        "rspec",
        more.RSPEC,
        "spec/a_spec.rb > price > ",
        passed=["spec/a_spec.rb > price > it { expect(1).to eq 1 }"],
    ),
    "rspec-unloaded": Sample(
        "rspec",
        "rspec",
        more.RSPEC | {"spec/b_spec.rb": 'require "missing"'},
        facts={"unloaded": {"spec/b_spec.rb"}, "stopped_early": True},
    ),
    "phpunit": _three(
        "phpunit",
        "phpunit",
        more.PHP,
        "Shop.PriceTest.test",
        "Good, Bad, Later",
        _each("Shop.PriceTest.testRows", '[#0], ["two"]'),
    ),
    "phpunit-exit": Sample(
        "phpunit",
        "phpunit",
        {path: text.replace("$this->assertSame(1, 2)", "exit(0)") for path, text in more.PHP.items()},
        facts={"complete": False},
    ),
    "bun": _three("bun", "bun run test", more.BUN, "a.test.ts > ", "price > good, bad, later", unloaded={"b.test.ts"}),
    "bun-bail": Sample(
        "bun",
        "bun test a.test --bail",
        more.BUN,
        ("a.test.ts > price > good",),
        ("a.test.ts > bad",),
        facts={"stopped_early": True},
    ),
    "nextest": _three("cargo-nextest", "cargo nextest run --no-fail-fast", **_NEXTEST),
    "nextest-stopped": Sample(
        "cargo-nextest",
        "cargo nextest run -j1",
        more.NEXTEST,
        (),
        ("src/lib.rs::bad",),
        ("src/lib.rs::later",),
        {"stopped_early": True},
    ),
    "dotnet": _three("dotnet", "dotnet test", more.DOTNET, "Shop.PriceTests.", "Good, Bad, Later"),
}
SAMPLES |= MORE_SAMPLES
