"""Projects for the runners that CI lacks. In each, `good` passes, `bad` fails and `later` is skipped."""

AVA = {
    "package.json": '{"scripts": {"test": "ava"}}',
    "test/a.js": """
        const test = require("ava");
        test("good", t => { t.is(1, 1); });
        test("bad", t => { t.is(1, 2); });
        test.skip("later", t => {});
        test.failing("known", t => { t.fail(); });
    """,
    "test/b.js": 'require("ava"); throw new Error("does not load");',
}
_TAP_TESTS = """
test("good", t => { t.equal(1, 1); t.end(); });
test("bad", t => { t.equal(1, 1); t.equal(1, 2); t.end(); });
test("later", { skip: true }, t => { t.end(); });
"""
TAPE = {
    "package.json": '{"scripts": {"test": "tape test/*.js"}}',
    "test/a.js": 'const test = require("tape");' + _TAP_TESTS,
}
TAP = {
    "package.json": '{"scripts": {"test": "tap --disable-coverage --allow-empty-coverage"}}',
    "test/a.js": 'const { test } = require("tap");' + _TAP_TESTS,
    "test/b.js": 'throw new Error("does not load");',
}
PERL = {
    "t/a.t": """
        use Test::More;
        ok(1, "good");
        is(1, 2, "bad");
        ok(1);
        SKIP: { skip "later", 1 }
        TODO: { local $TODO = "soon"; ok(0, "known") }
        subtest group => sub { ok(1); is(3, 4); };
        done_testing;
    """,
    "t/b.t": 'use Test::More; die "does not load";',
}
CMAKE = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.10)
        project(shop NONE)
        enable_testing()
        add_test(NAME good COMMAND true)
        add_test(NAME bad COMMAND sh ${CMAKE_SOURCE_DIR}/tests/bad.sh)
        add_test(NAME later COMMAND true)
        set_tests_properties(later PROPERTIES DISABLED TRUE)
        add_test(NAME aborts COMMAND sh -c "kill -ABRT $$")
        add_test(NAME silent COMMAND true)
        set_tests_properties(silent PROPERTIES PASS_REGULAR_EXPRESSION "done")
        add_test(NAME unbuilt COMMAND ./missing)
    """,
    "tests/bad.sh": "echo 1 is not 2; exit 1\n",
}
MINITEST = {
    "Rakefile": 'require "rake/testtask"\nRake::TestTask.new { |t| t.pattern = "test/*_test.rb" }\n',
    "test/a_test.rb": """
        require "minitest/autorun"
        class PriceTest < Minitest::Test
          def test_good; assert true; end
          def test_bad; assert_equal 1, 2; end
          def test_later; skip; end
        end
        describe "stock" do
          it("is counted") { assert true }
        end
    """,
}
TEST_UNIT = {
    "test/a_test.rb": """
        require "test/unit"
        class PriceTest < Test::Unit::TestCase
          def test_good; assert true; end
          def test_bad; assert_equal 1, 2; end
          def test_later; omit; end
        end
    """
}
RSPEC = {
    "spec/a_spec.rb": """
        RSpec.describe "price" do
          it("good") { expect(1).to eq 1 }
          it("bad") { expect(1).to eq 2 }
          xit("later") {}
          it { expect(1).to eq 1 }
        end
    """
}
PHP = {
    "phpunit.xml": """
        <phpunit><testsuites><testsuite name="all"><directory>tests</directory></testsuite></testsuites></phpunit>
    """,
    "tests/PriceTest.php": """
        <?php
        namespace Shop;
        class PriceTest extends \\PHPUnit\\Framework\\TestCase {
            function testGood() { $this->assertTrue(true); }
            function testBad() { $this->assertSame(1, 2); }
            function testLater() { $this->markTestSkipped(); }
            static function rows() { return [[1], "two" => [2]]; }
            /** @dataProvider rows */
            function testRows($n) { $this->assertIsInt($n); }
        }
    """,
}
BUN = {
    "package.json": '{"scripts": {"test": "bun test"}}',
    "a.test.ts": """
        import { describe, expect, test } from "bun:test";
        describe("price", () => { test("good", () => { expect(1).toBe(1); }); });
        test("bad", () => { expect(1).toBe(2); });
        test.skip("later", () => {});
    """,
    "b.test.ts": 'throw new Error("does not load");',
}
NEXTEST = {
    "Cargo.toml": '[package]\nname = "my-shop"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": """
        #[test] fn good() {}
        #[test] fn bad() { assert_eq!(1, 2); }
        #[test] #[ignore] fn later() {}
    """,
    "tests/api.rs": "#[test] fn works() {}\n",
}
# With an adapter of its own in the place of xUnit, so that it needs no packages.
DOTNET = {
    "nuget.config": "<configuration><packageSources><clear /></packageSources></configuration>",
    "Shop.TestAdapter.csproj": """
        <Project Sdk="Microsoft.NET.Sdk">
          <PropertyGroup>
            <TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework>
            <IsTestProject>true</IsTestProject>
            <ImplicitUsings>true</ImplicitUsings>
            <GenerateRuntimeConfigurationFiles>true</GenerateRuntimeConfigurationFiles>
            <GenerateDependencyFile>false</GenerateDependencyFile>
          </PropertyGroup>
          <ItemGroup>
            <Reference Include="$(MSBuildExtensionsPath)Microsoft.VisualStudio.TestPlatform.ObjectModel.dll" />
          </ItemGroup>
        </Project>
    """,
    "tests/PriceTests.cs": """
        namespace Shop;
        public class PriceTests {
            public static void Good() {}
            public static void Bad() { throw new Exception("1 is not 2"); }
            public static void Later() {}
        }
    """,
    "Adapter.cs": """
        using Microsoft.VisualStudio.TestPlatform.ObjectModel;
        using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
        using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;
        [FileExtension(".dll"), DefaultExecutorUri("executor://shop"), ExtensionUri("executor://shop")]
        public class Adapter : ITestDiscoverer, ITestExecutor {
            public void DiscoverTests(IEnumerable<string> s, IDiscoveryContext c,
                IMessageLogger l, ITestCaseDiscoverySink k) {}
            public void Cancel() {}
            public void RunTests(IEnumerable<TestCase> tests, IRunContext context, IFrameworkHandle handle) {}
            public void RunTests(IEnumerable<string> sources, IRunContext context, IFrameworkHandle handle) {
                foreach (var method in typeof(Shop.PriceTests).GetMethods().Where(each => each.IsStatic)) {
                    var test = new TestCase($"Shop.PriceTests.{method.Name}", new("executor://shop"), sources.First());
                    var result = new TestResult(test);
                    result.Outcome = method.Name == "Later" ? TestOutcome.Skipped : TestOutcome.Passed;
                    try { method.Invoke(null, null); } catch (Exception error) {
                        result.Outcome = TestOutcome.Failed;
                        result.ErrorMessage = error.InnerException.Message;
                        result.ErrorStackTrace = error.InnerException.StackTrace;
                    }
                    handle.RecordResult(result);
                }
            }
        }
    """,
}
