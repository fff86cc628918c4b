name: my-agent verify
description: Run the tests with and without a change, and say whether it is proven, breaks a test or weakens one.
branding:
  icon: check-circle
  color: green

inputs:
  base:
    description: The old code. By default a pull request's base, or what came before a push.
  suite:
    description: Test commands, one a line, whose tests may fail only as they did before. By default they are found.
  check:
    description: Commands that must exit 0, one a line.
  protect:
    description: Patterns of files that must not change, one a line.
  env:
    description: Names of secret variables that the tests need, one a line.
  accept:
    description: Keys of accepted findings, one a line. A pull request's labels `accept:KEY` count too.
  require-proof:
    description: Pass only if a test fails without the change and passes with it.
    default: "false"
  require-tested:
    description: Pass only if the tests run all changed code.
    default: "false"
  working-directory:
    description: The folder to start from.
    default: .
  sandbox:
    description: >-
      On GitHub's own Linux runners, install bubblewrap with sudo and, if it cannot start, turn off AppArmor's limit on
      user namespaces for the rest of the job. The base's results are reused only under the sandbox.
    default: "true"

runs:
  using: composite
  steps:
    - name: Install my-agent
      id: install
      shell: bash
      # From the action's folder, so that the change has no say in it, and off PATH, so that the tests keep their Python.
      run: |
        cd "$GITHUB_ACTION_PATH"
        own=$RUNNER_TEMP/my-agent
        if [[ ! -x $own/env/bin/my-agent ]]; then
          python3 -m venv "$own/uv"
          "$own/uv/bin/pip" install --quiet --disable-pip-version-check uv
          "$own/uv/bin/uv" venv --quiet --python '>=3.11' "$own/env"
          "$own/uv/bin/uv" pip install --quiet --compile-bytecode --python "$own/env" .
        fi
        data=$("$own/env/bin/python" -c 'import platformdirs; print(platformdirs.user_data_dir("my-agent"))')
        echo "outcomes=$data/outcomes" >> "$GITHUB_OUTPUT"

    - name: Set up the sandbox
      if: inputs.sandbox == 'true' && runner.os == 'Linux' && runner.environment == 'github-hosted' && !job.container.id
      shell: bash
      # Without it the tests still run, each in a copy.
      continue-on-error: true
      # A profile for bubblewrap alone would not do: the overlays on installed packages need a user namespace too.
      run: |
        command -v bwrap > /dev/null || { sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap; }
        bwrap --ro-bind / / true 2> /dev/null || sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

    - name: Restore earlier results
      id: restore
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.install.outputs.outcomes }}
        key: my-agent-${{ runner.os }}-${{ github.job }}-${{ github.run_id }}-${{ job.check_run_id }}
        restore-keys: my-agent-${{ runner.os }}-${{ github.job }}-

    - name: Read the labels of a queued pull request
      id: queued
      if: github.event_name == 'merge_group'
      shell: bash
      # A step of its own, so that no test gets the token.
      env:
        GH_TOKEN: ${{ github.token }}
      run: |
        [[ $GITHUB_REF =~ /pr-([0-9]+)-[0-9a-f]+$ ]] &&
          labels=$(gh api "repos/$GITHUB_REPOSITORY/pulls/${BASH_REMATCH[1]}" --jq '[.labels[].name] | join(" ")') ||
          echo "::warning::The labels were not read, so they accept no finding. The job needs pull-requests: read."
        echo "labels=$labels" >> "$GITHUB_OUTPUT"

    - name: Verify
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        # Branches go by their full names, since git would prefer a tag called origin/main.
        INPUT_BASE: >-
          ${{ inputs.base
          || github.event.pull_request && format('refs/remotes/origin/{0}', github.event.pull_request.base.ref)
          || github.event.merge_group.base_sha
          || github.ref_name == github.event.repository.default_branch && github.event.before
          || format('refs/remotes/origin/{0}', github.event.repository.default_branch) }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_PROTECT: ${{ inputs.protect }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_ACCEPT: ${{ inputs.accept }}
        INPUT_LABELS: ${{ join(github.event.pull_request.labels.*.name, ' ') || steps.queued.outputs.labels }}
        INPUT_REQUIRE_PROOF: ${{ inputs.require-proof }}
        INPUT_REQUIRE_TESTED: ${{ inputs.require-tested }}
      run: |
        if [[ $GITHUB_EVENT_NAME == pull_request_target ]]; then
          echo "::error::Use pull_request. pull_request_target would test the base, or give the change your secrets."
          exit 2
        fi
        options=("--base=$INPUT_BASE")
        each_line() {
          while read -r line; do
            if [[ $line ]]; then options+=("$1=$line"); fi
          done <<< "$2"
        }
        each_line --suite "$INPUT_SUITE"
        each_line --check "$INPUT_CHECK"
        each_line --protect "$INPUT_PROTECT"
        each_line --env "$INPUT_ENV"
        each_line --accept "$INPUT_ACCEPT"
        each_line --accept "$(tr ' ' '\n' <<< "$INPUT_LABELS" | sed -n 's/^accept://p')"
        if [[ ${INPUT_REQUIRE_PROOF:-false} != false ]]; then options+=(--require-proof); fi
        if [[ ${INPUT_REQUIRE_TESTED:-false} != false ]]; then options+=(--require-tested); fi
        exec "$RUNNER_TEMP/my-agent/env/bin/my-agent" verify --output github "${options[@]}"

    - name: Keep the results
      if: ${{ !cancelled() && steps.restore.outcome == 'success' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.install.outputs.outcomes }}
        key: ${{ steps.restore.outputs.cache-primary-key }}
