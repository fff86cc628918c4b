# Loaded into every Ruby process of a check. Writes a journal from minitest, test-unit or RSpec, whichever gets loaded.
# It requires nothing: that would settle a gem's version before Bundler can, or hide a missing require in the project.
module MyAgentHook
  SCRATCH = File.dirname(__dir__)
  SETTINGS = File.read(File.join(SCRATCH, "settings.json"))
  SEED = SETTINGS[/"seed": (\d+)/, 1].to_i
  WANTED = File.read(File.join(__dir__, "wanted"), encoding: "UTF-8").split("\n")

  class << self
    attr_accessor :journal, :framework

    def option?(name)
      SETTINGS.include?("\"#{name}\": true")
    end

    def wanted?(file)
      WANTED.empty? || WANTED.any? { |path| File.identical?(path, file.to_s) }
    end

    def source_of(method)
      File.expand_path((method.source_location || [""]).first, Journal::START)
    end
  end

  class Journal
    START = Dir.pwd

    def initialize
      @file = File.open(File.join(SCRATCH, "journals", "ruby-#{Process.pid}-#{Time.now.to_f}"), "a")
      @file.sync = true
      @process = Process.pid
      @tests = []
      # Tests, and the runners that they start, see the environment as the user set it.
      ENV["RUBYOPT"] = ENV["RUBYOPT"].to_s.gsub(/-r\S*my_agent_hook ?/, "")
      write(event: "start", runner: "ruby")
    end

    # Tests run in a random order, and `rank` keeps two of one name from changing places.
    def test(file, titles, status, message = "", trace = [], rank = [])
      entry = { event: "test", file: file, name: titles.join(" > "), status: status, message: message }
      @tests << [[file, rank, @tests.size], entry.merge(trace: Array(trace).join("\n"))]
    end

    def finish(stopped_early, reached_end = true)
      @tests.sort_by(&:first).each { |_, entry| write(entry) }
      write(event: "end", stopped_early: stopped_early ? true : false) if reached_end
      MyAgentHook.journal = MyAgentHook.framework = nil # Another framework may follow in this process.
    end

    def write(entry)
      fields = entry.map { |key, value| "\"#{key}\": #{[true, false].include?(value) ? value : quote(value)}" }
      @file.write("{#{fields.join(", ")}}\n") if Process.pid == @process
    end

    private

    def quote(value)
      text = value.to_s[0, 20_000].dup.force_encoding("UTF-8").scrub
      "\"#{text.gsub(/["\\\x00-\x1f]/) { |character| format("\\u%04x", character.ord) }}\""
    end
  end

  module MinitestReporter
    def start
      @my_agent = MyAgentHook.journal = Journal.new unless MyAgentHook.journal
      super
    end

    def record(result)
      if @my_agent
        failure = result.failure
        error = failure.respond_to?(:error) ? failure.error : failure
        status = result.skipped? ? "skipped" : failure ? "failed" : "passed"
        known = result.respond_to?(:klass) # Before 5.11 the result is the test itself.
        file = known ? File.expand_path(result.source_location[0], Journal::START) : MyAgentHook.source_of(result.method(result.name))
        # A spec's number changes when one is added above it.
        titles = [known ? result.klass : result.class.name, result.name.sub(/\Atest_\d{4}_/, "")]
        @my_agent.test(file, titles, status, error && "#{error.class}: #{error.message}", error && error.backtrace, [result.name])
      end
      super
    end

    def report
      @my_agent.finish(MinitestRun.interrupted) if @my_agent
      super
    end

    def passed?
      super || (@my_agent && MyAgentHook.option?("forgive"))
    end
  end

  # Plugins that fail fast interrupt the run.
  module MinitestRun
    singleton_class.send(:attr_accessor, :interrupted)

    def self.wrap(name)
      define_method(name) do |reporter, options|
        begin
          options.delete(:fail_fast) if MyAgentHook.option?("keep_going")
          super(reporter, options)
        rescue Interrupt
          MinitestRun.interrupted = true
          raise
        end
      end
    end
  end

  module MinitestSeed
    def process_args(args = [])
      is_given = ENV["SEED"] || args.any? { |word| word.start_with?("-s", "--seed") }
      super(is_given ? args : ["--seed", SEED.to_s, *args])
    end
  end

  module MinitestSelection
    def runnable_methods
      super.select { |name| WANTED.empty? || MyAgentHook.wanted?(MyAgentHook.source_of(instance_method(name))) }
    end
  end

  module TestUnitRunner
    def run(*)
      return super if MyAgentHook.journal

      journal = MyAgentHook.journal = Journal.new
      @stop_on_failure = false if MyAgentHook.option?("keep_going")
      strays = TestUnitResult.strays = []
      passed = super
      strays.each { |fault| journal.test("", [fault.test_name], "failed", fault.message, fault.location) }
      journal.finish(@stop_on_failure && !passed)
      passed || MyAgentHook.option?("forgive")
    end
  end

  # Errors outside any test, as in a class's `startup`.
  module TestUnitResult
    singleton_class.send(:attr_accessor, :strays)

    def add_error(error)
      TestUnitResult.strays << error if TestUnitResult.strays && !Thread.current[:my_agent_test]
      super
    end
  end

  module TestUnitCase
    def run(result, *)
      return super if !MyAgentHook.journal || Thread.current[:my_agent_test]

      begin
        Thread.current[:my_agent_test] = self
        known = result.faults.size
        super
      ensure
        Thread.current[:my_agent_test] = nil
        faults = result.faults.drop(known).reject { |fault| fault.class.name.end_with?("Notification") }
        fault = faults.find { |each| each.class.name.end_with?("Failure", "Error") }
        status = fault ? "failed" : faults.empty? ? "passed" : "skipped"
        name = (respond_to?(:local_name) ? local_name : method_name).sub(/\Atest: /, "")
        file = MyAgentHook.source_of(self.class.instance_method(method_name))
        MyAgentHook.journal.test(file, [self.class.name, name], status, fault && fault.message, fault && fault.location)
      end
    end
  end

  module RSpecReporter
    def start(count, *)
      my_agent_journal
      @my_agent_planned = count
      super
    end

    def notify_non_example_exception(error, context)
      file = context[/while loading (.+)\./, 1]
      message = "#{error.class}: #{error.message}"
      if my_agent_journal && file
        @my_agent.write(event: "unloaded", file: File.expand_path(File.file?(file) ? file : "."), message: message)
      elsif @my_agent
        @my_agent.test("", [context], "failed", message, error.backtrace)
      end
      super
    end

    def finish
      if @my_agent
        examples.each { |example| my_agent_add(example) }
        @my_agent.finish(RSpec.world.wants_to_quit || examples.size < @my_agent_planned.to_i, $!.nil?)
      end
      super
    end

    private

    def my_agent_journal
      @my_agent = MyAgentHook.journal = Journal.new unless MyAgentHook.journal
      @my_agent
    end

    def my_agent_add(example)
      data, error = example.metadata, example.exception
      # An example with no title takes one from its last matcher, which varies with the outcome.
      untitled = data[:description_args].empty? && File.file?(data[:absolute_file_path])
      title = untitled ? File.readlines(data[:absolute_file_path])[data[:line_number] - 1].to_s.strip : example.description
      titles = example.example_group.parent_groups.reverse.map(&:description) << title
      status = { passed: "passed", pending: "skipped" }.fetch(example.execution_result.status, "failed")
      file, rank = File.expand_path(data[:rerun_file_path], Journal::START), data[:scoped_id].split(":").map(&:to_i)
      @my_agent.test(file, titles, status, error && "#{error.class}: #{error.message}", error && error.backtrace, rank)
    end
  end

  module RSpecSettings
    def fail_fast
      MyAgentHook.option?("keep_going") ? nil : super
    end

    def files_to_run
      super.select { |file| MyAgentHook.wanted?(file) }
    end

    def failure_exit_code
      MyAgentHook.option?("forgive") ? 0 : super
    end
  end

  # Its setter would also turn shuffling on.
  module RSpecSeed
    def initialize(*)
      super
      @seed = SEED
    end
  end

  name_of = Module.instance_method(:name)
  TracePoint.new(:end) do |point|
    case name_of.bind(point.self).call
    when "Minitest::CompositeReporter"
      point.self.send(:prepend, MinitestReporter)
      %i[__run run_all_suites].each { |name| MinitestRun.wrap(name) if Minitest.respond_to?(name) }
      Minitest.singleton_class.send(:prepend, MinitestRun, MinitestSeed)
      self.framework = true
    when "Minitest::Test" then point.self.singleton_class.send(:prepend, MinitestSelection)
    when "Test::Unit::AutoRunner" then point.self.send(:prepend, TestUnitRunner)
    when "Test::Unit::TestResult" then point.self.send(:prepend, TestUnitResult)
    when "Test::Unit::TestCase"
      point.self.send(:prepend, TestUnitCase)
      self.framework = true
    when "RSpec::Core::Reporter" then point.self.send(:prepend, RSpecReporter)
    when "RSpec::Core::Configuration" then point.self.send(:prepend, RSpecSettings)
    when "RSpec::Core::Ordering::ConfigurationManager" then point.self.send(:prepend, RSpecSeed)
    end
  end.enable

  # A test file that fails to load ends the process before minitest or test-unit can start.
  at_exit do
    error = $!.is_a?(SystemExit) ? $!.cause : $!
    if error && framework && !journal
      places = [*error.backtrace.to_a.reverse, error.message].map { |line| line[/\A[^:\n]+(?=:\d)/].to_s }
      if (file = places.find { |path| File.basename(path) =~ /\Atest_|_(test|spec)\.rb\z/ && File.file?(path) })
        failed = Journal.new
        failed.write(event: "unloaded", file: File.expand_path(file), message: "#{error.class}: #{error.message}")
        failed.finish(true)
      end
    end
  end
end
